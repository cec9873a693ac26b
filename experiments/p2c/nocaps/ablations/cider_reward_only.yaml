# L_s2s + L_P + the CIDEr reward.
overrides: ../3_reward.yaml
trainer:
  default_root_dir: runs/p2c-nocaps/cider_reward_only
model:
  init_args:
    association_reward: null
    repetition_reward: null
