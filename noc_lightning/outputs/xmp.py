"""A caption and its names, merged into an XMP sidecar. All else that the sidecar or the photo holds stays.

Our own namespace has the mark:

    Version      of these properties
    Field        which holds the caption: the description, or the alt text if the owner has written a description
    Caption      a digest of it as we wrote it
    AltText      a digest of its copy in the alt text, which the style `alt` writes
    By           "person", if one wrote or accepted it
    Confidence   that it is true
    Keywords     those that we added, and so may take away. One that the owner takes away is not added again.
"""

import os
import re
from collections.abc import Sequence
from functools import cached_property

from noc_lightning.outputs.rows import PERSON, Held, Rows, text_digest
from noc_lightning.photos.metadata import NOT_IN_XML, SUBJECTS, Xmp

VERSION = 1
DESCRIPTION, ALT_TEXT = "description", "alt text"

_FIELDS = {DESCRIPTION: "Xmp.dc.description", ALT_TEXT: "Xmp.iptc.AltTextAccessibility"}
_EXIF_DESCRIPTION = "Xmp.tiff.ImageDescription"  # Immich prefers it
_LONGEST_ALT_TEXT = 250
# Each field of keywords, and what parts the levels of a keyword there. A library reads only the first that it finds.
_KEYWORDS = {"Xmp.digiKam.TagsList": "/", "Xmp.lr.hierarchicalSubject": "|", SUBJECTS: "\0"}
_LOOK_ALIKES = {"/": "∕", "|": "¦", "\0": ""}
_BY_A_CAMERA = re.compile(
    r"(?i)|default|untitled|binary comment|dcim[\\/].*|(\w+ ){0,2}digital (still )?camera|sony dsc|samsung( csc)?"
    r"|<(digimax|samsung|kenox).*>|exif_jpeg_\w+|created with gimp|picasa|screenshot"
)


