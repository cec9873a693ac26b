# nocaps with Conceptual Captions (XD), stage 2 of 3, after nocaps/1_vivo.yaml: paraphrasing.
# Batch sizes are for each of 8 GPUs. An epoch takes one caption of each photo, so five make one of the paper's.
# docs/data.md says where the files go.
seed_everything: 0
trainer:
  default_root_dir: runs/p2c-nocaps-xd/2_paraphrase
  precision: 16-mixed
  max_epochs: 100
  check_val_every_n_epoch: 5
  gradient_clip_val: 1
model:
  class_path: noc_lightning.P2CModule
  init_args:
    init_from: runs/p2c-nocaps/1_vivo/checkpoints/last.ckpt
    cross_entropy: {weight: 1}
    paraphrasing: {gate: tanh, margin: 0.1}  # BERT-large
    association:
      class_path: noc_lightning.ClipAssociation
      init_args: {score: bank}  # CLIP ViT-B/32
    learning_rate: 1.5e-5
data:
  class_path: noc_lightning.NocapsDataModule
  init_args:
    root: data/nocaps
    coco: data/coco
    open_images: data/open-images
    extra_captions: [data/conceptual-captions]
    encoder:
      class_path: noc_lightning.TimmEncoder
      init_args: {name: resnet50.a1_in1k, size: 448}
    detector:
      class_path: noc_lightning.OpenVocabularyDetector
      init_args: {name: google/owlv2-base-patch16-ensemble, classes: open-images, threshold: 0.15}
    regions: roi
    max_detections: 50
    min_score: 0.15
    batch_size: 32
    uncaptioned_batch_size: 32
    captions_per_photo: 1
    num_workers: 4
