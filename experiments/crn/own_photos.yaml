# CRN on your own folder of photos and captions (docs/own-data.md). Give --data.root DIR.
seed_everything: 0
trainer:
  default_root_dir: runs/own-photos
  max_epochs: 6
  gradient_clip_val: 5
  num_sanity_val_steps: 0
model:
  class_path: noc_lightning.CRNModule
  init_args:
    embedding_size: 300
    label_size: 0
    hidden_size: 512
    min_word_count: 2
    detections: 20
    dropout: 0.4
    label_smoothing: 0.1
    learning_rate: 0.0015
    epoch_decay: 0.85
    weight_decay: 0.05
    noun_pseudo_words: true
    sees_detections: true
    normalize_features: true
    beam_size: 3
    repeat_penalty: 2
    revision:
      nouns_only: true
      agreement: true
      restore_pseudo_words: true
      novel_only: true
      keep_people: true
      keep_places: true
      keep_detected: 0.99
      add_unplaced: true
      joint_weight: 0
      relative: false
      threshold: 0.05
      min_similarity: 0.35
      min_score: 0.9
      min_area: 0.002
data:
  class_path: noc_lightning.FolderDataModule
  init_args:
    encoder:
      class_path: noc_lightning.TimmEncoder
      init_args: {name: resnet50.a1_in1k, size: 256}
    detector:
      class_path: noc_lightning.TransformersDetector
      init_args: {name: facebook/detr-resnet-50, shortest_side: 480}
    regions: roi
    batch_size: 16
    eval_batch_size: 64
