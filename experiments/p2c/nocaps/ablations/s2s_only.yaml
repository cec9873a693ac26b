# L_s2s alone. Stage 3 from its checkpoint is "P2C without L_P".
overrides: ../2_paraphrase.yaml
trainer:
  default_root_dir: runs/p2c-nocaps/s2s_only
model:
  init_args:
    paraphrasing: null
