"""Names go into any text. The captioner and the finder are tables here."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from noc_lightning import ObjectName
from noc_lightning.drafting.drafter import Draft
from noc_lightning.finding.findings import Finding
from noc_lightning.finding.prepared import PreparedNames
from noc_lightning.revision.reviser import revise

LEFT, RIGHT = np.array([0, 0, 0.4, 1]), np.array([0.6, 0, 1, 1])
REX, MOCHI = (Finding(ObjectName(name, stands_for="dog", individual=True)) for name in ("Rex", "Mochi"))
PACK = Finding(ObjectName("TrailMax 40L", stands_for="backpack"))
JUICE, SIBLING = (Finding(ObjectName(f"Bravo {fruit} Juice", stands_for="juice")) for fruit in ("Apple", "Orange"))


class Sees:
    """A `Sight` for which the name is near one noun, and some words fit the box."""

    def __init__(self, near="", in_box="", advantage=None):
        self.near, self.in_box, self._advantage = near.split(), in_box.split(), advantage

    def similarities(self, nouns):
        return [0.5 * (noun in self.near) for noun in nouns]

    def advantage(self, phrase):
        return self._advantage

    def leads(self, phrases):
        leads = [0.1 if set(self.in_box) & set(phrase.split()) else -0.1 for phrase in phrases[1:]]
        return [0.0, *leads] if self.in_box else None


def revised(text, *findings, sight=None, likely=None, names=(), **draft):
    def judge(sentences):
        return [0.0 if line == text.rstrip(".") else likely.get(line, -20.0) for line in sentences]

    findings = [Finding(ObjectName(one)) if isinstance(one, str) else one for one in findings]
    sight_of = (lambda finding: sight[finding.name]) if isinstance(sight, dict) else (lambda _: sight)
    prepared = PreparedNames([finding.object for finding in (*findings, *names)])
    return revise(Draft(text, None if likely is None else judge, **draft), findings, sight_of, prepared)


def marked(case):
    """ "A [dog|cat]." stands for a text and its revision."""
    before, _, rest = case.partition("[")
    old, _, rest = rest.partition("|")
    new, _, after = rest.partition("]")
    return before + old + after, before + new + after


@pytest.mark.parametrize(
    "case",
    [
        "A boy eats a hot dog next to [a puppy|Rex].",
        "Hot dog stand, and [our dog|Rex].",
        "Beach day\n[Dog|Rex] on the sand",
        "Beach day\r\n[Dog|Rex] on the sand\r\n",
        "1girl, outdoors, grass, [dog|Rex], blue sky",
        "See https://example.org/dog/1 #dog @dog dog.jpg",
        "[A dog|Rex] in the snow #dog #rex",
        "My sister's long-haired dachshund puppy[| Rex] naps on the couch.",
        "[The dog|Rex]'s ears are long. What a good dog!",
        "[A dog|Rex] runs to the lake. The dog is wet.",
        "[A very old, tired dog|Rex], asleep at last!",
        "[A black and white dog|Rex] rests on a dog bed.",
        "[The dog|Rex] barks at cars.",
        "[Our Labrador|Rex] loves the rain.",
        "A boy and [a dog|Rex] play in the yard.",
        "A close up of [a dog|Rex] looking up.",
        "This is [our puppy|Rex] in the garden.",
        "A dog[| named Rex] that is lying on a bed.",
        "[Three dogs|Rex and two other dogs] run.",
        'A sign says "Beware of the dog" behind [a sleepy pup|Rex].',
        "[A dog|Rex] eats a biscuit.",
        "[The little dog|Rex] perks up whenever the doorbell rings",
        "Is [the dog|Rex] allowed up there?",
        "Buddy the dachshund, age 4.",
        "My sister's dog Pepper is visiting.",
        "Nobody told the dog that the sofa was new.",
        "After the bath, [one very fluffy dog|Rex] sulks.",
        *("Ein Hund sitzt auf einer Mauer.", "Un labrador court sur la plage.", "Mi perro es un terrier muy bonito."),
        *("A border collie and a corgi pose.", "A dog chases another dog.", "A statue of a dog.", "A toy dog."),
        *("A cat on the sofa.", "A horse in a field."),
        *("He is a good dog.", "Best dog ever!", "Good dog!", "I love dogs.", "A dog and cat.", "No dog in sight."),
        *('A "very good" dog.', "The word ‘dog’ on a mug.", "A dog-friendly café.", "The dog bowls are empty."),
        *(
            "Max the dog sleeps.",
            "A dog called Max.",
            "Max, our dog, sleeps.",
            "rex and a dog",
            "Rex's bowl and a dog.",
        ),
    ],
)
def test_an_individual_in_a_persons_text(case):
    text, expected = marked(case)
    assert revised(text, REX, is_given=True).text == expected


@pytest.mark.parametrize(
    ("case", "finding"),
    [
        ("A [puppy|beagle] is lying on a couch.", "beagle"),
        ("A very sleepy [dog|beagle] rests.", "beagle"),
        ("[An animal|A zebra] grazes.", "zebra"),
        ("Two brown [horses|okapis] graze.", "okapi"),
        ("A [black goose|black swan] swims.", "black swan"),
        ("A [|Bon Appétit ]bowl of berries.", "Bon Appétit bowl"),
        ("A man holds an [ipod|iPod].", "iPod"),
        ("[A tall tower|The Eiffel Tower] at night.", "the Eiffel Tower"),
        ("A dog is lying on a couch.", "animal"),
        ("A corgi is lying on a couch.", "dog"),
        ("A man is surfing.", "surfboard"),
        ("A dog and a bun.", "hot dog"),
        ("My battered green [hiking rucksack|TrailMax 40L] on a rock.", PACK),
        ("Backpack straps on a rock.", PACK),
        ("A man went backpacking.", PACK),
        ("A green [juice|Bravo Apple Juice] carton.", JUICE),
        ("A child's [backpack|TrailMax 40L].", PACK),
        ("A carton of [Milk Not Milk juice|Bravo Apple Juice] on a shelf.", JUICE),
        ("A hand with [Eko's juice|Bravo Apple Juice].", JUICE),
        ("A box of [orange and grapefruit juice|Bravo Apple Juice].", JUICE),
        ("A hand holds [an orange juice|a Bravo Apple Juice] carton.", JUICE),
        ('A label that says "original juice".', JUICE),
    ],
)
def test_a_common_name_in_a_draft(case, finding):
    text, expected = marked(case)
    assert revised(text, finding, sight=Sees(near="horse goose tower surfing strap backpacking")).text == expected


@pytest.mark.parametrize(
    ("text", "finding", "theirs"),
    [
        ("A carton of Bravo Orange Juice.", JUICE, "Bravo Orange Juice"),
        ("we love bravo orange juice", JUICE, "bravo orange juice"),
        ("My Osprey backpack.", PACK, "Osprey backpack"),
        ("A pug naps.", Finding(ObjectName("beagle", stands_for="dog")), "pug"),
        ("A carton of milk.", JUICE, "carton of milk"),
        ("The kids prefer orange juice.", JUICE, "orange juice"),
        ("Mochi naps.", REX, "Mochi"),
    ],
)
def test_a_name_that_a_person_wrote_is_never_replaced(text, finding, theirs):
    result = revised(text, finding, names=[SIBLING, MOCHI], is_given=True)
    (placement,) = result.trace.placements
    assert (result.text, placement.reason, placement.replaced) == (text, "disputed", theirs)


@pytest.mark.parametrize(
    ("case", "box", "in_box"),
    [
        ("A border collie and [a corgi|Rex] pose.", LEFT, "corgi"),
        ("The dog on the right sleeps, and [the dog|Rex] on the left eats.", LEFT, ""),
        ("The dog on the left sleeps while [a puppy|Rex] eats.", RIGHT, ""),
        ("The dog on the right sleeps.", LEFT, ""),
        ("A black dog jumps.", LEFT, "white"),
        ("A black dog and a black puppy.", LEFT, "black"),
    ],
)
def test_the_name_goes_to_the_thing_in_the_box_or_nowhere(case, box, in_box):
    text, expected = marked(case)
    assert revised(text, replace(REX, box=box), sight=Sees(in_box=in_box)).text == expected


def test_a_person_does_not_misread_a_label():
    text = "A box of chocolates."
    assert [revised(text, JUICE, is_given=given).text for given in (True, False)] == [
        text,
        "A box of Bravo Apple Juice.",
    ]


def test_two_of_a_kind():
    sights = {"Rex": Sees(in_box="white"), "Mochi": Sees()}
    assert revised("A black dog chases a white dog.", REX, MOCHI, sight=sights).text == "Mochi chases Rex."
    assert revised("Two dogs run.", replace(REX, box=RIGHT), replace(MOCHI, box=LEFT)).text == "Mochi and Rex run."
    assert revised("A dog runs.", REX, MOCHI).text == "A dog runs."


def test_a_word_stays_that_fits_the_photo_better_or_is_another_detected_thing():
    assert revised("A whale.", "dolphin", sight=Sees(advantage=0.05)).text == "A dolphin."
    assert revised("A whale.", "dolphin", sight=Sees(advantage=-0.02)).text == "A whale."
    assert revised("A horse.", Finding(ObjectName("okapi"), beside=["horse"]), sight=Sees("horse")).text == "A horse."


def test_a_name_from_a_long_list_replaces_only_a_word_for_the_same_thing_and_must_read_as_well():
    paddle, canoe = (Finding(ObjectName(name), is_optional=True) for name in ("paddle", "canoe"))
    text, sight = "A man rowing a boat.", Sees("boat", advantage=0.1)
    assert revised(text, paddle, sight=sight, likely={"A man rowing a paddle": 0}).text == text
    assert revised(text, canoe, sight=sight, likely={}).trace.placements[0].reason == "reads worse"
    assert revised(text, canoe, sight=sight, likely={"A man rowing a canoe": -2}).text == "A man rowing a canoe."


def test_the_captioner_rejects_a_place_where_no_pronoun_fits():
    text = "The dog bowls on the floor."
    assert revised(text, REX, is_given=True, likely={}).text == text
    assert revised(text, REX, is_given=True, likely={"It bowls on the floor": -5}).text == "Rex bowls on the floor."


def test_only_what_is_demanded_is_added():
    required, vouched = Finding(ObjectName("C++"), required=True), Finding(ObjectName("surfboard"), is_vouched=True)
    assert revised("A man writes c!", required, vouched, is_given=True).text == "A man writes c with a C++!"
    likely = {"A man is surfing on a surfboard": -3}
    assert revised("A man is surfing.", vouched, likely=likely).text == "A man is surfing on a surfboard."


def test_a_second_draft_opens_with_what_the_first_has_overlooked():
    def taught(finding, box):
        return replace(finding, object=replace(finding.object, examples=["1.jpg"]), box=box, view=torch.ones(1))

    def again(text, *findings):
        return revised(text, *findings, go_on=lambda opening: f"{opening} on a bed.")

    result = again("A dog sleeps.", taught(REX, LEFT), taught(PACK, RIGHT / 2))
    assert (result.text, result.trace.before) == ("Rex and a TrailMax 40L on a bed.", "A dog sleeps.")
    assert result.trace.plain == "A dog and a backpack on a bed."
    assert again("A dog sleeps.", taught(REX, LEFT), taught(MOCHI, RIGHT)).text == "Rex and Mochi on a bed."
    assert again("A woman reads.", taught(PACK, LEFT / 10)).text == "A woman reads."


PIECES = """a A the The my two dog Dog dogs puppy 's backpack juice carton of hot red very and with on that is naps
sleeping left Max , . ! - ( ) ' " é 狗 7""".split()
KEPT = ['"the dog"', "“a backpack”", "#dog", "https://a.org/dog", "<b dog>", "\n", "\r\n", "\t", "  "]


