"""The check, with a captioner whose doubts are scripted."""

import csv
import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import noc_lightning as noc
from noc_lightning.checking.confidence import Evidence, name_confidence, sentence_confidence
from noc_lightning.checking.evidence import Witnesses
from noc_lightning.checking.other_drafts import naming_most
from noc_lightning.checking.settings import CHECK
from noc_lightning.cli.worker import Worker
from noc_lightning.core.errors import DownloadError
from noc_lightning.drafting.drafter import Draft
from noc_lightning.drafting.judges import ModelJudge
from noc_lightning.finding import object_finder
from noc_lightning.finding.findings import Finding
from noc_lightning.p2c.trace import P2CTrace
from noc_lightning.text.phrases import beginnings, noun_phrases
from noc_lightning.text.prose import sentences_of
from noc_lightning.text.vocabulary import split_words
from tests.captioning.test_steps import Says, by_colour, pets  # noqa: F401
from tests.finding.test_examples import BLUE, RED, photo, save
from tests.helpers import read, write


class Denies(noc.Drafter):
    """Sees anything but the `absent` words, and finds a sentence unfinished that ends on "arm"."""

    def __init__(self, text, absent, others=()):
        self.text, self.absent, self.others, self.asked = text, set(absent.split()), others, []

    def draft(self, photos, found):
        return [Draft(self.text, self.judge(photo), others=self.others) for photo in photos]

    def judge(self, photo):
        def score(sentences):
            return [[-0.5] * len(split_words(text)) + [-9 if text.endswith("arm") else -0.5] for text in sentences]

        def shows(asked):
            things = [thing for _, thing in asked]
            self.asked += things
            return [-20 if self.absent & set(split_words(thing)) else 20 for thing in things]

        return ModelJudge(score, shows)


def test_a_true_draft_stays_and_has_no_doubtful_word():
    result = by_colour(Denies("A dog on a bed.", "cat", others=["A dog."]))(photo(RED))
    assert (result.text, result.doubtful, result.is_doubtful) == ("A dog on a bed.", [], False)
    assert result.confidence > 0.9


@pytest.mark.parametrize(
    ("draft", "others", "expected", "doubtful"),
    [
        ("A cat on a bed.", ["A cat naps.", "A dog on a bed."], "A dog on a bed.", []),
        ("A dog lies on a red bed next to a cat.", [], "A dog lies on a red bed.", []),
        ("A dog near a cat.", [], "A dog near a cat.", ["cat"]),  # too little would be left
        (
            "A tall old man puts his arm on a black cat.",
            [],
            "A tall old man puts his arm on a black cat.",
            ["black cat"],
        ),
    ],
)
def test_a_doubtful_draft_gives_way_to_another_or_is_cut_or_else_is_marked(draft, others, expected, doubtful):
    result = by_colour(Denies(draft, "cat", others))(photo(RED))
    assert (result.text, result.doubtful, result.is_doubtful) == (expected, doubtful, bool(doubtful))


def test_the_place_of_a_name_is_not_cut_away(pets):  # noqa: F811
    result = by_colour(Denies("A man sits on a red bed with a green dog.", "green"))(photo(RED), pets)
    assert result.text == "A man sits on a red bed with Rex."


@pytest.mark.parametrize(("absent", "expected"), [("cat", "A man on a bed with Rex."), ("bed", "A man naps.")])
def test_a_draft_that_names_what_was_found_is_taken_if_it_is_as_true(pets, absent, expected):  # noqa: F811
    drafter = Denies("A man naps.", absent, ["A man sleeps.", "A man on a bed with a dog."])
    assert by_colour(drafter)(photo(RED), pets).text == expected


def test_a_name_is_checked_as_its_kind_and_marked_as_itself(pets):  # noqa: F811
    drafter = Denies("A dog is asleep.", "dog")
    result = by_colour(drafter)(photo(RED), pets)
    assert (result.text, result.doubtful) == ("Rex is asleep.", ["Rex"])
    assert not any("rex" in thing.lower() for thing in drafter.asked)


@given(st.text("aé d.,!\n\"'<>", max_size=30), st.sampled_from(["", " A dog lies on a red bed next to a cat."]))
def test_given_text_is_checked_and_never_changed(text, more):
    result = by_colour(Denies("", "cat", ["A dog."])).revise(photo(RED), text + more)
    assert result.text == text + more and 0 <= result.confidence <= 1
    assert all(words in result.text for words in result.doubtful)
    assert result.is_doubtful or not more


def test_each_sentence_of_a_longer_text_counts():
    result = by_colour(Denies("", "cat")).revise(photo(RED), "The room is bright. A cat is on the bed! It is noon.")
    assert result.doubtful == ["cat"] and result.confidence < 0.1


def test_the_finder_is_heard_only_where_the_captioner_doubts():
    sure, doubtful = Witnesses(Denies("", "cat").judge(None), lambda _: [0.5]).on(["A dog", "A cat"], are_own=True)
    assert (sure.fit, doubtful.fit) == (None, 0.5)


def test_with_no_judge_the_finder_alone_tells_true_from_false(monkeypatch):
    monkeypatch.setattr("noc_lightning.captioning.steps.is_blank", lambda _: False)
    true, false = by_colour(Says("A dog."))([photo(RED, side=20), photo(BLUE, side=20)])
    assert (true.is_doubtful, false.is_doubtful, false.doubtful) == (False, True, ["dog"])


