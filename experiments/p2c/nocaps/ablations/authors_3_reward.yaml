# Stage 3 as in the authors' code, where that departs from the paper.
overrides: ../3_reward.yaml
trainer:
  default_root_dir: runs/p2c-nocaps/authors_3_reward
model:
  init_args:
    init_from: runs/p2c-nocaps/authors_2_paraphrase/checkpoints/best.ckpt
    self_critical: {samples: 5, per_token: true}
    association_reward: {cap: 0.8}
    repetition_reward: {cap: 0.5}
    association:
      class_path: noc_lightning.ClipAssociation
      init_args: {score: batch}
