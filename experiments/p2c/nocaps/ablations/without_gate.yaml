# Every paraphrase is learned.
# Override for p2c/nocaps/2_paraphrase.yaml
trainer:
  default_root_dir: runs/p2c-nocaps/without_gate
model:
  init_args:
    paraphrasing: {gate: none}
