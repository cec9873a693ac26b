"""Names go into any text, judged by a toy captioner: a table of what it finds likely."""

from dataclasses import replace

import pytest

from noc_lightning import ObjectName
from noc_lightning.drafting.drafter import Draft
from noc_lightning.finding.findings import Finding
from noc_lightning.finding.name_vectors import Affinity
from noc_lightning.revision.by_likelihood import revise

NEAR = {"okapi": "horse", "beagle": "dog puppy", "canoe": "kayak", "surfboard": "surfing", "black swan": "goose"}


def compare(finding, nouns):
    return [Affinity(0.5 * (noun in NEAR.get(finding.object.name, "").split())) for noun in nouns]


def revised(text, *findings, likely=(), compare=compare, is_given=False):
    def judge(sentences):
        return [0.0 if line == text.rstrip(".") else dict(likely).get(line, -20.0) for line in sentences]

    findings = [Finding(ObjectName(one), 0.9) if isinstance(one, str) else one for one in findings]
    return revise(Draft(text, judge, is_given), findings, compare)


@pytest.mark.parametrize(
    ("text", "name", "expected", "way"),
    [
        ("A puppy is lying on a couch.", "beagle", "A beagle is lying on a couch.", "revision"),
        ("A dog rests on a couch.", "beagle", "A beagle rests on a couch.", "revision"),
        ("Two brown horses graze.", "okapi", "Two brown okapis graze.", "revision"),
        ("A black goose swims.", "black swan", "A black swan swims.", "revision"),
        ("A very sleepy dog.", "beagle", "A very sleepy beagle.", "revision"),
        ("A sleeping dog.", "beagle", "A sleeping beagle.", "revision"),
        ("A teddy bear sits.", "Steiff bear", "A Steiff bear sits.", "revision"),
        ("A bowl of berries.", "Bon Appétit bowl", "A Bon Appétit bowl of berries.", "revision"),
        ("A man holds an ipod.", "iPod", "A man holds an iPod.", "draft"),
        ("A dog is lying on a couch.", "animal", "A dog is lying on a couch.", "left out"),
        ("A man is surfing.", "surfboard", "A man is surfing with a surfboard.", "added"),
    ],
)
def test_a_bare_name_finds_its_place(text, name, expected, way):
    result = revised(text, name)
    assert (result.text, result.trace.placements[0].way) == (expected, way)


def test_the_likelihood_chooses_among_places_and_among_joints():
    text = "A horse and a horse."
    assert revised(text, "okapi", likely={"A horse and an okapi": -3}).text == "A horse and an okapi."
    result = revised("A man is surfing.", "surfboard", likely={"A man is surfing on a surfboard": -3})
    assert (result.text, result.trace.placements[0].gain) == ("A man is surfing on a surfboard.", -3)


def test_with_no_finder_the_likelihood_alone_places_a_name():
    result = revised("A cat on a mat.", "rug", likely={"A cat on a rug": -2}, compare=lambda *_: None)
    assert result.text == "A cat on a rug."


def test_the_photo_tells_two_of_a_kind_apart():
    def by_colour(finding, phrases):
        return [Affinity(0.5, 0.1 * (COLOURS[finding.object.name] in phrase)) for phrase in phrases]

    COLOURS = {"Rex": "white", "Mochi": "black"}
    dogs = [Finding(ObjectName(name, stands_for="dog", individual=True), 0.9) for name in COLOURS]
    assert revised("A black dog chases a white dog.", *dogs, compare=by_colour).text == "Mochi chases Rex."


def test_a_word_that_fits_the_photo_better_stays():
    def fits_worse(finding, nouns):
        return [Affinity(0.8, 0.1, -0.02) for _ in nouns]

    assert revised("A kayak.", "canoe", likely={"A canoe": -2}, compare=fits_worse).text == "A kayak."


def test_a_noun_for_another_detected_thing_stays():
    finding = Finding(ObjectName("okapi"), 0.9, beside=("horse",))
    assert revised("A horse.", finding).text == "A horse with an okapi."


def test_a_name_from_a_long_list_must_earn_its_place():
    finding = Finding(ObjectName("okapi"), 0.9, is_optional=True)
    assert revised("A horse.", finding).text == "A horse."
    assert revised("A horse.", finding, likely={"An okapi": -4}).text == "An okapi."
    as_subject = replace(finding, is_subject=True)
    assert revised("A horse.", as_subject, compare=lambda _, nouns: [Affinity(0.5, 0.05, 0.05)]).text == "An okapi."


def test_in_a_text_from_elsewhere_only_a_required_name_is_added():
    required = Finding(ObjectName("C++"), 1, required=True)
    assert revised("A man walks!", "surfboard", is_given=True).text == "A man walks!"
    assert revised("A man writes c!", required, is_given=True, compare=lambda _, nouns: []).text.count("C++") == 1


def test_a_product_takes_the_place_of_its_kind_before_another_noun():
    finding = Finding(ObjectName("Oatly Apple Juice", stands_for="juice"), 0.9)
    assert revised("A juice box on a shelf.", finding).text == "An Oatly Apple Juice box on a shelf."
