# Our best P2C for a laptop, stage 2 of 3: an epoch with paraphrasing and self-training.
extends: 1_captions.yaml
trainer:
  default_root_dir: runs/p2c-coco-small-plus/2_paraphrase
  max_epochs: 1
  check_val_every_n_epoch: 1
model:
  init_args:
    init_from: runs/p2c-coco-small-plus/1_captions/checkpoints/last.ckpt
    paraphrasing:
      paraphraser: {name: google-bert/bert-base-uncased}
      weight: 0.05  # a sum over changed words, beside a mean over some 700 tokens
    self_training: {weight: 0.1, stand_ins: 3, association_weight: 2}
    association:
      class_path: noc_lightning.ClipAssociation
      init_args:
        model: {class_path: noc_lightning.TransformersClip, init_args: {name: google/siglip-base-patch16-224}}
        scale: 10
    learning_rate: 0.00009
    warmup_steps: 10
    length_penalty: 0.5
data:
  init_args:
    uncaptioned_batch_size: 4
