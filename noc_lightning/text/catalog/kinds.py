"""Kinds of things, and which common nouns can be said of the same thing."""

from enum import IntEnum
from functools import cache

from noc_lightning.text.catalog import COCO_CLASSES, everyday_classes, is_living, names_of_class, open_images_ancestors
from noc_lightning.text.catalog.everyday_words import everyday_words


def _listed(text: str) -> frozenset[str]:
    return frozenset(" ".join(words.split()) for words in text.split(","))


LIKENESSES = _listed("doll, figure, figurine, model, ornament, plush, plushie, sculpture, statue, statuette, toy")
"""In "a statue of a dog", these are the thing, and there is no dog."""
TOYS = LIKENESSES | _listed(
    """action figure, bronze sculpture, bust, cartoon, character, mascot, puppet, robot, soft toy, stuffed animal,
    teddy, teddy bear"""
)
PACKAGES = _listed("bag, bottle, box, can, carton, container, jar, jug, pack, package, packet, tin, tub, tube")
PACKAGED = _listed(
    """beer, can, carton, cereal, cosmetics, cream, drink, juice, milk, packet, perfume, shampoo, snack, soda, tin can,
    toothpaste, tub, tube, wine, yoghurt, yogurt"""
)
"""Goods that come in ranges, whose members differ only in their labels."""
OWNED = _listed(
    """action figure, can, carton, cartoon, figurine, jar, ornament, packet, robot, sneaker, statue, stuffed animal,
    toy, tub, tube"""
)
"""What people teach, beyond the everyday classes."""

_VAGUE = _listed("device, item, machine, object, product, something, thing, tool")
_ANIMALS = _listed("animal, creature, critter, pet")
_SYNONYMS = [
    _listed("dog, doggie, doggo, doggy, hound, mutt, pooch, pup, pupper, puppy"),
    _listed("cat, kitten, kitty, moggy, tabby, tomcat"),
    _listed("rabbit, bunny"),
    _listed("horse, foal, mare, pony, stallion"),
    _listed("backpack, knapsack, rucksack"),
    _listed("bicycle, bike"),
    _listed("cup, mug"),
    _listed("pillow, cushion"),
    _listed("sneaker, trainer"),
    _listed("stuffed animal, plush, plushie, soft toy"),
    _listed("sunglasses, shades"),
    _listed("yoghurt, yogurt"),
    *(frozenset(names_of_class(name)) for name in COCO_CLASSES.values()),
]
_BREEDS = {
    "dog": _listed(
        """akita, basset, bernard, boxer, chow, cockapoo, dalmatian, dane, doberman, doodle, german shepherd,
        goldendoodle, greyhound, lab, labradoodle, malamute, maltese, mastiff, newfoundland, pinscher, pitbull,
        pomeranian, rottweiler, samoyed, schnauzer, setter, sheepdog, shepherd, shiba, shiba inu, shih tzu, whippet,
        yorkie"""
    ),
    "cat": _listed("abyssinian, bengal, birman, calico, maine coon, persian, ragdoll, siamese, sphynx"),
}
_FAMILIES = [
    TOYS,
    PACKAGES | PACKAGED,
    _listed("backpack, bag, handbag, luggage, purse, suitcase"),
    _listed("boot, sandal, shoe, sneaker"),
    _listed("glasses, goggles, sunglasses"),
    _listed("kettle, pot, teapot"),
    frozenset(everyday_words("person")),
]
# Their last word is another thing. So is that of an everyday class such as "sea lion".
_COMPOUNDS = _listed("corn dog, prairie dog, rocking horse, sea horse")
_IMITATING = _listed("cartoon, ceramic, inflatable, origami, plastic, plush, robot, rubber, stuffed, toy, wooden")

KIND_WORDS = frozenset(
    word
    for words in (TOYS, *_SYNONYMS, *_BREEDS.values(), everyday_words("dog"))
    for word in words
    if " " not in word and word not in ("model", "plush", "remote", "ski")
)
"""Nouns that a tagger may not know."""


class Relation(IntEnum):
    """Of a noun to a kind, the closest first. The examples are for "dog" and "sneaker"."""

    SAME = 0  # puppy
    NARROWER = 1  # corgi
    BROADER = 2  # animal
    AKIN = 3  # boot


def relation(words: list[str], kind: str) -> Relation | None:
    """Of a noun phrase, in lower case and in the singular. Its last two words count as one noun where they are one."""
    noun, compound = words[-1], " ".join(words[-2:])
    if " ".join(words).endswith(f" {kind}") and " " in kind:
        return Relation.SAME
    if compound != noun and (found := _relation(compound, kind)) is not None:
        return found
    if is_alive(kind) and (_is_another_thing(compound) or not _IMITATING.isdisjoint(words[:-1])):
        return None
    return _relation(noun, kind)


@cache
def _relation(noun: str, kind: str) -> Relation | None:
    if noun == kind or any({noun, kind} <= words for words in _SYNONYMS):
        return Relation.SAME
    if kind in _above(noun):
        return Relation.NARROWER
    is_animal = "animal" in _above(kind)
    if noun in _above(kind) or (is_animal and noun in _ANIMALS):
        return Relation.BROADER
    is_vague = noun in _VAGUE and not is_alive(kind)
    in_one_family = any(noun in words and not words.isdisjoint([kind, *_above(kind)]) for words in _FAMILIES)
    return Relation.AKIN if is_vague or in_one_family or not _parents(noun).isdisjoint(_parents(kind)) else None


@cache
def _above(noun: str) -> frozenset[str]:
    """The more general nouns, with their synonyms: for "water spaniel", "spaniel", "dog", "puppy" and "animal"."""
    first_word, last_word = noun.split()[0], noun.split()[-1]
    above = set() if last_word == noun or _is_another_thing(noun) else {last_word}
    if above and first_word in _IMITATING and (is_living(last_word) or first_word == "toy"):
        return frozenset(["toy"])
    for name in {noun, *above}:
        above |= {kind for kind in COCO_CLASSES.values() if name in (*everyday_words(kind), *_BREEDS.get(kind, ()))}
    for name in {noun, *above}:
        above.update(open_images_ancestors().get(name, ()))
    return frozenset(above.union(*(words for words in _SYNONYMS if words & above)))


def _parents(noun: str) -> set[str]:
    """The nearest in Open Images' hierarchy."""
    ancestors = open_images_ancestors()
    above = _above(noun).intersection(ancestors)
    return set(above).difference(*(ancestors[name] for name in above))


def is_packaged(kind: str) -> bool:
    return not PACKAGED.isdisjoint([kind.lower(), *_above(kind.lower())])


def is_alive(kind: str) -> bool:
    return any(map(is_living, [kind.lower(), *_above(kind.lower())]))


def _is_another_thing(compound: str) -> bool:
    """Than its last word says: "hot dog", "teddy bear"."""
    last_word = compound.split()[-1]
    is_class = compound != last_word and compound in everyday_classes() and is_living(last_word)
    return compound in _COMPOUNDS or (is_class and last_word not in open_images_ancestors().get(compound, ()))
