# nocaps with Conceptual Captions (XD), stage 3 of 3: self-critical training.
# Batch sizes are for each of 8 GPUs. An epoch takes one caption of each photo, so five make one of the paper's.
# docs/data.md says where the files go.
extends: ../nocaps/3_reward.yaml
trainer:
  default_root_dir: runs/p2c-nocaps-xd/3_reward
model:
  init_args:
    init_from: runs/p2c-nocaps-xd/2_paraphrase/checkpoints/best.ckpt
data:
  init_args:
    extra_captions: [data/conceptual-captions]
