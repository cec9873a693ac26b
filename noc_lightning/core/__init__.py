"""What every other package stands on. Errors, messages, limits and defaults are imported from here."""

from .cache import cache_folder
from .defaults import (
    DEFAULT_ADAPTER,
    DEFAULT_DETECTOR,
    DEFAULT_FINDER,
    DEFAULT_MATCHER,
    DEFAULT_MODEL,
    PINNED_REVISIONS,
    SMALL_MODEL,
)
from .errors import (
    CheckpointError,
    DownloadError,
    FormatError,
    InputError,
    ModelError,
    PhotoError,
    ServerError,
    first_line,
)
from .limits import MAX_CAPTION_CHARACTERS, MAX_CONSTRAINTS, MAX_NAME_CHARACTERS, MAX_OBJECT_NAMES, MAX_PIXELS
from .messages import InputWarning, a_few, printable, progress, say, slow_work, warn