def test_with_no_witness_a_caption_is_marked(monkeypatch):
    def offline(name):
        raise DownloadError("No network.")

    monkeypatch.setattr(object_finder, "finder_named", offline)
    with pytest.warns(UserWarning, match="No network"):
        result = noc.Captioner(Says("A dog."))(photo(RED))
    assert (result.text, result.confidence, result.is_doubtful) == ("A dog.", 0.5, True)


def test_the_formulas():
    usual = Evidence(CHECK.answer[1], CHECK.likelihood[1], CHECK.fit[1])
    assert sentence_confidence(usual) == pytest.approx(1 / (1 + math.exp(-CHECK.bias)))
    for name, value in usual._asdict().items():
        assert sentence_confidence(usual._replace(**{name: value - 0.01})) < sentence_confidence(usual)
        assert sentence_confidence(usual._replace(**{name: None})) == sentence_confidence(usual)
    weak, strong = (Finding(noc.ObjectName("okapi"), score, threshold=0.4) for score in (0.4, 1))
    assert name_confidence(weak) == pytest.approx(1 / (1 + math.exp(-CHECK.by_name[0])))
    assert name_confidence(strong) > name_confidence(weak)


def test_phrases_and_where_a_sentence_may_be_cut():
    sentence = 'A close up of a Red Bus on a street with a sign that says "Dogs on a lead" in town'
    assert [phrase.text for phrase in noun_phrases(sentence)][:3] == ["Red Bus", "street", "sign"]
    assert beginnings(sentence, 8) == [sentence.partition(" that")[0], sentence.partition(" with")[0]]
    assert sentences_of("St. Bernard pups. Asleep!\nAt last...") == ["St. Bernard pups", "Asleep", "At last"]


@given(st.lists(st.sampled_from("a the red dog bed of on with , in front is that".split()), max_size=12).map(" ".join))
def test_a_cut_is_a_beginning_that_ends_on_a_noun(sentence):
    for beginning in beginnings(sentence, 2):
        assert sentence.startswith(beginning) and beginning.split()[-1] in ("dog", "bed", "red")
        assert not sentence[len(beginning) :].lstrip(" ,").startswith("of")


@pytest.fixture
def checked(lightning, tmp_path, monkeypatch):
    """The command on two given captions, of which the second is false."""
    monkeypatch.setattr(Worker, "captioner", by_colour(Denies("", "cat")))
    for name in ("a.png", "b.png"):
        save(tmp_path / "photos" / name, photo(RED))
    captions = write(tmp_path / "captions.csv", "file,caption\na.png,A dog.\nb.png,A <b>big</b> dog and a cat.\n")
    return lambda *flags: lightning("caption", tmp_path / "photos", "--revise", captions, *flags)


def test_every_output_has_the_confidence_and_the_command_says_where_to_look(checked, tmp_path):
    assert re.search(r"worth a look: 1 of 2\. They are those of \S+b\.png", checked().err)
    assert "1 of 2. They have a confidence under" in checked("--output", tmp_path / "out.json").err
    true, false = read(tmp_path / "out.json")
    assert true["confidence"] > 0.9 > 0.1 > false["confidence"]
    assert ("doubtful" in true, false["doubtful"]) == (False, ["cat"])

    outcome = checked("--output", tmp_path / "out.csv", "--report", tmp_path / "out.html")
    assert outcome.err.endswith(f"1 of 2. They come first in {tmp_path / 'out.html'}.\n")
    lines = list(csv.DictReader((tmp_path / "out.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [(line["confidence"], line["doubtful"], line["unsure"]) for line in lines] == [
        ("1.00", "", ""),
        ("0.00", "“cat”", ""),
    ]
    page = (tmp_path / "out.html").read_text()
    assert page.index("&lt;/b&gt; dog and a <u>cat</u>.") < page.index("Confidence 1.00")


def test_a_rerun_still_counts_what_is_worth_a_look(checked, tmp_path):
    for _ in range(2):
        assert "worth a look: 1 of 2" in checked("--output", tmp_path / "out.jsonl").err


@pytest.mark.parametrize(
    ("text", "names", "doubtful"),
    [
        ("A dog in a green field fire.", ["fire"], ["fire"]),
        ("Two dogs scared for their lives.", ["scared for their lives"], ["scared for their lives"]),
        ("A dog by a fire and a cup of tea.", ["fire", "cup of tea"], []),
    ],
)
def test_words_that_a_search_has_forced_in_are_in_doubt_where_they_cannot_stand(text, names, doubtful):
    class Forces(Denies):
        def draft(self, photos, found):
            return [Draft(text, self.judge(photos[0]), is_final=True, trace=P2CTrace([], names, None))]

    assert by_colour(Forces("", ""))(photo(RED), must_mention=names).doubtful == doubtful


@pytest.mark.parametrize(
    ("draft", "other", "expected"),
    [
        ("A man on a street.", "A man on a street with a bike.", "bike"),
        ("A man with a bike.", "A man with a bicycle.", "bicycle"),
        ("A man with a bicycle.", "A man with a bike.", "bicycle"),
        ("A man on a street.", "A man on a street with a bike rack.", "street"),
        ("A man on a street.", "A cat on a street with a bike.", "street"),
    ],
)
def test_another_draft_may_name_what_was_found_in_everyday_words(draft, other, expected):
    judge = Denies("", "cat").judge(None)
    chosen = naming_most(
        Draft(draft, judge, others=[other]), Witnesses(judge, None), [Finding(noc.ObjectName("bicycle"))]
    )
    assert chosen.text.endswith(f" {expected}.")