@given(
    st.lists(st.sampled_from(PIECES + KEPT) | st.text(max_size=4), max_size=14),
    st.integers(0, 14),
    st.sampled_from([("a dog", REX), ("my red backpack", PACK), ("a carton of juice", JUICE)]),
)
def test_one_noun_phrase_changes_for_a_name_and_not_a_character_else(pieces, position, case):
    phrase, finding = case
    text = " ".join([*pieces[:position], phrase, *pieces[position:]])
    result = revised(text, finding, is_given=True)
    if result.trace.placements[0].way != "revision":
        assert result.text == text
        return
    assert result.text.count(finding.name) == 1
    start = next((at for at, pair in enumerate(zip(text, result.text, strict=False)) if len(set(pair)) > 1), len(text))
    end = next((end for end in range(start, len(text)) if result.text.endswith(text[end:])), len(text))
    removed, put = text[start:end], result.text[start : len(result.text) - len(text[end:])]
    assert not set(removed) & set('\n\r".!?#/<>()“”')
    assert not {"with", "on", "is"} & set(removed.split()) and len(put) < len(finding.name) + len(removed) + 20


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("If you have a dog, you know this look.", None),
        ("I never wanted a dog.", None),
        ("That's one very sleepy dog.", None),
        ("That is a happy puppy.", None),
        ("If it rains, the dog sleeps here.", "If it rains, Rex sleeps here."),
        ("I wonder if the dog is asleep.", "I wonder if Rex is asleep."),
    ],
)
def test_a_supposed_dog_and_a_verdict_on_one_are_no_place_for_a_name(text, expected):
    found = [Finding(ObjectName("Rex", stands_for="dog", individual=True))]
    assert revise(Draft(text, is_given=True), found, lambda _: None).text == (expected or text)


