# SmolVLM-256M, tuned with LoRA at a size for a laptop: 600 captioned and 150 uncaptioned photos.
# An epoch of cross-entropy, then two of rewards. By itself it downloads COCO val2017. For other data, give
#   --data.root DIR --data.detections FILE
extends: ../vision/laptop.yaml
seed_everything: 0
trainer:
  default_root_dir: runs/vlm-coco-small
  max_epochs: 3
  check_val_every_n_epoch: 3  # COCO's val photos can favour the first epoch, which is far worse on other photos
  gradient_clip_val: 1
  num_sanity_val_steps: 0
  log_every_n_steps: 10
model:
  class_path: noc_lightning.VLMModule
  init_args:
    cross_entropy: {until_epoch: 1}
    paraphrasing:
      paraphraser: {name: google-bert/bert-base-uncased}
      weight: 0.05
      from_epoch: 1
    self_training: {weight: 0.1, from_epoch: 1}
    self_critical: {samples: 5, baseline: mean, kl_weight: 0.005, from_epoch: 1}
    cider_reward: {weight: 1}
    association_reward: {weight: 1, photos: uncaptioned}  # SigLIP's text tower is slow on a CPU
    repetition_reward: {weight: 0.5, cap: 0.5}
    constraints: {novel_only: true, min_score: 0.9, min_area: 0.005}
    association:
      class_path: noc_lightning.ClipAssociation
      init_args:
        model: {class_path: noc_lightning.TransformersClip, init_args: {name: google/siglip-base-patch16-224}}
        scale: 10
    warmup_steps: 20
    epoch_decay: 0.3
data:
  class_path: noc_lightning.HeldOutCOCODataModule
  init_args:
    edition: val2017
    download: auto
    subset: {train: 600, uncaptioned: 150, val: 100}
    batch_size: 4
    uncaptioned_batch_size: 1
    eval_batch_size: 16
