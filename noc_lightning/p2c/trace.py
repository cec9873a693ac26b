"""How P2C came to a caption."""

from dataclasses import dataclass
from typing import ClassVar

from noc_lightning.core.trace import TraceItem


@dataclass
class P2CTrace:
    """What the captioner was given for one photo.

    Attributes:
        tags: The names that the captioner was shown.
        constraints: The objects that beam search was to name.
        before: The caption without constraints; None unless the module `explains`, since it takes a second search.
    """

    before_title: ClassVar[str] = "unconstrained"
    tags: list[str]
    constraints: list[str]
    before: str | None

    def explain(self) -> dict[str, list[TraceItem]]:
        return {
            "Tags": [TraceItem(tag) for tag in dict.fromkeys(self.tags)],
            "Constraints": [TraceItem(name, marked=True) for name in self.constraints],
            "Without constraints": [TraceItem(self.before)] if self.before and self.constraints else [],
        }
