# SmolVLM-256M on all of nocaps' training data, on one GPU: COCO's captions, and Open Images' labels.
# docs/data.md says where the files go, and --data.download true fetches them.
extends: coco_small.yaml
trainer:
  default_root_dir: runs/vlm-nocaps
  precision: bf16-mixed
  devices: 1
  log_every_n_steps: 50
model:
  init_args:
    rank: 32
    alpha: 64
    learning_rate: 0.0002
    warmup_steps: 200
    paraphrasing: {paraphraser: {name: google-bert/bert-large-uncased}}
    self_training: {objects: labels}
data:
  class_path: noc_lightning.NocapsDataModule
  init_args:
    root: data/nocaps
    coco: data/coco
    open_images: data/open-images
    max_photos: 200000
    validate_on: coco  # nocaps' val photos are what `test` scores
    subset: null
    batch_size: 32
    uncaptioned_batch_size: 16
    eval_batch_size: 128
    extract_batch_size: 128
    num_workers: 4
