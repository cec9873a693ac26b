"""One run's photos, and each one's caption: a person's if there is one, or else the captioner's."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from noc_lightning.checking.settings import CHECK
from noc_lightning.names.mentions import Mentions
from noc_lightning.names.object_name import ObjectName
from noc_lightning.outputs.edits import current_of
from noc_lightning.outputs.record import Captions, Entry, Record
from noc_lightning.outputs.rows import PERSON, Row, Rows, text_digest, texts_of
from noc_lightning.outputs.table import Table


class Library:
    """It reads and writes only the record.

    Args:
        recipes: For each entry, a digest of all that its caption depends on but the photo.
        names: The user's objects, which a person's text may name too.

    Attributes:
        captions: The captioner's, for the entries that are done.
        earlier: The entries whose rows an earlier release wrote into the table. Those stay as they are.
    """

    def __init__(self, record: Record, recipes: Mapping[Entry, str], names: Sequence[ObjectName]) -> None:
        self.record, self.entries, self.recipes, self._names = record, list(recipes), recipes, names
        self.captions, self.earlier = dict[Entry, Captions](), set[Entry]()

    def take_stock(self, table: Table | None, still_holds: Callable[[Entry, Row], bool]) -> None:
        """Find what is done: in the record, or else in the table.

        Args:
            still_holds: For a row of an earlier release.
        """
        if table:
            table.follow(self.entries)
        with self.record.turn():
            for entry, recipe in self.recipes.items():
                held, marked = (table.held(entry), table.rows(entry)) if table else (None, [])
                rows = [{key: row[key] for key in row if key not in ("file", "made")} for row in marked]
                is_earlier = held and held.author == "earlier" and text_digest(held.texts) not in self.ours(entry)
                if is_earlier and still_holds(entry, marked[0]):
                    self.captions[entry] = Captions(rows)
                    self.earlier.add(entry)
                elif captions := self.record.captions(entry, recipe):
                    self.captions[entry] = captions
                elif held and held.author == "captioner":
                    made = marked[0]["made"]
                    if (made["photo"], made["recipe"]) == (entry.content, recipe):
                        self.add(entry, Captions(rows))

    def add(self, entry: Entry, captions: Captions) -> None:
        """Inside the record's turn."""
        self.record.put_captions(entry, self.recipes[entry], captions)
        self.captions[entry] = Captions(*json.loads(json.dumps(captions)))  # just as a later run will read it

    def rows(self, entry: Entry, holds: Sequence[str] = ()) -> Rows:
        """For an entry that is done.

        Args:
            holds: Digests of what an output holds. Of rival corrections, each output keeps its own.
        """
        made = self.captions[entry].rows
        if not (current := current_of(self.record.corrections(entry.id))):
            return made
        chosen = next((one for one in current if text_digest(one.texts) in holds), current[-1])
        checked = {"confidence": CHECK.disputed if self.doubt_of(entry) else 1.0, "by": PERSON}
        return [{"caption": text, "objects": self._named_in(text, made)} | checked for text in chosen.texts]

    def doubt_of(self, entry: Entry) -> str | None:
        """Why a person's text is worth another look."""
        current = current_of(self.record.corrections(entry.id))
        if len(current) > 1:
            rivals = (f"“{' '.join(one.texts)}” in {os.path.basename(one.output)}" for one in current)
            return f"It was corrected in different ways: {'; '.join(rivals)}. Edit it once more to settle that."
        pixels = {self.captions[entry].pixels, *(one.pixels for one in current if one.content != entry.content)}
        return "The photo has changed since its caption was corrected." if len(pixels - {None}) > 1 else None

    def ours(self, entry: Entry) -> list[str]:
        """Digests of all that the captioner has written for a photo."""
        made = [*self.record.all_rows(entry), *([self.captions[entry].rows] if entry in self.captions else [])]
        return [text_digest(texts_of(rows)) for rows in made]

    def _named_in(self, text: str, rows: Rows) -> list[dict[str, object]]:
        """A person's word is sure. A name with capitals counts only as it is spelled: a biscuit is not "Biscuit"."""
        names = [found["name"] for row in rows for found in row["objects"]]
        names += [name for row in rows for doubt in row.get("unsure", ()) for name in doubt["names"]]
        named = dict.fromkeys([*self._mentions.named_in(text), *Mentions(names).named_in(text)])
        return [
            {"name": name, "score": 1.0} for name in named if name.islower() or ObjectName(name).is_spelled_in(text)
        ]

    @cached_property
    def _mentions(self) -> Mentions:
        return Mentions(self._names)
