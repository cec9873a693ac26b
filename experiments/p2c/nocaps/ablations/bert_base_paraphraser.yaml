# BERT-base as P.
overrides: ../2_paraphrase.yaml
trainer:
  default_root_dir: runs/p2c-nocaps/bert_base_paraphraser
model:
  init_args:
    paraphrasing:
      paraphraser: {name: google-bert/bert-base-uncased}
