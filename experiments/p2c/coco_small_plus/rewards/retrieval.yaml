# Stage 3 with a capped retrieval probability on all photos, as in the authors' code, for `lightning ladder --try`.
extends: ../3_reward.yaml
model:
  init_args:
    association: {init_args: {score: bank, scale: 1}}
    association_reward: {weight: 1, cap: 0.8, photos: all}
    repetition_reward: {weight: 1}
