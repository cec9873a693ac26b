# Stage 2 as in the authors' code, where that departs from the paper.
# Override for p2c/nocaps/2_paraphrase.yaml
trainer:
  default_root_dir: runs/p2c-nocaps/authors_2_paraphrase
model:
  init_args:
    cross_entropy: {masking: published}
    paraphrasing:
      paraphraser: {name: google-bert/bert-base-uncased}
      gate: hard
      masked: verbs
    association:
      class_path: noc_lightning.ClipAssociation
      init_args: {score: batch}
