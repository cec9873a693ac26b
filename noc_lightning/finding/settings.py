"""The tuned numbers of finding.

They were chosen on val photos with the default finder and detector, by `experiments/benchmarks/names.py --split val`:
those for examples with `--only things --only products`, and the others with `nocaps`, `coco`, `breeds` and `imagenet`.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class FindingSettings:
    """Areas are shares of the photo."""

    # The detector's boxes.
    detector_side: int = 480
    most_boxes: int = 20
    least_box_score: float = 0.3
    nearly_whole_area: float = 0.8  # such a box shows nothing that the whole photo does not
    same_view_iou: float = 0.7

    # Finding by name. A score is a probability.
    name_threshold: float = 0.4
    owl_threshold: float = 0.3
    boxes_for_names: int = 2
    least_score_for_names: float = 0.5
    least_area_for_names: float = 0.1
    long_list: int = 100  # names; whoever gives more does not want each one mentioned
    fine_grained_share: float = 0.5  # of the threshold: among many near names, the right one gets fewer votes

    # Finding by example. A score is a cosine.
    example_threshold: float = 0.8
    living_example_threshold: float = 0.895  # any two dogs are far more alike than any two backpacks
    lower_for_one_example: float = 0.02  # a single example is noisier than a mean
    boxes_for_examples: int = 4
    least_area_for_examples: float = 0.01
    least_subject_area_in_example: float = 0.05
    off_centre_cost: float = 1.4  # at this rate, nothing is left of a box's prominence in a corner
    shrinkage: float = 3.0  # of the whitening, in mean eigenvalues
    tie: float = 0.01  # in whitened cosine
    same_examples: float = 0.995

    # Finding by the detector's own classes.
    sure_detection: float = 0.9
    least_detected_area: float = 0.01

    # Choosing one finding for each thing in a photo.
    same_box_iou: float = 0.5
    inside: float = 0.8  # of the smaller box
    rival_similarity: float = 0.25
    unsure_share: float = 0.5  # of a name's threshold
    unsure_distance: float = 1.5  # times as far from a perfect match as an example's threshold is
    least_located_area: float = 0.1
    least_subject_area: float = 0.4
    most_taught: int = 4
    most_named: int = 4
    most_named_beside_detections: int = 2  # CRN's and P2C's captions have little room


FINDING = FindingSettings()
