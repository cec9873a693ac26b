"""Any image-to-text model of transformers, as a step function for our searches."""
