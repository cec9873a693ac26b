# The P2C paper's recipe for nocaps, stage 2 of 3: paraphrasing.
# Batch sizes are for each of 8 GPUs. An epoch takes one caption of each photo, so five make one of the paper's.
# docs/data.md says where the files go.
extends: 1_vivo.yaml
trainer:
  default_root_dir: runs/p2c-nocaps/2_paraphrase
  check_val_every_n_epoch: 5
model:
  init_args:
    vivo: null
    init_from: runs/p2c-nocaps/1_vivo/checkpoints/last.ckpt
    cross_entropy: {weight: 1}
    paraphrasing: {gate: tanh, margin: 0.1}  # BERT-large
    association:
      class_path: noc_lightning.ClipAssociation
      init_args: {score: bank}  # CLIP ViT-B/32
    learning_rate: 1.5e-5
data:
  init_args:
    batch_size: 32
    uncaptioned_batch_size: 32
    captions_per_photo: 1
