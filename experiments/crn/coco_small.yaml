# CRN as published, with its authors' revision rules, at a size for a laptop.
# By itself it downloads COCO val2017 and GloVe. For other data, give
#   --data.root DIR --data.detections FILE --model.word_vectors FILE
extends: ../vision/laptop.yaml
seed_everything: 0
trainer:
  default_root_dir: runs/crn-coco-small
  max_epochs: 8
  gradient_clip_val: 5
  num_sanity_val_steps: 0
model:
  class_path: noc_lightning.CRNModule
  init_args:
    embedding_size: 256
    label_size: 32
    hidden_size: 512
    min_word_count: 4
    detections: 3
    dropout: 0.2
    learning_rate: 0.002
    epoch_decay: 0.8
data:
  class_path: noc_lightning.HeldOutCOCODataModule
  init_args:
    edition: val2017
    download: auto
    batch_size: 16
