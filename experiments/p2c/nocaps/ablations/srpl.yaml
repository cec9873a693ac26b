# A = SR-PL, trained by nocaps/srpl.yaml. It fits stage 2 as well.
overrides: ../3_reward.yaml
trainer:
  default_root_dir: runs/p2c-nocaps/srpl
model:
  init_args:
    association:
      class_path: noc_lightning.SrplAssociation
      init_args: {checkpoint: runs/p2c-nocaps/srpl-model/checkpoints/best.ckpt}
