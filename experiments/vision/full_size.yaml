# The frozen models of P2C's full recipes: ResNet-50 regions, and OWLv2's tags for Open Images' 600 classes.
data:
  init_args:
    encoder:
      class_path: noc_lightning.TimmEncoder
      init_args: {name: resnet50.a1_in1k, size: 448}
    detector:
      class_path: noc_lightning.OpenVocabularyDetector
      init_args: {name: google/owlv2-base-patch16-ensemble, classes: open-images, threshold: 0.15}
    regions: roi
    max_detections: 50
    min_score: 0.15
    num_workers: 4
