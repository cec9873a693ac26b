# Our best P2C for a laptop, stage 1 of 3: cross-entropy, with SigLIP's features and no VIVO.
# By itself it downloads COCO val2017 and GloVe. For other data, give
#   --data.root DIR --data.detections FILE --model.word_vectors FILE
extends: ../../vision/siglip.yaml
seed_everything: 0
trainer:
  default_root_dir: runs/p2c-coco-small-plus/1_captions
  max_epochs: 2
  check_val_every_n_epoch: 2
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
    cross_entropy: {label_smoothing: 0.1}
    learning_rate: 0.0003
    warmup_steps: 60
    epoch_decay: 0.55
    weight_decay: 0.05
    beam_size: 3
    repeat_penalty: 3
    max_constraints: 1
    constraints: {novel_only: true, min_score: 0.9, min_area: 0.005}
data:
  class_path: noc_lightning.HeldOutCOCODataModule
  init_args:
    edition: val2017
    download: auto
    batch_size: 12
