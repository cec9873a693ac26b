# Trains SR-PL, the small retrieval model that ablations/srpl.yaml uses as association model.
seed_everything: 0
trainer:
  default_root_dir: runs/p2c-nocaps/srpl-model
  max_epochs: 30
  gradient_clip_val: 2
model:
  class_path: noc_lightning.SrplModule
  init_args:
    learning_rate: 0.0002
    epoch_decay: 0.92
data:
  class_path: noc_lightning.NocapsDataModule
  init_args:
    root: data/nocaps
    coco: data/coco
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
    batch_size: 128
    num_workers: 4
