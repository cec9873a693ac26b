# Our best P2C for a laptop, stage 3 of 3: self-critical training.
extends: 2_paraphrase.yaml
trainer:
  default_root_dir: runs/p2c-coco-small-plus/3_reward
  limit_train_batches: 120
model:
  init_args:
    init_from: runs/p2c-coco-small-plus/2_paraphrase/checkpoints/last.ckpt
    cross_entropy: null
    paraphrasing: null
    self_training: null  # no gain was seen from going on with it
    self_critical: {samples: 5, per_token: true, baseline: mean}
    cider_reward: {weight: 1}
    association_reward: {weight: 1, photos: uncaptioned}
    repetition_reward: {weight: 0.5, cap: 0.5}
    dropout: 0
    weight_decay: 0
    learning_rate: 0.00006
