"""Finding objects by name, with no fixed list of classes."""

import hashlib
import json
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from noc_lightning.core.errors import InputError
from noc_lightning.core.frozen import Frozen, fetching, load_processor
from noc_lightning.core.messages import say
from noc_lightning.core.runtime import cache_folder
from noc_lightning.files.atomic import replacing
from noc_lightning.text.catalog import COCO_CLASSES, built_in_list, is_too_broad, open_images_classes
from noc_lightning.vision.detections import WHOLE_PHOTO, Detections, crop_box
from noc_lightning.vision.detectors import Detector
from noc_lightning.vision.image_text import ImageTextModel, TransformersClip

DEFAULT_FINDER = "google/siglip-base-patch16-224"
_PROMPT = "a photo of a {}."
_CACHED_FROM = 100  # texts; fewer are quick to encode again


@cache
def _everyday_classes() -> tuple[str, ...]:
    """What a view may really show. A broad class would take the votes of the specific ones under it."""
    classes = [name for name in (*open_images_classes().values(), *COCO_CLASSES.values()) if not is_too_broad(name)]
    return tuple(dict.fromkeys([*classes, "person", "man", "woman", "boy", "girl", "building", "tree", "plant"]))


class Finder(Frozen):
    def find(
        self, photos: Sequence[Image.Image], proposals: Sequence[Detections], queries: Sequence[str]
    ) -> list[Detections]:
        """For each photo the queries that it shows, best first. `proposals` are boxes that are worth a look."""
        raise NotImplementedError


class ScoringFinder(Finder):
    """Scores the photo and its largest boxes with a CLIP-family model.

    Each view votes by a softmax over the queries *and* several hundred everyday classes. So an absent object must beat
    what the view really shows, and the threshold means the same for two queries as for a thousand.

    Args:
        threshold: The least probability of a found object.
        boxes: How many boxes are looked at.
        min_area: The least share of the photo that such a box covers.
    """

    def __init__(self, model: ImageTextModel, threshold: float = 0.4, boxes: int = 2, min_area: float = 0.1) -> None:
        self.model, self.threshold, self.boxes, self.min_area = model, threshold, boxes, min_area
        self._known: dict[tuple[str, ...], Tensor] = {}

    def to(self, device: torch.device | str) -> Self:
        self.model.to(device)
        return self

    def fetch(self) -> None:
        self.model.fetch()

    def find(
        self, photos: Sequence[Image.Image], proposals: Sequence[Detections], queries: Sequence[str]
    ) -> list[Detections]:
        asked = {query.lower() for query in queries}
        rivals = _everyday_classes()
        free = [row for row, name in enumerate(rivals) if name not in asked]
        texts = torch.cat([self._text_vectors(tuple(queries), rivals), self._text_vectors(rivals)[free]])
        views = [self._views(found) for found in proposals]
        crops = []
        for photo, boxes in zip(photos, views, strict=True):
            crops += [photo.crop(crop_box(box, photo.size)) for box in boxes]
        votes = (self.model.scale * self.model.embed_images(crops).cpu() @ texts.T).softmax(dim=1)[:, : len(queries)]
        results = []
        for boxes, photo_votes in zip(views, votes.split([len(boxes) for boxes in views]), strict=True):
            scores, view = photo_votes.max(dim=0)
            results.append(Detections(queries, scores.numpy(), boxes[view.numpy()]).best(None, self.threshold))
        return results

    def _views(self, proposals: Detections) -> np.ndarray:
        boxes = proposals.best(None, 0.5, self.min_area)
        smaller = [box for box, area in zip(boxes.boxes, boxes.areas, strict=True) if area < 0.8]
        return np.array([WHOLE_PHOTO, *smaller[: self.boxes]], np.float32)

    def _text_vectors(self, names: tuple[str, ...], reusing: tuple[str, ...] = ()) -> Tensor:
        if names not in self._known:
            vectors = dict(zip(reusing, self._text_vectors(reusing), strict=True)) if reusing else {}
            if new := [name for name in names if name not in vectors]:
                vectors |= dict(zip(new, self._encode(new), strict=True))
            self._known = {key: self._known[key] for key in self._known.keys() & {reusing}}
            self._known[names] = torch.stack([vectors[name] for name in names])
        return self._known[names]

    def _encode(self, names: list[str]) -> Tensor:
        prompts = [name if name.lower().startswith(("a ", "an ", "the ")) else _PROMPT.format(name) for name in names]
        if len(prompts) < _CACHED_FROM:
            return self.model.embed_texts(prompts).cpu()
        key = hashlib.sha256(json.dumps([self.model.fingerprint(), prompts]).encode()).hexdigest()[:32]
        path = cache_folder() / "names" / f"{key}.npy"
        if not path.exists():
            say(f"Encoding {len(prompts):,} object names, once.")
            with replacing(path) as draft, draft.open("wb") as file:
                np.save(file, self.model.embed_texts(prompts).cpu().numpy())
        return torch.from_numpy(np.load(path))


