"""Reading the checkpoints of earlier releases."""

from typing import Any


def upgrade(saved: dict[str, Any]) -> dict[str, Any]:
    """A checkpoint's own entry in today's layout. Its `format` stays that of the file."""
    if saved["format"] != 1 or not isinstance(saved.get("assets"), dict):
        return saved
    upgraded = dict(saved)
    learned = upgraded["learned"] = dict(upgraded.pop("assets"))
    if "tokenizer" in learned:  # P2C kept its objectives' state among its assets
        captions = learned.pop("forced_captions", None)
        upgraded["objectives"] = {
            "word_vectors": learned.pop("vectors", None),
            "losses": {"self_training": {"captions": captions}},
        }
    return upgraded
