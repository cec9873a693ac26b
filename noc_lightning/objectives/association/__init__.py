"""Association models: how well a caption fits a photo."""
