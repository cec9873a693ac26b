import pytest

from noc_lightning import InputError, ObjectName
from noc_lightning.names.mentions import Mentions, respell
from noc_lightning.text import grammar
from noc_lightning.text.inflections import is_novel
from noc_lightning.text.tagging import head_nouns, tag
from noc_lightning.text.word_rules import LeakCheck


@pytest.mark.parametrize(
    ("one", "many"),
    [
        ("bus", "buses"),
        ("knife", "knives"),
        ("sheep", "sheep"),
        ("skis", "skis"),
        ("walrus", "walruses"),
        ("person", "people"),
        ("wine glass", "wine glasses"),
        ("French horn", "French horns"),
        ("chest of drawers", "chests of drawers"),
        ("TrailMax 40L", "TrailMax 40Ls"),
        ("broccoli", "broccoli"),
    ],
)
def test_plurals(one, many):
    assert grammar.plural(one) == many


@pytest.mark.parametrize(
    ("text", "many"),
    [("two big x", True), ("a herd of x", True), ("a red and white x", False), ("a plate of x", None), ("x", None)],
)
def test_the_words_before_a_noun_give_its_number(text, many):
    assert grammar.wants_plural(text.split(), len(text.split()) - 1) is many


def test_the_longest_name_wins_in_any_inflection():
    assert Mentions(["dog", "hot dog", "knife", "cat"]).named_in("Hot dogs, two knives and a catcher.") == [
        "hot dog",
        "knife",
    ]


def test_novel_means_that_the_last_word_is_never_used():
    assert is_novel("tennis racket", {"tennis", "ball"})
    assert not is_novel("sports ball", {"balls"})


def test_names_get_their_own_spelling_back():
    assert (
        respell("two trailmax 40ls and an ipod", [ObjectName("TrailMax 40L"), ObjectName("iPod")])
        == "two TrailMax 40Ls and an iPod"
    )


def test_only_the_head_of_a_phrase_is_a_noun_to_replace():
    for text, nouns in [
        ("an orange train at a train station", ["train", "station"]),
        ("an orange on a table", ["orange", "table"]),
    ]:
        assert [word for word, head in zip(text.split(), head_nouns(text.split()), strict=True) if head][-2:] == nouns


def test_a_missing_spacy_model_says_how_to_get_it():
    with pytest.raises(InputError, match="spacy download"):
        tag(["dog"], "no_such_model")


@pytest.mark.parametrize(
    "caption", ["Two BUSES.", "at the bus-stop", "a bus's door", "busses", "his racquet", "a sofa\nhere", "b.u.s"]
)
def test_every_mention_is_a_leak(caption):
    assert LeakCheck(["bus", "tennis racket", "couch"])(caption)


def test_other_words_are_no_leak():
    assert not LeakCheck(["bus", "teddy bear"])("a busy bear in a bush")
    assert not LeakCheck([])("a bus")


def test_the_lexicon_is_textblobs():
    from noc_lightning.text.tagging import BUILT_IN, known_tag, load_tagger

    assert all(known_tag(word) == tag for word, tag in load_tagger(BUILT_IN).lexicon.items())
