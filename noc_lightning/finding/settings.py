"""The tuned numbers of finding.

They were chosen on val photos with the default finder and detector, by `experiments/benchmarks/names.py --split val`:
those for examples with `keepsakes`, `things` and `products`, and the others with `nocaps`, `coco`, `breeds` and
`imagenet`.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class FindingSettings:
    """Areas are shares of the photo."""

    # The detector's boxes.
    detector_side: int = 320  # at 480 it takes twice as long, and the scores on val are no higher
    most_boxes: int = 20
    least_box_score: float = 0.3
    nearly_whole_area: float = 0.8  # such a box shows nothing that the whole photo does not

    # Finding by name. A score is a probability.
    name_threshold: float = 0.4
    sibling_factor: float = 1.25  # on it: among several of its kind, such as breeds, a name needs a majority
    owl_threshold: float = 0.3
    least_vote_for_boxes: float = 1e-5  # of the whole photo; on val, 2% of the finds in a box had less
    boxes_for_names: int = 2
    least_score_for_names: float = 0.5
    least_area_for_names: float = 0.1
    long_list: int = 100  # names; whoever gives more does not want each one mentioned
    fine_grained_share: float = 0.5  # of the threshold: among many near names, the right one gets fewer votes

    # Finding by the detector's own classes.
    sure_detection: float = 0.9
    least_detected_area: float = 0.01

    # Choosing one finding for each thing in a photo.
    same_box_iou: float = 0.5
    inside: float = 0.8  # of the smaller box
    rival_similarity: float = 0.25
    contest_share: float = 0.8  # of a name's score, from which another view's name ties with it
    unsure_share: float = 0.5  # of a name's threshold
    least_located_area: float = 0.1
    most_located_area: float = 0.7  # of a box beside which there is a rest of the photo
    least_subject_area: float = 0.4
    most_named: int = 4
    most_named_beside_detections: int = 2  # CRN's and P2C's captions have little room


@dataclass(frozen=True)
class RegionSettings:
    """Where a taught object is. `regions.py` has the formulas."""

    match_power: float = 5.0
    least_commonness: float = 0.15  # of the most common patch's
    filter_shrinkage: float = 0.3
    region_height: float = 0.33  # from the background up to the filter's peak
    tighter_height: float = 0.55  # for an object that touches another thing
    second_peak: float = 0.8  # likewise
    crop_margin: float = 0.12  # of the box, on each side
    most_kept_patches: int = 256
    nearest_patches: int = 5
    colour_quantile: float = 0.85


@dataclass(frozen=True)
class ExampleSettings:
    """Which taught object a region shows. `by_example.py` has the formulas."""

    # Which regions of a photo are looked at.
    most_tried: int = 12  # objects
    least_match: float = 0.35
    same_region_iou: float = 0.45
    most_regions: int = 4

    # Which object it is: the weights of the match and the colour gap, beside the whitened cosine.
    whitening_shrinkage: float = 3.0  # in mean eigenvalues
    rank_weights: tuple[float, float] = (1.0, 1.5)
    tie: float = 0.05
    same_examples: float = 0.995

    # Whether it is that one at all: their weights beside the plain cosine, and their usual values.
    score_weights: tuple[float, float] = (0.2, 0.4)
    usual_match: tuple[float, float] = (0.7, 0.14)
    threshold: float = 0.74
    living_threshold: float = 0.86  # any two dogs are far more alike than any two toys
    packaged_threshold: float = 0.89
    usual_agreement: float = 0.88  # the score of an example, by the object's other ones
    agreement_weight: float = 0.5
    most_shift: float = 0.04  # of a threshold, by that agreement
    lower_for_one_example: float = 0.02  # a single example is noisier than a mean
    unsure_margin: float = 0.06  # below the threshold


FINDING, REGIONS, EXAMPLES = FindingSettings(), RegionSettings(), ExampleSettings()
