"""Limits on input. Each is far above real use, and is checked before the memory is spent."""

MAX_PIXELS = 170_000_000
MAX_CAPTION_CHARACTERS = 20_000
MAX_CONSTRAINTS = 6
MAX_OBJECT_NAMES = 25_000
MAX_NAME_CHARACTERS = 200
