# The LRCN baseline: a plain captioner without pseudo objects.
overrides: held_out_coco.yaml
trainer:
  default_root_dir: runs/lrcn
model:
  init_args:
    pseudo_objects: false
