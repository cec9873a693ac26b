# SmolVLM-256M learns names from photos and their labels, with no captions. Give
#   --data.root DIR --data.labels FILE
seed_everything: 0
trainer:
  default_root_dir: runs/vlm-labels
  max_epochs: 12
  gradient_clip_val: 1
  limit_val_batches: 0  # there are no captions to score against
  log_every_n_steps: 10
model:
  class_path: noc_lightning.VLMModule
  init_args:
    self_training: {objects: labels}
    learning_rate: 0.001
    warmup_steps: 10
    epoch_decay: 0.85
data:
  class_path: noc_lightning.FolderDataModule
  init_args:
    batch_size: 0
    uncaptioned_batch_size: 4
