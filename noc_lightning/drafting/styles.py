"""The kinds of text that can be asked for, and what a model that takes instructions is told."""

import json
from collections.abc import Sequence
from typing import Literal, get_args

from noc_lightning.core import InputError
from noc_lightning.finding.findings import Finding
from noc_lightning.names.object_name import ObjectName

Style = Literal["sentence", "alt", "long"]

LONGEST_ALT_TEXT = 125  # characters, where some screen readers break off
_OFF_CENTRE = 0.1  # of the photo's width
INSTRUCTIONS: dict[str, str] = {
    "sentence": "Describe this photo in one plain sentence of at most fifteen words. Say only what can be seen.",
    "alt": "Write alt text for this photo: one plain sentence of at most fifteen words that begins with what it shows.",
    "long": "Describe this photo in three or four plain sentences. Say only what can be seen.",
}


def check_style(style: str) -> None:
    if style not in get_args(Style):
        raise InputError(f"style must be one of {', '.join(get_args(Style))}, not {style!r}.")


def hint_for(findings: Sequence[Finding]) -> str:
    """To go before an instruction. In JSON's quotes, no name can pass for one itself.

    A name from a long list is left out, since a model would repeat it although a plain word may be truer.
    """
    told, listed = [finding for finding in findings if not finding.is_optional], []
    for finding in told:
        about = [ObjectName(kind).with_article()] if (kind := finding.object.stands_for) else []
        off_centre = float(finding.box[0] + finding.box[2]) / 2 - 0.5
        if len(told) > 1 and abs(off_centre) > _OFF_CENTRE:
            about.append("on the left" if off_centre < 0 else "on the right")
        listed.append(json.dumps(finding.name, ensure_ascii=False) + (f" ({', '.join(about)})" if about else ""))
    return f"The photo shows {', '.join(listed)}. Use these names, spelled just so, without quotes.\n" if told else ""
