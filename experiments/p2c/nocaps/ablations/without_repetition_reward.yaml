# The CIDEr and association rewards.
overrides: ../3_reward.yaml
trainer:
  default_root_dir: runs/p2c-nocaps/without_repetition_reward
model:
  init_args:
    repetition_reward: null
