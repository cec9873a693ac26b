# P2C at a size for a laptop, stage 3 of 3: self-critical training.
# By itself it downloads COCO val2017 and GloVe. For other data, give
#   --data.root DIR --data.detections FILE --model.word_vectors FILE
seed_everything: 0
trainer:
  default_root_dir: runs/p2c-coco-small/3_reward
  max_epochs: 1
  limit_train_batches: 160
  gradient_clip_val: 1
  num_sanity_val_steps: 0
  log_every_n_steps: 10
model:
  class_path: noc_lightning.P2CModule
  init_args:
    init_from: runs/p2c-coco-small/2_paraphrase/checkpoints/last.ckpt
    layers: 2
    tag_score: 0.7
    distinct_tags: true
    max_regions: 12
    whole_photo_region: true
    output_words: captions
    dropout: 0
    self_critical: {samples: 5, per_token: true, baseline: mean}
    cider_reward: {weight: 1}
    association_reward: {weight: 1, photos: uncaptioned}  # SigLIP's text tower is slow on a CPU
    repetition_reward: {weight: 0.5, cap: 0.5}
    self_training: {weight: 0.03, stand_ins: 3}  # beyond the paper
    learning_rate: 0.00006
    warmup_steps: 10
    epoch_decay: 0.5
    beam_size: 3
    repeat_penalty: 3  # beyond the paper
    max_constraints: 1
    constraints: {novel_only: true, min_score: 0.9, min_area: 0.005}
    association:
      class_path: noc_lightning.ClipAssociation
      init_args:
        model: {class_path: noc_lightning.TransformersClip, init_args: {name: google/siglip-base-patch16-224}}
        scale: 10
data:
  class_path: noc_lightning.HeldOutCOCODataModule
  init_args:
    edition: val2017
    download: auto
    encoder:
      class_path: noc_lightning.TimmEncoder
      init_args: {name: resnet50.a1_in1k, size: 256}
    detector:
      class_path: noc_lightning.TransformersDetector
      init_args: {name: facebook/detr-resnet-50, shortest_side: 480}
    regions: roi
    batch_size: 12
    uncaptioned_batch_size: 3
    eval_batch_size: 64
