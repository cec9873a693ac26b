# CRN on your own folder of photos and captions (docs/own-data.md). Give --data.root DIR.
extends: coco_small_plus.yaml
trainer:
  default_root_dir: runs/own-photos
model:
  init_args:
    min_word_count: 2
data:
  class_path: noc_lightning.FolderDataModule
