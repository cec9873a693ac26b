"""Any pretrained image-to-text model of transformers, as a captioner that takes names."""
