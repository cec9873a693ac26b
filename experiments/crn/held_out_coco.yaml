# The CRN paper's recipe at full size, on a GPU: VGG16 fc7, Faster R-CNN, GloVe-300.
# Give --data.root DIR (or --data.download true, 20 GB). For scores that compare with the paper's, also give
# --data.split_file split_noc_coco.json; docs/data.md says where it is published.
seed_everything: 0
trainer:
  default_root_dir: runs/crn-held-out-coco
  precision: 16-mixed
  max_epochs: 100  # an epoch takes one caption of each photo, so this is 20 passes over the captions
  check_val_every_n_epoch: 5
model:
  class_path: noc_lightning.CRNModule
  init_args:
    word_vectors: glove-wiki-gigaword-300
    embedding_size: 1024
    hidden_size: 1024
    dropout: 0.2
    detections: 4
    learning_rate: 0.001
data:
  class_path: noc_lightning.HeldOutCOCODataModule
  init_args:
    encoder: {class_path: noc_lightning.VGG16Encoder}
    detector: {class_path: noc_lightning.FasterRCNNDetector}
    regions: crop
    max_detections: 4
    batch_size: 32
    captions_per_photo: 1
    eval_batch_size: 256
    num_workers: 4
    f1_rule: singular
