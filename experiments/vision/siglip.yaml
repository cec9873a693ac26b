# laptop.yaml with SigLIP's features, which take longer to extract and give far better captions.
extends: laptop.yaml
data:
  init_args:
    encoder:
      class_path: noc_lightning.TransformersEncoder
      init_args: {name: google/siglip-base-patch16-224}
