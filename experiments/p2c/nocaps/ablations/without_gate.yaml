# Every paraphrase is learned.
overrides: ../2_paraphrase.yaml
trainer:
  default_root_dir: runs/p2c-nocaps/without_gate
model:
  init_args:
    paraphrasing: {gate: none}
