# P2C without L_P: stage 3 after s2s_only.yaml.
overrides: ../3_reward.yaml
trainer:
  default_root_dir: runs/p2c-nocaps/without_paraphrasing
model:
  init_args:
    init_from: runs/p2c-nocaps/s2s_only/checkpoints/best.ckpt
