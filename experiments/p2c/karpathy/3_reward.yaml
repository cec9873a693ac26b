# COCO by Karpathy's split, stage 3 of 3: self-critical training.
# Batch sizes are for each of 8 GPUs. An epoch takes one caption of each photo, so five make one of the paper's.
# docs/data.md says where the files go.
seed_everything: 0
trainer:
  default_root_dir: runs/p2c-karpathy/3_reward
  precision: 16-mixed
  max_epochs: 20
  check_val_every_n_epoch: 5
  gradient_clip_val: 1
model:
  class_path: noc_lightning.P2CModule
  init_args:
    init_from: runs/p2c-karpathy/2_paraphrase/checkpoints/best.ckpt
    self_critical: {samples: 1}
    cider_reward: {weight: 1}
    association_reward: {weight: 1}
    repetition_reward: {weight: 1}
    association:
      class_path: noc_lightning.ClipAssociation
      init_args: {score: bank}  # CLIP ViT-B/32
    learning_rate: 2.5e-6
    max_constraints: 0
data:
  class_path: noc_lightning.KarpathyDataModule
  init_args:
    root: data/coco
    open_images: data/open-images
    encoder:
      class_path: noc_lightning.TimmEncoder
      init_args: {name: resnet50.a1_in1k, size: 448}
    detector:
      class_path: noc_lightning.OpenVocabularyDetector
      init_args: {name: google/owlv2-base-patch16-ensemble, classes: open-images, threshold: 0.15}
    regions: roi
    max_detections: 50
    min_score: 0.15
    batch_size: 8
    uncaptioned_batch_size: 8
    captions_per_photo: 1
    num_workers: 4
