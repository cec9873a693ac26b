"""A draft and names in, a sentence out. It knows no captioner."""
