# The captioner of 3_reward.yaml, trained briefly on nocaps' data and scored by domain. It is sized for a few hundred
# nocaps and Open Images photos. Give --data.root, --data.coco, --data.open_images and, to spare the detector
# COCO's photos, --data.coco_detections.
extends: ../../vision/laptop.yaml
seed_everything: 0
trainer:
  default_root_dir: runs/p2c-coco-small/nocaps_sample
  max_epochs: 1
  limit_train_batches: 30
  limit_val_batches: 0  # one epoch leaves no checkpoint to choose
  gradient_clip_val: 1
  log_every_n_steps: 10
model:
  class_path: noc_lightning.P2CModule
  init_args:
    init_from: runs/p2c-coco-small/3_reward/checkpoints/last.ckpt
    layers: 2
    tag_score: 0.4
    distinct_tags: true
    max_regions: 12
    whole_photo_region: true
    output_words: captions
    cross_entropy: {label_smoothing: 0.1}
    self_training: {weight: 0.1}  # beyond the paper
    learning_rate: 0.00002
    warmup_steps: 5
    beam_size: 3
    repeat_penalty: 3  # beyond the paper
    length_penalty: 0  # or it pads a forced name with "in the background"
    max_constraints: 1
    # So small a captioner misses known objects too. Among the small boxes, DETR's surest is often a wrong COCO class.
    constraints: {min_score: 0.4, min_area: 0.2}
data:
  class_path: noc_lightning.NocapsDataModule
  init_args:
    detector:
      class_path: noc_lightning.OpenVocabularyDetector
      init_args:
        name: google/siglip-base-patch16-224
        proposals:
          class_path: noc_lightning.TransformersDetector
          init_args: {name: facebook/detr-resnet-50, shortest_side: 480}
    validate_on: coco  # nocaps' val photos are what `test` scores
    batch_size: 8
    uncaptioned_batch_size: 8
