"""The user's object names: their files, examples and thresholds."""
