# nocaps with Conceptual Captions (XD), stage 2 of 3, after nocaps/1_vivo.yaml: paraphrasing.
# Batch sizes are for each of 8 GPUs. An epoch takes one caption of each photo, so five make one of the paper's.
# docs/data.md says where the files go.
extends: ../nocaps/2_paraphrase.yaml
trainer:
  default_root_dir: runs/p2c-nocaps-xd/2_paraphrase
data:
  init_args:
    extra_captions: [data/conceptual-captions]
