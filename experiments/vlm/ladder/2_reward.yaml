# P2C's ladder for SmolVLM-256M, stage 2 of 2: the three rewards, with the weights of ../coco_small.yaml.
extends: 1_paraphrase.yaml
trainer:
  default_root_dir: runs/vlm-ladder/2_reward
model:
  init_args:
    init_from: runs/vlm-ladder/1_paraphrase/checkpoints/last.ckpt
    cross_entropy: null
    paraphrasing: null
    self_critical: {samples: 5, baseline: mean, kl_weight: 0.005}
    cider_reward: {weight: 1}
    association_reward: {weight: 1, photos: uncaptioned}
    repetition_reward: {weight: 0.5, cap: 0.5}
    learning_rate: 0.00015
    warmup_steps: 5
