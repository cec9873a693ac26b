"""The check: how likely a caption is to be true, and which of its words are in doubt."""
