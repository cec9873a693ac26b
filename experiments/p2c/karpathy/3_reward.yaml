# COCO by Karpathy's split, stage 3 of 3: self-critical training.
# Batch sizes are for each of 8 GPUs. An epoch takes one caption of each photo, so five make one of the paper's.
# docs/data.md says where the files go.
extends: 2_paraphrase.yaml
trainer:
  default_root_dir: runs/p2c-karpathy/3_reward
  max_epochs: 20
model:
  init_args:
    cross_entropy: null
    paraphrasing: null
    init_from: runs/p2c-karpathy/2_paraphrase/checkpoints/best.ckpt
    self_critical: {samples: 1}
    cider_reward: {weight: 1}
    association_reward: {weight: 1}
    repetition_reward: {weight: 1}
    learning_rate: 2.5e-6
data:
  init_args:
    batch_size: 8
    uncaptioned_batch_size: 8
