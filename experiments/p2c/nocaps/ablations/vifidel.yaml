# A = VIFIDEL. It fits stage 2 as well.
overrides: ../3_reward.yaml
trainer:
  default_root_dir: runs/p2c-nocaps/vifidel
model:
  init_args:
    association: {class_path: noc_lightning.VifidelAssociation}