class XmpSidecar:
    """Making one reads the file, if there is one.

    Args:
        photo: The file that it describes.
        seen: Digests of the caption that it held before. They stand in for a mark that a library has dropped.
        is_of_release_2: It has our caption and names, and nothing else.
    """

    def __init__(self, path: str, photo: str, seen: Sequence[str], is_of_release_2: bool) -> None:
        self.path, self._photo, self._is_new = path, photo, is_of_release_2 or not os.path.exists(path)
        self._xmp = Xmp() if self._is_new else Xmp.of_sidecar(path)
        self.field, self._digest = self._xmp.text("Xmp.noc.Field"), self._xmp.text("Xmp.noc.Caption")
        if self.field not in _FIELDS:
            digests = {field: text_digest([self._xmp.text(key)]) for field, key in _FIELDS.items()}
            known = ((field, digest) for field, digest in digests.items() if digest in seen)
            self.field, self._digest = next(known, ("", ""))

    def held(self, texts: Sequence[str]) -> Held | None:
        """`texts` are the photo's captions so far. Of several, only the first is kept here."""
        if not self.field:
            return None
        is_a_persons = self._xmp.text("Xmp.noc.By") == PERSON
        held = Held.of_marked([self._xmp.text(_FIELDS[self.field])], [self._digest], is_a_persons)
        alt_text = self._xmp.text(_FIELDS[ALT_TEXT])
        is_copied = self._xmp.text("Xmp.noc.AltText") == self._digest
        if held.author != "edit" and is_copied and alt_text and not self._is_our_copy(alt_text):
            held = Held([alt_text], "edit", self._digest)
        return held._replace(texts=[*held.texts, *texts[1:]])

    def content(self, rows: Rows, is_alt_text: bool) -> str | None:
        """With the caption in it. None if it would not change."""
        if self._is_new:
            self._xmp = Xmp.of_photo(self._photo)
        else:
            self._xmp.check_whole()
        xmp, row, before = self._xmp, rows[0], self._xmp.packet()
        is_first_time = not (self._is_new or xmp.text("Xmp.noc.Version"))
        self._put_caption(row["caption"], self._embedded if is_first_time else xmp)
        alt_text = xmp.text(_FIELDS[ALT_TEXT])
        if (
            is_alt_text
            and self.field == DESCRIPTION
            and (alt_text in ("", row["caption"]) or self._is_our_copy(alt_text))
        ):
            xmp.set_wording(_FIELDS[ALT_TEXT], row["caption"])
            xmp.set_text("Xmp.noc.AltText", text_digest([row["caption"]]))
        self._put_keywords([NOT_IN_XML.sub("", found["name"]) for found in row["objects"]], is_first_time)
        mark = {"Version": str(VERSION), "Field": self.field, "Caption": text_digest([row["caption"]])}
        mark |= {"By": row.get("by", ""), "Confidence": f"{row['confidence']:.2f}" if "confidence" in row else ""}
        for name, value in mark.items():
            xmp.set_text(f"Xmp.noc.{name}", value)
        return after if (after := xmp.packet()) != before or self._is_new else None

    def _is_our_copy(self, alt_text: str) -> bool:
        return text_digest([alt_text]) == self._xmp.text("Xmp.noc.AltText")

    @cached_property
    def _embedded(self) -> Xmp:
        return Xmp.of_photo(self._photo)

    def _put_caption(self, caption: str, behind: Xmp) -> None:
        """`behind` has what the photo says itself, which a description in the sidecar would hide."""
        xmp, description = self._xmp, _FIELDS[DESCRIPTION]
        if self.field != DESCRIPTION and _is_free(xmp, description) and not _is_free(behind, description):
            xmp.set_wording(description, behind.text(description))
        if self.field == ALT_TEXT:
            xmp.set_wording(_FIELDS[ALT_TEXT], "")
        if self.field == DESCRIPTION or _is_free(xmp, description):
            copies = self._digest, text_digest([xmp.text(description)])
            if _is_free(xmp, _EXIF_DESCRIPTION) or text_digest([xmp.text(_EXIF_DESCRIPTION)]) in copies:
                xmp.set_wording(_EXIF_DESCRIPTION, caption)
            self.field = DESCRIPTION
        elif _is_free(xmp, _FIELDS[ALT_TEXT]) and (len(caption) <= _LONGEST_ALT_TEXT or self.field):
            self.field = ALT_TEXT
        else:
            self.field = ""
        if self.field:
            xmp.set_wording(_FIELDS[self.field], caption)

    def _put_keywords(self, names: Sequence[str], is_first_time: bool) -> None:
        xmp, added = self._xmp, self._xmp.list("Xmp.noc.Keywords")
        fields = _keywords_in(xmp)
        if is_first_time and names and not any(fields.values()):
            fields = _keywords_in(self._embedded)
        present = {levels[-1].lower() for keywords in fields.values() for levels in keywords}
        new = [name for name in names if name not in added and name.lower() not in present]
        gone = [name for name in added if name not in names]
        if not (new or gone):
            return

        # A field that we begin must have the others' keywords, since a library would then read it in their place.
        richest = next(filter(None, fields.values()), [])
        leaves = {levels[-1] for levels in richest}
        richest = richest + [levels for levels in fields[SUBJECTS] if levels[0] not in leaves]
        for key, separator in _KEYWORDS.items():
            keywords = fields[key] or ([levels[-1:] for levels in richest] if key == SUBJECTS else richest)
            written = [_written(levels, separator) for levels in (*keywords, *([name] for name in new))]
            stale = [_written([name], separator) for name in gone]
            xmp.set_list(key, [keyword for keyword in dict.fromkeys(written) if keyword not in stale], separator == "/")
        xmp.set_list("Xmp.noc.Keywords", [name for name in (*added, *new) if name not in gone])


def _is_free(xmp: Xmp, key: str) -> bool:
    return _BY_A_CAMERA.fullmatch(xmp.text(key).strip()) is not None


def _keywords_in(xmp: Xmp) -> dict[str, list[list[str]]]:
    """By field, each keyword's levels."""
    return {key: [keyword.split(separator) for keyword in xmp.list(key)] for key, separator in _KEYWORDS.items()}


def _written(levels: Sequence[str], separator: str) -> str:
    """ "AC/DC" stays one keyword."""
    return separator.join(level.replace(separator, _LOOK_ALIKES[separator]) for level in levels)
