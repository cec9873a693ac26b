"""Finding objects in a photo, with no fixed list of classes."""

from noc_lightning.vision.finders.base import Finder
from noc_lightning.vision.finders.by_boxes import OwlFinder
from noc_lightning.vision.finders.by_name import ScoringFinder
from noc_lightning.vision.finders.detector import OpenVocabularyDetector, finder_named

__all__ = ["Finder", "OpenVocabularyDetector", "OwlFinder", "ScoringFinder", "finder_named"]
