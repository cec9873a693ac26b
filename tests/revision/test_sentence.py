import pytest
from hypothesis import given
from hypothesis import strategies as st

from noc_lightning import ObjectName
from noc_lightning.revision.sentence import Sentence


@pytest.mark.parametrize(
    "phrase",
    [
        *("an 8-ball", "an 11th hour", "an 1800s clock", "a 100 m track", "an SUV", "a UFO", "an R2D2", "a NASA cap"),
        *("an éclair", "an hourglass", "a unicycle", "an iPod", "rice", "goggles", "a zebra", "the Eiffel Tower"),
    ],
)
def test_articles(phrase):
    names = {phrase.removeprefix("a ").removeprefix("an "), phrase}
    assert {ObjectName(name).with_article() for name in names} == {phrase}


@pytest.mark.parametrize(
    ("text", "noun", "name", "expected"),
    [
        ("A dog, asleep.", "dog", "okapi", "An okapi, asleep."),
        ("Two brown dogs run.", "dogs", "okapi", "Two brown okapis run."),
        ("A tall tower at night.", "tower", "the Eiffel Tower", "The Eiffel Tower at night."),
        ("Near an old horse.", "horse", "a zebra", "Near a zebra."),
        ("A salad on a plate", "salad", "rice", "Rice on a plate"),
        ("Fresh food on a plate.", "food", "éclair", "A fresh éclair on a plate."),
        ("Food on a plate.", "food", "éclair", "An éclair on a plate."),
        ('He calls it  "a car"!', "car", "SUV", 'He calls it  "an SUV"!'),
        ("A dog's bowl.", "dog's", "pug", "A pug's bowl."),
        ("A very old, worn boot.", "boot", "sandal", "A very old, worn sandal."),
        ("A tennis ball.", "ball", "iPod", "An iPod."),
    ],
)
def test_a_name_takes_a_nouns_place_and_nothing_else_changes(text, noun, name, expected):
    sentence = Sentence(text)
    sentence.replace(sentence.words.index(noun), ObjectName(name))
    assert sentence.text() == expected


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ("a okapi here", "okapi", "an okapi here"),
        ("two okapi here", "okapi", "two okapis here"),
        ("a buses here", "bus", "a bus here"),
        ("with a goggles", "goggles", "with goggles"),
    ],
)
def test_forced_words_get_their_number_and_article(text, name, expected):
    sentence = Sentence(text)
    sentence.replace_mentions(ObjectName(name), ObjectName(name))
    assert sentence.text() == expected


@given(st.text())
def test_an_untouched_text_comes_back_whole(text):
    assert Sentence(text).text() == text


@given(
    st.lists(st.sampled_from("a an two the dog tennis ball with next to of red".split()), max_size=7),
    st.lists(st.tuples(st.booleans(), st.integers(0, 6), st.sampled_from(["okapi", "rice", "the Shard"])), max_size=4),
)
def test_edits_in_any_order_stay_inside_the_sentence(words, edits):
    sentence = Sentence(" ".join(words))
    for appends, position, name in edits:
        if appends or position >= len(words):
            sentence.append(ObjectName(name))
        else:
            sentence.says(position, name)
            sentence.replace(position, ObjectName(name))
        assert name.split()[-1] in sentence.text()
    assert len(sentence.slots) == len(words)
    assert "  " not in sentence.text()
