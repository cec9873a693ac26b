# The paper's regions: VinVL's released features and labels, in place of our extraction. Give it to every stage.
overrides: 2_paraphrase.yaml
data:
  init_args:
    region_features: [data/vinvl/coco.yaml, data/vinvl/open-images.yaml, data/vinvl/nocaps-val.yaml]
