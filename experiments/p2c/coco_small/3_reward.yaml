# P2C at a size for a laptop, stage 3 of 3: self-critical training.
# By itself it downloads COCO val2017 and GloVe. For other data, give
#   --data.root DIR --data.detections FILE --model.word_vectors FILE
extends: 2_paraphrase.yaml
trainer:
  default_root_dir: runs/p2c-coco-small/3_reward
  max_epochs: 1
  limit_train_batches: 160
model:
  init_args:
    cross_entropy: null
    paraphrasing: null
    weight_decay: 0
    init_from: runs/p2c-coco-small/2_paraphrase/checkpoints/last.ckpt
    dropout: 0
    self_critical: {samples: 5, per_token: true, baseline: mean}
    cider_reward: {weight: 1}
    association_reward: {weight: 1, photos: uncaptioned}  # SigLIP's text tower is slow on a CPU
    repetition_reward: {weight: 0.5, cap: 0.5}
    self_training: {weight: 0.03, stand_ins: 3, from_epoch: 0}  # beyond the paper
    learning_rate: 0.00006
    warmup_steps: 10
    epoch_decay: 0.5
    repeat_penalty: 3  # beyond the paper
data:
  init_args:
    uncaptioned_batch_size: 3
