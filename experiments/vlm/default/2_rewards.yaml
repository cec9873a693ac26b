# The default captioner, stage 2: self-critical training on CIDEr, and against objects that are not there.
extends: 1_captions.yaml
trainer:
  default_root_dir: runs/default/2_rewards
model:
  init_args:
    init_from: runs/default/1_captions/checkpoints/last.ckpt
    self_critical: {samples: 5, baseline: mean, kl_weight: 0.005}
    cider_reward: {weight: 1}
    extra_rewards:
      - {class_path: noc_lightning.AbsentObjectsReward, init_args: {weight: 1}}
    learning_rate: 0.00015
    warmup_steps: 5
data:
  init_args:
    batch_size: 4