@pytest.mark.parametrize(
    ("side", "expected"), [(0.4, "Carl waves. Pictured: Bea."), (0.2, "A man waves. Pictured: Carl and Bea.")]
)
def test_of_two_tagged_people_only_a_clearly_larger_one_takes_the_one_noun(side, expected):
    boxes = {"Carl": [0, 0, side, side], "Bea": [0.8, 0, 1, 0.2]}
    people = [
        Finding(ObjectName(name, stands_for="person", individual=True), box=np.array(box), is_tagged=True)
        for name, box in boxes.items()
    ]
    text = revise(Draft("A man on the left waves."), people, lambda _: None).text
    assert text.replace(" on the left", "") == expected


@pytest.mark.parametrize(
    ("name", "ending"), [("okapi", "with an okapi"), ("horse", "with a horse"), ("couch", "on a couch")]
)
def test_only_an_everyday_thing_is_added_as_what_something_is_on(name, ending):
    likely = {"A dog sleeps on an okapi": -1, "A dog sleeps on a horse": -1, "A dog sleeps on a couch": -1}
    finding = Finding(ObjectName(name), required=True)
    assert revised("A dog sleeps.", finding, likely=likely).text == f"A dog sleeps {ending}."


def taught(finding, **changes):
    return replace(finding, object=replace(finding.object, examples=["1.jpg"], **changes))


