"""Generated data: drawn scenes, in the real file formats."""
