import math

import pytest
import torch

from noc_lightning import Detections, ObjectName, Revision
from noc_lightning.base.caption import Wanted
from noc_lightning.crn.perplexity import PerplexityPredictor
from noc_lightning.crn.pseudo_objects import PseudoObjects, nearest_words
from noc_lightning.crn.revision import Draft, Lexicon
from noc_lightning.crn.visual_matching import VisualMatcher, by_class, matching_loss
from noc_lightning.text.vectors import WordVectors

KINDS = [
    "zebra horse horses pony elephant dog okapi",
    "pizza food sandwich sandwiches burger",
    "kitchen field",
    "person man",
    "backpack bag",
]
WORDS = [(word, kind) for kind, words in enumerate(KINDS) for word in words.split()]
VECTORS = WordVectors(
    [word for word, _ in WORDS],
    torch.cat([torch.eye(len(KINDS))[[kind for _, kind in WORDS]], 0.5 * torch.eye(len(WORDS))], dim=1),
)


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


def revised(text, doubts, names, best=None, wanted=(), **rules):
    """`doubts` gives some words' perplexities, and `best` their visual matches; by default the first name."""
    words, best = text.split(), best or {}
    matches = [{name: 0.9 if name == best.get(word, names[0]) else 0.1 for name in names} for word in words]
    found = Detections(names, [1] * len(names), [(0, 0, 1, 1)] * len(names))
    draft = Draft(words, [doubts.get(word, 0.001) for word in words], matches, found)
    lexicon = Lexicon(VECTORS, {"pony": "horse"}, lambda name: name != "horse", "pattern")
    return Revision(**rules)(draft, lexicon, wanted)


@pytest.mark.parametrize(
    ("variant", "expected"),
    [
        ("primary", "a dog with food in a kitchen"),
        ("full", "a dog with pizza in a kitchen"),
        ("without_semantic", "a person with pizza in a person"),
        ("without_visual", "a zebra with pizza in a kitchen"),
    ],
)
def test_the_ablations(variant, expected):
    doubts, names = {"dog": 0.5, "food": 0.6, "kitchen": 0.4}, ["person", "pizza", "zebra"]
    assert revised("a dog with food in a kitchen", doubts, names, {"food": "pizza"}, variant=variant)[0] == expected


def test_without_perplexity_two_places_are_revised_and_random_takes_any_object():
    names, best = ["zebra", "pizza", "person"], {"food": "pizza", "man": "person"}
    trace = revised("a man and a dog with food", {}, names, best, variant="without_perplexity", relative=False)[1]
    assert len(trace.replacements) == 2
    assert revised("a big kitchen", {"kitchen": 0.9}, ["zebra"], variant="random")[0] == "a big zebra"


def test_the_threshold_is_relative_by_default_and_the_trace_tells_all():
    assert revised("some food", {"food": 0.1}, ["pizza"], relative=False)[0] == "some food"
    text, trace = revised("some food", {"food": 0.1}, ["pizza"])
    assert (text, trace.before, trace.doubtful) == ("some pizza", "some food", [1])
    assert trace.replacements == [(1, "food", "pizza")]
    assert trace.proposals[0][:4] == ("pizza", 1, 0.9, pytest.approx(0.8))


@pytest.mark.parametrize(
    ("text", "name", "rules", "expected"),
    [
        ("two horses", "horse", {}, "two horses"),
        ("a couple of horses", "zebra", {}, "a couple of zebra"),
        ("a horse", "horse fly", {}, "a horse fly"),
        ("a horse", "horse fly", {"add_unplaced": True}, "a horse with a horse fly"),
        ("a couple of horses", "zebra", {"agreement": True}, "a couple of zebras"),
        ("a dog", "elephant", {"agreement": True}, "an elephant"),
        ("a dog park", "zebra", {"nouns_only": True}, "a dog park"),
        ("a pony", "pizza", {"restore_pseudo_words": True}, "a horse"),
        ("a man", "person", {"keep_people": True}, "a man"),
        ("a field", "kitchen", {"keep_places": True}, "a field"),
        ("a kitchen", "pizza", {"add_unplaced": True}, "a kitchen with a pizza"),
    ],
)
def test_rules(text, name, rules, expected):
    assert revised(text, dict.fromkeys(text.split(), 0.9), [name], **rules)[0] == expected


@pytest.mark.parametrize(
    ("item", "text", "expected"),
    [
        (ObjectName("okapi"), "a horse in a field", "an okapi in a field"),
        (ObjectName("TrailMax 40L", stands_for="backpack"), "a man with a bag", "a man with a TrailMax 40L"),
        (ObjectName("Zorse", stands_for="pony", plural="Zorsen"), "two horses", "two Zorsen"),
        (ObjectName("Umpf"), "a man", "a man with an Umpf"),
    ],
)
def test_the_users_objects_need_no_doubt_and_no_vector(item, text, expected):
    assert revised(text, {}, ["pizza"], wanted=[Wanted(item, 0.9)], nouns_only=True)[0] == expected
