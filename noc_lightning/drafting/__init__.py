"""The second step of captioning: a first sentence, from any captioner."""
