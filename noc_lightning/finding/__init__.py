"""The first step of captioning: which of the names a photo shows, and where."""
