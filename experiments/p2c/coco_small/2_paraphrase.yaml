# P2C at a size for a laptop, stage 2 of 3: captions, paraphrasing and self-training.
# By itself it downloads COCO val2017 and GloVe. For other data, give
#   --data.root DIR --data.detections FILE --model.word_vectors FILE
extends: 1_vivo.yaml
trainer:
  default_root_dir: runs/p2c-coco-small/2_paraphrase
  max_epochs: 3
model:
  init_args:
    vivo: null
    init_from: runs/p2c-coco-small/1_vivo/checkpoints/last.ckpt
    cross_entropy: {label_smoothing: 0.1}
    paraphrasing:
      paraphraser: {name: google-bert/bert-base-uncased}
      weight: 0.05  # a sum over changed words, beside a mean over some 700 tokens
      from_epoch: 2
    self_training: {weight: 0.1, stand_ins: 3, from_epoch: 2}  # beyond the paper
    learning_rate: 0.0003
    warmup_steps: 60
    epoch_decay: 0.55
    weight_decay: 0.05
    beam_size: 3
    max_constraints: 1
    constraints: {novel_only: true, min_score: 0.9, min_area: 0.005}
    association:
      class_path: noc_lightning.ClipAssociation
      init_args:
        model: {class_path: noc_lightning.TransformersClip, init_args: {name: google/siglip-base-patch16-224}}
        scale: 10
data:
  init_args:
    batch_size: 12
    uncaptioned_batch_size: 4
