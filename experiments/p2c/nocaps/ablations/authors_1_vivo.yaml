# Stage 1 as in the authors' code, where that departs from the paper.
overrides: ../1_vivo.yaml
trainer:
  default_root_dir: runs/p2c-nocaps/authors_1_vivo
model:
  init_args:
    vivo: {hungarian: false}
