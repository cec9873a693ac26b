# The frozen models of the small configs: ResNet-50 and DETR, at sizes that a CPU can manage.
data:
  init_args:
    encoder:
      class_path: noc_lightning.TimmEncoder
      init_args: {name: resnet50.a1_in1k, size: 256}
    detector:
      class_path: noc_lightning.TransformersDetector
      init_args: {name: facebook/detr-resnet-50, shortest_side: 480}
    regions: roi
    eval_batch_size: 64
