"""Names as people type them: in one line with commas, or one a line, perhaps as a numbered or bulleted list."""

import re
from contextlib import suppress

from noc_lightning.files.printed_lists import printed_list

# A name in a pair of quotes may hold commas. A lone quote belongs to its name: 27", '57 Chevy.
_CELL = re.compile(r"""\s*(?:"((?:[^"]|"")*)"|“([^”]*)”|'([^']*)'|‘([^’]*)’)\s*(?:[,;\t\n]|$)|([^,;\t\n]*)[,;\t\n]?""")
_BULLET = re.compile(r"(?:[-*+–—]\s+(?:\[[ xX]\]\s+)?|[•·▪◦‣●○■]\s*)(?=\S)")
_NUMBER = re.compile(r"\(?\d{1,5}[.)]\s+(?=\S)")
_COMMENT = re.compile(r"\s*#(?!\d)")


def split_names(text: str) -> list[str]:
    """At commas, semicolons, tabs and line ends."""
    with suppress(ValueError):
        if (listed := printed_list(text)) is not None:
            return [name.strip() for name in listed if name.strip()]
    cells = ((cell[1] or "").replace('""', '"') + "".join(cell.groups("")[1:]) for cell in _CELL.finditer(text))
    return [cell.strip() for cell in cells if cell.strip()]


def listed_lines(text: str) -> list[tuple[int, str]]:
    """The lines that are neither blank nor comments, by number and without their bullets."""
    lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    lines = [(number, line) for number, line in lines if not _COMMENT.match(line)]
    # A lone number among plain lines belongs to its name: "1. FC Köln".
    is_a_list = sum(bool(_NUMBER.match(line) or _BULLET.match(line)) for _, line in lines) > 1
    marks = [_BULLET, _NUMBER] if is_a_list else [_BULLET]
    starts = [max((found.end() for mark in marks if (found := mark.match(line))), default=0) for _, line in lines]
    return [(number, line[start:]) for (number, line), start in zip(lines, starts, strict=True)]
