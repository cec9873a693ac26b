# Our best CRN for a laptop: coco_small.yaml with SigLIP's features and the options that go beyond the paper.
# By itself it downloads COCO val2017 and GloVe. For other data, give
#   --data.root DIR --data.detections FILE --model.word_vectors FILE
extends: [coco_small.yaml, ../vision/siglip.yaml]
trainer:
  default_root_dir: runs/crn-coco-small-plus
  max_epochs: 6
model:
  init_args:
    embedding_size: 300
    label_size: 0
    detections: 20
    dropout: 0.4
    label_smoothing: 0.1
    learning_rate: 0.0015
    epoch_decay: 0.85
    weight_decay: 0.05
    noun_pseudo_words: true
    sees_detections: true
    normalize_features: true
    beam_size: 5
    length_penalty: 0.5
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
