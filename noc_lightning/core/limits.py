"""Limits on input. Each is far above real use, and is checked before the memory is spent."""

MAX_PIXELS = 420_000_000  # in a JPEG or HEIC; cameras that shift their sensor save 407 million
MAX_CAPTION_CHARACTERS = 20_000
MAX_CONSTRAINTS = 6
MAX_OBJECT_NAMES = 25_000
MAX_NAME_CHARACTERS = 200
