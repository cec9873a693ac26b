# The default captioner, stage 1: a short run of cross-entropy teaches SmolVLM-500M how a caption goes.
# A longer one makes it forget the things that COCO does not show.
seed_everything: 0
trainer:
  default_root_dir: runs/default/1_captions
  max_epochs: 1
  gradient_clip_val: 1
  num_sanity_val_steps: 0
  log_every_n_steps: 10
model:
  class_path: noc_lightning.VLMModule
  init_args:
    pretrained: HuggingFaceTB/SmolVLM-500M-Instruct
    warmup_steps: 10
data:
  class_path: noc_lightning.HeldOutCOCODataModule
  init_args:
    edition: val2017
    download: auto
    subset: {train: 160, val: 8}
    batch_size: 2
    uncaptioned_batch_size: 0
    eval_batch_size: 8
