"""Caption scores as torchmetrics classes that take plain strings."""

from noc_lightning.metrics.bleu import Bleu
from noc_lightning.metrics.chair import Chair
from noc_lightning.metrics.cider import Cider, CiderScorer
from noc_lightning.metrics.degeneracy import Degeneracy
from noc_lightning.metrics.fluency import Fluency
from noc_lightning.metrics.meteor import Meteor
from noc_lightning.metrics.novel_object_f1 import NovelObjectF1
from noc_lightning.metrics.object_naming import ObjectNaming
from noc_lightning.metrics.object_precision_recall import ObjectPrecisionRecall
from noc_lightning.metrics.rouge import RougeL
from noc_lightning.metrics.spice import Spice

__all__ = [
    "Bleu",
    "Chair",
    "Cider",
    "CiderScorer",
    "Degeneracy",
    "Fluency",
    "Meteor",
    "NovelObjectF1",
    "ObjectNaming",
    "ObjectPrecisionRecall",
    "RougeL",
    "Spice",
]
