# P2C's ladder for SmolVLM-256M, stage 1 of 2: cross-entropy and paraphrasing. Run it with `lightning ladder`.
# By itself it downloads COCO val2017. For other data, give
#   --data.root DIR
seed_everything: 0
trainer:
  default_root_dir: runs/vlm-ladder/1_paraphrase
  max_epochs: 1
  gradient_clip_val: 1
  num_sanity_val_steps: 0
  log_every_n_steps: 10
model:
  class_path: noc_lightning.VLMModule
  init_args:
    cross_entropy: {weight: 1}
    paraphrasing:
      paraphraser: {name: google-bert/bert-base-uncased}
      weight: 0.05
    association:
      class_path: noc_lightning.ClipAssociation
      init_args:
        model: {class_path: noc_lightning.TransformersClip, init_args: {name: google/siglip-base-patch16-224}}
        scale: 10
    warmup_steps: 10
data:
  class_path: noc_lightning.HeldOutCOCODataModule
  init_args:
    edition: val2017
    download: auto
    subset: {train: 240, uncaptioned: 120, val: 8, test: 300}
    batch_size: 4
    uncaptioned_batch_size: 2
    eval_batch_size: 16
