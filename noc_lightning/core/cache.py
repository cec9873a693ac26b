"""Where the library keeps what it can make again."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """`$NOC_CACHE`, or the user's cache folder."""
    return Path(os.environ.get("NOC_CACHE") or platformdirs.user_cache_dir("noc-lightning"))
