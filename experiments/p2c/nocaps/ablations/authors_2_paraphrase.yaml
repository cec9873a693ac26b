# Stage 2 as in the authors' code, where that departs from the paper.
overrides: ../2_paraphrase.yaml
trainer:
  default_root_dir: runs/p2c-nocaps/authors_2_paraphrase
model:
  init_args:
    init_from: runs/p2c-nocaps/authors_1_vivo/checkpoints/last.ckpt
    cross_entropy: {masking: published}
    paraphrasing:
      paraphraser: {name: google-bert/bert-base-uncased}
      gate: hard
      masked: verbs
    association:
      class_path: noc_lightning.ClipAssociation
      init_args: {score: batch}
