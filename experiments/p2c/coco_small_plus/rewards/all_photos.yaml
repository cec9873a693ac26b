# Stage 3 with the association reward on all photos, as in the paper, for `lightning ladder --try`.
extends: ../3_reward.yaml
model:
  init_args:
    association_reward: {weight: 1, photos: all}
    repetition_reward: {weight: 1}
