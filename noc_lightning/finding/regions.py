"""The region of a photo that shows an object, with no detector and no class for it.

An object is what its examples have in common. A patch counts towards it if it draws the encoder's attention, and if
every other example has such a patch too. Linear discriminant analysis then gives the object a *filter*,

    filter = (C + s I)^-1 (mean of the object's patches - mean of all patches),

where C is the covariance of all its examples' patches. In any photo, its region lies around the filter's peak.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn.functional import avg_pool2d, normalize

from noc_lightning.finding.settings import REGIONS
from noc_lightning.networks.patches import Patches

_MOST_COMPARED = 4  # other examples for each, so that the work grows only with their number
_LIGHTNESS_WEIGHT = torch.tensor([0.25, 1, 1]) / 100  # light changes L far more than it does a and b


class Region(NamedTuple):
    """Some patches that lie together.

    Attributes:
        box: Around them, as fractions of the photo.
        vectors: (patches, width).
        colours: (patches, 3), in CIELAB.
    """

    box: np.ndarray
    vectors: Tensor
    colours: Tensor


def learn_filter(examples: Sequence[Patches]) -> Tensor:
    """(width,), of length 1."""
    everything = torch.cat([example.vectors.flatten(0, 1) for example in examples])
    covariance = torch.cov(everything.T) + REGIONS.filter_shrinkage * torch.eye(everything.shape[1])
    background = 0.99 * everything.mean(dim=0)  # so that something is left of a picture that is all alike

    def fitted(weights: Sequence[Tensor]) -> Tensor:
        pairs = zip(weights, examples, strict=True)
        means = [weight.flatten() @ example.vectors.flatten(0, 1) / weight.sum() for weight, example in pairs]
        return normalize(torch.linalg.solve(covariance, torch.stack(means).mean(dim=0) - background), dim=0)

    found = fitted(_commonness(examples))
    for _ in range(2):  # the first weights may cover only the object's most striking part
        found = fitted([_masks(example.vectors @ found)[0].float() for example in examples])
    return found


def regions_of(
    photo: Patches, object_filter: Tensor, most: int = 1, height: float = REGIONS.region_height
) -> list[Region]:
    """The best first. There is always one, and there are more where the photo has several things of the kind.

    Args:
        height: Of its edge, from the background's response (0) to the peak's (1).
    """
    regions = []
    for mask in _masks(photo.vectors @ object_filter, most, height):
        places, size = mask.nonzero().flip(1).numpy(), np.array(mask.shape[::-1])
        box = np.concatenate([places.min(axis=0) / size, (places.max(axis=0) + 1) / size]).astype(np.float32)
        regions.append(Region(box, photo.vectors[mask], photo.colours[mask]))
    return regions


class Match(NamedTuple):
    """How far a region agrees with an object's examples. A pair of patches scores its cosine less its colour distance.

    Attributes:
        recall: The mean best score of an example's patches, for the example that fits best.
        precision: That of the region's patches, among all examples. It is low if the region takes in a neighbour.
        colour_gap: A high quantile of the distance in colour from each of the region's patches to its nearest ones,
            since two flavours may differ in only a corner of the label.
    """

    recall: float
    precision: float
    colour_gap: float

    @classmethod
    def of(cls, region: Region, examples: Sequence[Region]) -> "Match":
        cosines = region.vectors @ torch.cat([example.vectors for example in examples]).T
        colours = torch.cat([example.colours for example in examples])
        distances = torch.cdist(region.colours * _LIGHTNESS_WEIGHT, colours * _LIGHTNESS_WEIGHT)
        scores = cosines - distances
        by_example = scores.amax(dim=0).split([len(example.vectors) for example in examples])
        nearest = cosines.topk(min(REGIONS.nearest_patches, len(colours)), dim=1).indices
        colour_gap = distances.gather(1, nearest).amin(dim=1).quantile(REGIONS.colour_quantile)
        return cls(max(float(own.mean()) for own in by_example), float(scores.amax(dim=1).mean()), float(colour_gap))


def _commonness(examples: Sequence[Patches]) -> list[Tensor]:
    """For each example (rows, columns): salience x the geometric mean, over the others, of cosine^p x salience."""
    saliences, weights = list(map(_salience, examples)), []
    for number, example in enumerate(examples):
        others = [(number + step) % len(examples) for step in range(1, min(len(examples), _MOST_COMPARED + 1))]
        weight = saliences[number]
        for other in others:
            cosines, nearest = (example.vectors @ examples[other].vectors.flatten(0, 1).T).max(dim=2)
            support = cosines.clamp(min=1e-3) ** REGIONS.match_power * saliences[other].flatten()[nearest]
            weight = weight * support ** (1 / len(others))
        weight = _smoothed(weight)
        weights.append(weight * (weight >= REGIONS.least_commonness * weight.max()))
    return weights


def _salience(photo: Patches) -> Tensor:
    """From 0 to 1: the encoder's attention, lower towards the edges."""
    attention = _smoothed(photo.attention) + 1e-9
    down, across = (torch.linspace(-1, 1, length) ** 2 for length in attention.shape)
    return (attention / attention.quantile(0.97)).clamp(max=1) * (-down[:, None] - across).exp()


def _masks(response: Tensor, most: int = 1, height: float = REGIONS.region_height) -> list[Tensor]:
    """The connected parts that stand out from the background, by the height of their peaks."""
    smooth, background = _smoothed(response), response.quantile(0.25)
    rise = (smooth.max() - background).clamp(min=0)
    labels, count = ndimage.label(response >= (background + height * rise).clamp(max=response.max()))
    peaks = ndimage.maximum(smooth.numpy(), labels, np.arange(1, count + 1))
    first, *others = np.argsort(-peaks, kind="stable")[:most]
    kept = [first, *(part for part in others if peaks[part] >= background + REGIONS.second_peak * rise)]
    return [torch.from_numpy(labels == part + 1) for part in kept]


def _smoothed(grid: Tensor) -> Tensor:
    return avg_pool2d(grid[None], 3, stride=1, padding=1, count_include_pad=False)[0]
