# CRN on synthetic drawings, with tiny networks and no download. Zebra, bus and pizza are held out.
seed_everything: 0
trainer:
  default_root_dir: runs/crn-demo
  max_epochs: 10
  check_val_every_n_epoch: 2
  num_sanity_val_steps: 0
  devices: 1
model:
  class_path: noc_lightning.CRNModule
  init_args:
    word_vectors: vectors.txt  # generated in the data's folder
    min_word_count: 1
    embedding_size: 48
    label_size: 8
    hidden_size: 96
    dropout: 0.1
    learning_rate: 0.005
    normalize_features: true
    noun_pseudo_words: true
    revision: {nouns_only: true, agreement: true, restore_pseudo_words: true}
    java_metrics: false
data:
  class_path: noc_lightning.DemoDataModule
  init_args:
    root: runs/demo-data
    batch_size: 16
