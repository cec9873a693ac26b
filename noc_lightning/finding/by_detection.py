"""Finding objects among boxes that someone else has named: a detector, or the user."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from noc_lightning.core import MAX_CONSTRAINTS
from noc_lightning.finding.finder import finding_in_box
from noc_lightning.finding.findings import Finding
from noc_lightning.finding.settings import FINDING
from noc_lightning.finding.views import Views
from noc_lightning.names.object_name import ObjectName, name_key
from noc_lightning.photos.detections import Detections
from noc_lightning.text.catalog import is_general, names_of_class


def sure_detections(photos: Sequence[Views], objects: Mapping[str, ObjectName]) -> list[list[Finding]]:
    """The `objects`, by lower-case name, that are classes of the detector and that it is sure of. The largest first."""
    results = []
    for photo in photos:
        sure, findings = photo.proposals.best(None, FINDING.sure_detection, FINDING.least_detected_area), []
        for row in np.argsort(-sure.areas, kind="stable"):
            items = [objects[name] for name in names_of_class(sure.names[row].lower()) if name in objects]
            if items and not items[0].description and not is_general(sure.names[row]):
                score, box = float(sure.scores[row]), sure.boxes[row]
                findings.append(finding_in_box(items[0], score, box, FINDING.sure_detection))
        results.append(findings)
    return results


def known_objects(known: Detections, objects: Mapping[str, ObjectName], named_anyway: Collection[str]) -> list[Finding]:
    """What the user says that a photo shows. `objects`, by `name_key`, tell more about some of it."""
    rows = [row for row, name in enumerate(known.names) if name_key(name) in objects or name not in named_anyway]
    best = known.take(rows).distinct().best(MAX_CONSTRAINTS)
    boxes = zip(best.names, best.scores.tolist(), best.boxes, strict=True)
    return [Finding(objects.get(name_key(name)) or ObjectName(name), score, box) for name, score, box in boxes]
