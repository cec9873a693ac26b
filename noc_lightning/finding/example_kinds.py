"""What kind of thing an object is, from the look of its examples and from its name."""

from dataclasses import replace

from torch import Tensor

from noc_lightning.finding.name_vectors import NameVectors
from noc_lightning.names.object_name import ObjectName
from noc_lightning.text.catalog import everyday_classes, is_living, open_images_ancestors
from noc_lightning.text.catalog.kinds import OWNED, Relation, is_packaged, relation
from noc_lightning.text.tagging import known_tag

_LIKELY_KINDS = 10


def with_kind(item: ObjectName, mean_example: Tensor, vectors: NameVectors) -> tuple[ObjectName, bool, bool]:
    """The object with `stands_for` and `individual` filled in; whether it is alive; and whether it is packaged."""
    likely = vectors.nearest(mean_example, [*everyday_classes(), *sorted(OWNED)], _LIKELY_KINDS)
    seen = likely[0]
    if is_living(seen) and (imitation := vectors.nearest(mean_example, [seen, f"toy {seen}"], 1)[0]) != seen:
        seen = imitation
    kind = item.stands_for or _kind_in_name(item.name, likely) or seen

    # Open Images' hierarchy says whether a kind lives. For a word that it lacks, the examples' looks decide.
    is_alive = is_living(kind.lower() if kind.lower() in open_images_ancestors() else seen)
    in_package = is_packaged(kind) or is_packaged(seen)
    individual = item.individual
    if individual is None:
        words = item.name.split()
        has_character = is_alive or relation(["toy"], kind.lower()) is not None
        is_one_word = len(words) == 1 and item.name.istitle() and item.name.isalpha() and not in_package
        says_kind = len(words) > 1 and words[-1].lower() == kind.lower().split()[-1]
        individual = item.name[0].isupper() and (has_character or is_one_word) and not says_kind
    return replace(item, stands_for=kind, individual=individual), is_alive, in_package


def _kind_in_name(name: str, likely: list[str]) -> str | None:
    """Its last word, as in "Umber teapot". With a capital, that must fit the photos: "Sergeant Pepper" is a dog."""
    *others, last = name.split()
    if not (others and last.isalpha()):
        return None
    is_seen = any(relation([last.lower()], kind) == Relation.SAME for kind in likely)
    return last.lower() if is_seen or (last.islower() and known_tag(last) in ("NN", "NNS")) else None
