"""The third step of captioning: a draft and names in, a sentence out. It knows no captioner."""