@pytest.mark.parametrize(
    ("case", "found"),
    [
        ("Bottles of [Bravo apple juice|juice] on a shelf.", []),
        ("A carton of [Bravo apple juice|Bravo Orange Juice], half empty.", [SIBLING]),
        ("A carton of Bravo [apple juice|Apple Juice].", [JUICE]),
        ("A man holds [an Alpine pack|a backpack].", []),
        ("Two [Alpine packs|backpacks] on a bench.", []),
        ("A dog eats a biscuit[|].", []),
    ],
)
def test_a_taught_name_that_the_captioner_guessed_needs_the_finder(case, found):
    text, expected = marked(case)
    names = [taught(JUICE), taught(SIBLING), taught(PACK, name="Alpine pack"), taught(REX, name="Biscuit")]
    others = [one for one in names if all(one.name != other.name for other in found)]
    assert revised(text, *map(taught, found), names=others).text == expected
    assert revised(text, names=names, is_given=True).text == text


@pytest.mark.parametrize(
    "text",
    [
        *("A dog is for life.", "The kids want another dog.", "Dog tired.", "A dog needs a walk every day."),
        *("Life is better with a dog.", "Tips for travelling with a dog", "Every home needs a dog.", "Is your dog ok?"),
        *("How to choose a backpack", "The suitcase was useless here.", "A backpack would have helped."),
        *("My phone ran out of juice.", "Juice is full of sugar.", "We grew up with a dog."),
        *("Three things I need: coffee, quiet and a dog.", "Add the juice of one lemon."),
        *("Wish list: a garden, a second dog", "Marinate the fish in juice.", "The lime juice was sour."),
    ],
)
def test_a_person_who_speaks_of_any_such_thing_or_of_another_keeps_their_words(text):
    assert revised(text, REX, PACK, JUICE, is_given=True).text == text
