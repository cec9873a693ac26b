import math

import pytest
import torch

from noc_lightning.crn.perplexity import PerplexityPredictor
from noc_lightning.crn.pseudo_objects import PseudoObjects, nearest_words
from noc_lightning.crn.visual_matching import VisualMatcher, by_class, matching_loss
from tests.crn.test_cascade import VECTORS


def test_the_pseudo_word_is_the_nearest_that_is_not_the_name():
    words = ["sandwich", "sandwiches", "kitchen", "burger"]
    assert nearest_words(["sandwich", "no vector"], words, VECTORS) == {"sandwich": "burger"}


def test_disguise_labels_each_name_once():
    pseudo_words, words = {"hot dog": "burger", "orange": "lemon"}, "two hot dogs near an orange cat".split()
    published = PseudoObjects(pseudo_words, False, "pattern").disguise(words)
    assert published.words == "two burger near an lemon cat".split()
    assert published.classes == [None, "hot dog", None, None, "orange", None]
    assert (
        PseudoObjects(pseudo_words, True, "pattern").disguise(words).words == "two burgers near an orange cat".split()
    )


def test_perplexity_worked_example():
    predictor = PerplexityPredictor(1)
    predictor.load_state_dict({"linear.weight": torch.ones(1, 1), "linear.bias": torch.zeros(1)})
    hidden = torch.tensor([[0.0], [math.log(3)]])
    assert predictor(hidden).tolist() == pytest.approx([0.5, 0.75])
    assert predictor.loss(hidden, torch.tensor([1, 0])).item() == pytest.approx(-(math.log(0.5) + math.log(0.25)) / 2)


def test_visual_matching_sums_by_class_and_skips_undetected_classes():
    projected = torch.tensor([[[1.0], [2.0], [5.0], [99.0]]]).log()
    log_matches = VisualMatcher(1, 1)(torch.ones(1, 2, 1), projected, torch.tensor([[True, True, True, False]]))
    totals = by_class(log_matches[0, 0].exp().tolist(), ("dog", "dog", "cat"))
    assert totals == pytest.approx({"dog": 3 / 8, "cat": 5 / 8})
    right = torch.tensor([[[True, True, False, False], [False] * 4]])
    assert matching_loss(log_matches, right).item() == pytest.approx(-math.log(3 / 8))
