# Stage 3 with more weight on both rewards, for `lightning ladder --try`.
extends: ../3_reward.yaml
model:
  init_args:
    association_reward: {weight: 3, photos: uncaptioned}
    repetition_reward: {weight: 3}