class OwlFinder(Finder):
    """OWLv2 or OWL-ViT, zero-shot detectors that draw their own boxes.

    Args:
        name: Its name on the hub, or a folder.
        threshold: The least score of a found object.
    """

    def __init__(self, name: str, threshold: float = 0.3) -> None:
        self.name, self.threshold = name, threshold
        self._last: tuple[tuple[str, ...], Tensor] | None = None

    def load(self) -> nn.Module:
        from transformers import AutoModelForZeroShotObjectDetection

        with fetching(self.name):
            return AutoModelForZeroShotObjectDetection.from_pretrained(
                self.name, trust_remote_code=False, dtype=torch.float32
            )

    @cached_property
    def processor(self) -> Any:
        return load_processor(self.name)

    def fetch(self) -> None:
        self.network, self.processor  # noqa: B018

    @torch.no_grad()
    def find(
        self, photos: Sequence[Image.Image], proposals: Sequence[Detections], queries: Sequence[str]
    ) -> list[Detections]:
        from torchvision.ops import batched_nms, box_convert

        results = []
        for photo in photos:
            pixels = self.processor.image_processor(images=[photo], return_tensors="pt")["pixel_values"].to(self.device)
            grid = self.network.image_embedder(pixel_values=pixels)[0]
            patches = grid.flatten(1, 2)
            scores, labels = (
                self.network.class_predictor(patches, self._queries(queries)[None])[0][0].float().sigmoid().max(dim=1)
            )
            boxes = box_convert(self.network.box_predictor(patches, grid)[0].float(), "cxcywh", "xyxy")
            if self.network.config.model_type == "owlv2":  # it pads the photo to a square, at the right and bottom
                boxes = boxes * max(photo.size) / boxes.new_tensor(photo.size * 2)
            sure = (scores >= self.threshold).nonzero()[:, 0]
            kept = sure[batched_nms(boxes[sure], scores[sure], labels[sure], 0.5)]
            names = [queries[label] for label in labels[kept].tolist()]
            results.append(Detections(names, scores[kept].cpu().numpy(), boxes[kept].cpu().numpy()).clipped())
        return results

    def _queries(self, queries: Sequence[str]) -> Tensor:
        """The model's own forward pass would encode the names again for every photo."""
        if self._last is None or self._last[0] != tuple(queries):
            slots = self.network.config.text_config.max_position_embeddings
            prompts = [_PROMPT.format(query) for query in queries]
            tokens = self.processor.tokenizer(
                prompts, padding="max_length", truncation=True, max_length=slots, return_tensors="pt"
            )
            tower = getattr(self.network, self.network.config.model_type)
            self._last = tuple(queries), tower.get_text_features(**tokens.to(self.device)).pooler_output
        return self._last[1].to(self.device)


def finder_named(name: str, threshold: float | None = None) -> Finder:
    """The kind of finder that fits the model."""
    from transformers import AutoConfig

    with fetching(name):
        kind = AutoConfig.from_pretrained(name, trust_remote_code=False).model_type
    settings: dict[str, Any] = {} if threshold is None else {"threshold": threshold}
    return (
        OwlFinder(name, **settings)
        if kind in ("owlv2", "owlvit")
        else ScoringFinder(TransformersClip(name), **settings)
    )


class OpenVocabularyDetector(Detector):
    """A detector for any list of classes, such as the 600 that the nocaps recipes need tags for.

    Args:
        name: OWLv2, or a CLIP-family model.
        classes: `open-images`, `imagenet`, `coco`, or your own names.
        threshold: The least score of a found object; by default the finder's own.
        proposals: A detector whose boxes are kept, and that a CLIP-family model also looks at.
    """

    def __init__(
        self,
        name: str = "google/owlv2-base-patch16-ensemble",
        classes: str | list[str] = "open-images",
        threshold: float | None = None,
        proposals: Detector | None = None,
    ) -> None:
        self.name, self.threshold, self.proposals = name, threshold, proposals
        self._queries = built_in_list(classes) if isinstance(classes, str) else classes
        if not self._queries:
            raise InputError(f"classes must be open-images, imagenet, coco or a list of names, not {classes!r}.")

    @property
    def class_names(self) -> list[str]:
        return list(dict.fromkeys([*(self._queries or ()), *(self.proposals.class_names if self.proposals else ())]))

    @cached_property
    def _finder(self) -> Finder:
        return finder_named(self.name, self.threshold)

    def fetch(self) -> None:
        self._finder.fetch()
        if self.proposals:
            self.proposals.fetch()

    def detect(self, photos: list[Image.Image]) -> list[Detections]:
        boxes = self.proposals.to(self.device).detect(photos) if self.proposals else [Detections() for _ in photos]
        queries = [
            name for name in self._queries or () if isinstance(self._finder, OwlFinder) or not is_too_broad(name)
        ]
        found = self._finder.to(self.device).find(photos, [proposed.clipped() for proposed in boxes], queries)
        return [named + proposed for named, proposed in zip(found, boxes, strict=True)]
