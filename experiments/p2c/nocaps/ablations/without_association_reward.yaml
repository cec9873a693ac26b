# P2C without r_A.
overrides: ../3_reward.yaml
trainer:
  default_root_dir: runs/p2c-nocaps/without_association_reward
model:
  init_args:
    association_reward: null
