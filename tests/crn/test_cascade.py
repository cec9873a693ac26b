"""Revision serves a captioner that is no LSTM: these drafts are written by hand."""

import pytest
import torch

from noc_lightning import Detections, ObjectName, Revision
from noc_lightning.crn.revision.primary import Lexicon, PrimaryCaption
from noc_lightning.finding.findings import Finding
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


def revised(text, doubts, names, best=None, wanted=(), **rules):
    """`doubts` gives some words' perplexities, and `best` their visual matches; by default the first name."""
    words, best = text.split(), best or {}
    matches = [{name: 0.9 if name == best.get(word, names[0]) else 0.1 for name in names} for word in words]
    found = Detections(names, [1] * len(names), [(0, 0, 1, 1)] * len(names))
    draft = PrimaryCaption(words, [doubts.get(word, 0.001) for word in words], matches, found)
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
    ],
)
def test_the_users_objects_need_no_doubt_and_no_vector(item, text, expected):
    assert revised(text, {}, ["pizza"], wanted=[Finding(item, 0.9)], nouns_only=True)[0] == expected


def test_joint_weight_lets_the_visual_match_choose_among_equally_near_objects():
    doubts, names, best = {"dog": 0.9}, ["zebra", "elephant"], {"dog": "elephant"}
    texts = [revised("the dog", doubts, names, best, joint_weight=weight)[0] for weight in (0, 1)]
    assert texts == ["the zebra", "the elephant"]


def test_keep_detected_spares_a_word_whose_object_is_surely_there():
    rules = [{"keep_detected": score, "novel_only": True} for score in (0.9, 1.1)]
    texts = [revised("the horse", {"horse": 0.9}, ["zebra", "horse"], **chosen)[0] for chosen in rules]
    assert texts == ["the horse", "the zebra"]


def test_a_captioner_that_has_only_words_gets_the_users_names():
    requests = [Finding(ObjectName(name, stands_for="dog"), 1, required=True) for name in ("Bengal", "Birman")]
    text, _ = Revision()(PrimaryCaption("a dog and a horse".split()), Lexicon(VECTORS, {}, bool), requests)
    assert text == "a Bengal and a Birman"


def test_a_name_that_is_added_to_a_hanging_caption_leaves_the_other_positions_valid():
    requests = [Finding(ObjectName("Umpf"), 1, required=True)]
    text, _ = revised("a kitchen next to a", {"a": 0.9, "to": 0.9}, ["zebra"], wanted=requests)
    assert text == "a kitchen with an Umpf"


@pytest.mark.parametrize("rules", [{}, {"add_unplaced": True}])
@pytest.mark.parametrize(
    ("why", "expected"),
    [({}, "a man"), ({"required": True}, "a man with an Umpf"), ({"is_vouched": True}, "a man with an Umpf")],
)
def test_a_name_with_no_place_is_added_only_on_demand(rules, why, expected):
    assert revised("a man", {}, [], wanted=[Finding(ObjectName("Umpf"), 0.9, **why)], **rules)[0] == expected
