# P2C at a size for a laptop, stage 1 of 3: VIVO pre-training on tags.
# By itself it downloads COCO val2017 and GloVe. For other data, give
#   --data.root DIR --data.detections FILE --model.word_vectors FILE
extends: ../../vision/laptop.yaml
seed_everything: 0
trainer:
  default_root_dir: runs/p2c-coco-small/1_vivo
  max_epochs: 2
  gradient_clip_val: 1
  num_sanity_val_steps: 0
  log_every_n_steps: 10
model:
  class_path: noc_lightning.P2CModule
  init_args:
    layers: 2
    tag_score: 0.7
    distinct_tags: true
    max_regions: 12
    whole_photo_region: true
    output_words: captions
    vivo: {mask_share: 0.3}
    learning_rate: 0.0002
    warmup_steps: 20
data:
  class_path: noc_lightning.HeldOutCOCODataModule
  init_args:
    edition: val2017
    download: auto
    batch_size: 48
    uncaptioned_batch_size: 16
