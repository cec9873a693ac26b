"""Writing the demo's photos, annotations and word vectors."""

import random
from pathlib import Path
from typing import Any

import numpy as np

from noc_lightning.data.demo.drawing import SIZE, draw_scene
from noc_lightning.data.demo.world import HELD_OUT, KINDS, THINGS, UNSEEN_WORDS, Thing
from noc_lightning.files.atomic import write_json, write_text
from noc_lightning.text import grammar

VECTOR_WIDTH = 48
_SHARES = {"train": 0.6, "val": 0.1, "uncaptioned": 0.15, "test": 0.15}
_OTHER_WORDS = "a an the one two there is are with and object"


def generate(root: Path, photos: int = 600, seed: int = 0) -> None:
    """Fill `root` as a COCO folder with its own splits, with `detections.json` and `vectors.txt`.

    Like real data, the training part has a few photos of held-out objects, which the DataModule must drop.
    """
    chance, photo_id, detections = random.Random(seed), 0, []
    (root / "images").mkdir(parents=True, exist_ok=True)
    categories = [{"id": number, "name": thing.name} for number, thing in enumerate(THINGS, 1)]
    known = [thing for thing in THINGS if thing.name not in HELD_OUT]
    for split, share in _SHARES.items():
        content: dict[str, list[dict[str, Any]]] = {"images": [], "captions": [], "instances": []}
        for place in range(round(share * photos)):
            is_known = split == "train" and place >= len(THINGS)
            thing = known[place % len(known)] if is_known else THINGS[(5 * place + 3) % len(THINGS)]
            photo_id += 1
            picture, boxes = draw_scene(thing, chance.choice([1, 1, 2]), chance)
            picture.save(root / "images" / f"{photo_id:06d}.png")
            content["images"].append(
                {"id": photo_id, "file_name": f"{photo_id:06d}.png", "width": SIZE[0], "height": SIZE[1]}
            )
            content["captions"] += [
                {"image_id": photo_id, "caption": describe(thing, len(boxes), chance)} for _ in range(5)
            ]
            content["instances"] += [
                {"image_id": photo_id, "category_id": THINGS.index(thing) + 1, "bbox": box} for box in boxes
            ]
        for kind in ("instances",) if split == "uncaptioned" else ("instances", "captions"):
            annotations = [{"id": number, **row} for number, row in enumerate(content[kind], 1)]
            whole = {"images": content["images"], "annotations": annotations, "categories": categories}
            write_json(root / "annotations" / f"{kind}_{split}.json", whole, indent=None)
        detections += [{**row, "score": round(chance.uniform(0.92, 1), 3)} for row in content["instances"]]
    write_json(root / "detections.json", detections, indent=None)
    rows = (" ".join([word, *(f"{value:.4f}" for value in vector)]) for word, vector in word_vectors(seed).items())
    write_text(root / "vectors.txt", "\n".join(rows) + "\n")


def describe(thing: Thing, count: int, chance: random.Random) -> str:
    kind = KINDS[thing.kind]
    noun = thing.synonym if thing.synonym and chance.random() < 0.1 else thing.name
    subject, verb = (f"{grammar.article(noun)} {noun}", "is") if count == 1 else (f"two {grammar.plural(noun)}", "are")
    doing, where = chance.choice(kind.doing), chance.choice(kind.where)
    forms = [
        f"{subject} {doing} {where}",
        f"{subject} {doing} {where}",
        f"{subject} {verb} {doing} {where}",
        f"there {verb} {subject} {where}",
    ]
    return f"{chance.choice(forms).capitalize()}."


def word_vectors(seed: int = 0) -> dict[str, np.ndarray]:
    """As in GloVe, things of a kind are near each other, and synonyms and plurals nearer still."""
    generator = np.random.default_rng(seed)
    phrases = [_OTHER_WORDS]
    for kind in KINDS.values():
        phrases += [*kind.doing, *kind.where]
    words = list(dict.fromkeys(" ".join(phrases).split()))
    axes = iter(np.linalg.qr(generator.normal(size=(VECTOR_WIDTH, VECTOR_WIDTH)))[0])
    centres, vectors = {kind: next(axes) for kind in KINDS}, {word: next(axes) for word in words}
    nouns: list[tuple[str, str | None, str]] = [(thing.name, thing.synonym, thing.kind) for thing in THINGS]
    nouns += [(word, None, kind) for word, kind in UNSEEN_WORDS.items()]
    for name, synonym, group in nouns:
        meaning = centres[group] + 0.8 * generator.normal(size=VECTOR_WIDTH) / VECTOR_WIDTH**0.5
        for word in filter(None, (name, synonym)):
            vectors[word] = meaning + 0.03 * generator.normal(size=VECTOR_WIDTH)
            vectors[grammar.plural(word)] = vectors[word] + 0.4 * vectors["two"]
    return vectors
