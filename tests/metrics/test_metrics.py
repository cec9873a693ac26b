import sys
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from noc_lightning import InputError, metrics
from noc_lightning.metrics import spice
from noc_lightning.metrics.base import Corpus, Sample
from noc_lightning.metrics.bootstrap import interval, p_value, resample
from noc_lightning.metrics.java import MetricUnavailableError, pycocoevalcap_folder
from noc_lightning.metrics.suite import Suite
from noc_lightning.names.class_mentions import ClassMentions
from noc_lightning.text.catalog import COCO_CLASSES
from noc_lightning.text.catalog.everyday_words import everyday_words
from tests.helpers import write

PAIR = Corpus([Sample(0, "a dog", ["a dog"]), Sample(1, "a cat", ["a bird"])])


def computed(metric, *arguments, **named):
    metric.update(*arguments, **named)
    return {name: round(float(score), 4) for name, score in metric.compute().items()}


def test_f1_worked_example():
    captions, references = (
        ["A zebra.", "two zebras", "a dog", "a busy street"],
        [["zebras!"], ["a horse"], ["a zebra"], ["a bus"]],
    )
    assert computed(metrics.NovelObjectF1(["zebra", "bus"]), captions, references) == {
        "F1": 0.25,
        "F1_pooled": 0.4,
        "F1_zebra": 0.5,
        "F1_bus": 0,
    }


@pytest.mark.parametrize(
    ("caption", "reference", "counted_by"),
    [
        ("a bus", "a bus", {"inclusive", "dcc", "singular"}),
        ("buses", "a bus", {"inclusive"}),
        ("a bus", "buses", {"inclusive", "dcc"}),
        ("a sofa", "couches", {"inclusive", "dcc"}),
        ("a racquet", "a racket", {"inclusive", "dcc"}),
        ("a racket", "a racquet", {"inclusive"}),
    ],
)
def test_the_three_word_rules(caption, reference, counted_by):
    rules = ("inclusive", "dcc", "singular")
    assert {
        rule for rule in rules if computed(metrics.NovelObjectF1(rule=rule), [caption], [[reference]])["F1_pooled"]
    } == counted_by


def test_novel_and_accuracy_worked_example():
    scores = computed(
        metrics.ObjectNaming(["okapi", "harp"]),
        ["an okapi", "a horse", "two okapis"],
        labels=[["okapi"], ["okapi"], ["harp"]],
    )
    assert scores == {"Novel": 0.5, "Accuracy": 0.25, "Naming_F1": 0.25}


def test_object_precision_and_recall_worked_example():
    metric = metrics.ObjectPrecisionRecall(["dog", "hot dog", "cup", "fork"])
    scores = computed(metric, ["hot dogs and a cup"], labels=[["hot dog", "fork", "dog"]])
    assert scores == {"Object_precision": 0.5, "Object_recall": 0.3333, "Object_F1": 0.4}


def test_object_precision_knows_everyday_words():
    metric = metrics.ObjectPrecisionRecall(["person", "dog", "bicycle", "bus"])
    scores = computed(metric, ["A bus next to a woman with a puppy and a bike."], labels=[["bus"]])
    assert (scores["Object_precision"], scores["Object_recall"]) == (0.25, 1)


def test_chair_worked_example():
    captions = ["A man and a woman walk two puppies.", "A kitten on a sofa.", "A sunset.", "A zebra."]
    references = [["Two people."], ["A pet naps on the couch."], ["The sky."], ["A horse."]]
    labels = [["person"], ["cat"], [], ["horse"]]
    # The puppies and the zebra are absent. No box has the sofa, but a reference does.
    assert computed(metrics.Chair(), captions, references, labels=labels) == {"CHAIRs": 0.5, "CHAIRi": 0.3333}


def test_chair_leaves_out_photos_whose_labels_are_unknown():
    samples = [Sample(0, "a dog", labels=["cat"]), Sample(1, "a dog", labels=None)]
    assert metrics.Chair().scores(Corpus(samples)) == {"CHAIRs": 1, "CHAIRi": 1}


@pytest.mark.parametrize(
    ("text", "classes"),
    [
        ("A hot dog and a teddy bear.", ["hot dog", "teddy bear"]),
        ("A baby elephant and a baby.", ["elephant", "person"]),
        ("The baby sleeps.", ["person"]),
        ("A passenger train at a train station, by the bus stop.", ["train"]),
        ("An orange cat, and an orange and white kite.", ["cat", "kite"]),
        ("An orange and a pear, and oranges in bowls.", ["orange", "orange", "bowl"]),
        ("The woman's TV and the children’s motorbikes.", ["person", "tv", "person", "motorcycle"]),
        ("A computer mouse by a laptop computer.", ["mouse", "laptop"]),
        ("A skier on a ski slope.", ["person"]),
    ],
)
def test_the_classes_that_a_sentence_mentions(text, classes):
    assert ClassMentions(COCO_CLASSES.values())(text) == classes


def test_a_word_that_is_a_class_of_its_own_stands_for_no_other():
    assert ClassMentions(["person", "woman", "duck"])("A woman, a boy, a duck and a puppy") == [
        "woman",
        "person",
        "duck",
    ]


@given(st.lists(st.sampled_from(sorted(COCO_CLASSES.values())), min_size=1, max_size=6), st.data())
def test_chair_is_a_plain_count_whichever_words_name_the_classes(named, data):
    shown = data.draw(st.lists(st.sampled_from(named)))
    caption = " with ".join(f"the {data.draw(st.sampled_from(everyday_words(name)))}" for name in named)
    absent = sum(name not in shown for name in named)
    scores = metrics.Chair().scores(Corpus([Sample(0, caption, labels=shown)]))
    assert scores == {"CHAIRs": absent > 0, "CHAIRi": absent / len(named)}


def test_fluency_counts_no_ngram_with_an_object():
    statistics = metrics.Fluency(["bee"]).statistics(Corpus([Sample(0, "ay bee see dee", ["ay bee see dee"])]))
    assert statistics[0, 1:9].tolist() == [3, 1, 0, 0] * 2
    assert (
        computed(metrics.Fluency(["dog", "cat"]), ["a dog sits on the grass"], [["a cat sits on the grass"]])[
            "Fluency_Bleu_4"
        ]
        == 1
    )


def test_bad_endings_and_repeats():
    captions = ["a man with a", "a red bus and a red bus", "a cat on a mat on a bed", ""]
    assert computed(metrics.Degeneracy(), captions) == {"Bad_endings": 0.25, "Repeats": 0.25}


def test_a_photo_that_comes_twice_counts_once_and_reset_forgets():
    metric = metrics.RougeL()
    metric.update(["a dog", "a cat"], [["a dog"], ["the bird"]], ids=[0, 1])
    metric.update(["a dog"], [["a dog"]], ids=[0])
    assert metric.compute() == 0.5
    metric.reset()
    assert metric(["a dog"], [["a dog"]]) == 1


def test_references_must_be_lists():
    with pytest.raises(InputError, match="a list for each"):
        metrics.Bleu().update(["a dog"], ["a dog"])


def test_a_caption_that_was_cut_gets_no_credit_for_an_end():
    scorer = metrics.CiderScorer([["a dog runs"], ["the cat sleeps"]])
    ended, cut = scorer(["a dog runs"] * 2, [0, 0], ended=[True, False])
    assert ended == pytest.approx(10) and cut < 8


def test_the_interval_of_a_share_is_the_binomial_one():
    samples = [Sample(n, "a dog" if n % 2 else "with a", ["a dog"]) for n in range(400)]
    resampled = resample(Suite(java=False).measure(samples)["entire"], 2000, seed=0)["Bad_endings"]
    assert interval(resampled) == pytest.approx((0.5 - 1.96 * 0.025, 0.5 + 1.96 * 0.025), abs=0.005)
    assert p_value(0.05, resampled - 0.45) == pytest.approx(0.05, abs=0.015)
    assert p_value(0, np.zeros(100)) == 1


@pytest.fixture
def fake_java(tmp_path, monkeypatch):
    def install(code):
        write(tmp_path / "bin/java", f"#!{sys.executable}\nimport json, sys, time\n{code}\n").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path / "bin"))

    return install


@pytest.mark.parametrize(
    ("code", "reason"),
    [("time.sleep(60)", "time limit"), ("sys.exit('OutOfMemoryError')", "OutOfMemory"), ("print(1)", "did not answer")],
)
def test_java_that_hangs_or_fails_is_no_score(fake_java, code, reason):
    fake_java(code)
    with pytest.raises(MetricUnavailableError, match=reason):
        metrics.Meteor(time_limit=2).statistics(PAIR)


def test_spice_reads_its_scorers_answer_and_writes_nothing_at_home(fake_java, tmp_path):
    fake_java(
        "'-version' in sys.argv and sys.exit('version \"1.8.0\"')\n"
        "assert 'corenlp-3.6.0-models' in sys.argv[sys.argv.index('-cp') + 1]\n"
        "row = lambda r: {'image_id': r['image_id'], 'scores': {'All': {'f': float(r['test'] in r['refs'])}}}\n"
        "json.dump([row(r) for r in json.load(open('in.json'))][::-1], open('out.json', 'w'))"
    )
    with pytest.raises(MetricUnavailableError, match="NOC_CORENLP"):
        metrics.Spice(tmp_path).statistics(PAIR)
    for jar in spice.CORENLP_JARS:
        write(tmp_path / jar, "")
    home = pycocoevalcap_folder() / "spice"
    before = sorted(home.rglob("*.js*"))
    assert metrics.Spice(tmp_path).statistics(PAIR).tolist() == [[1], [0]]
    assert sorted(home.rglob("*.js*")) == before
    assert (
        f"Main-Class: {spice._MAIN_CLASS}"
        in zipfile.ZipFile(home / "spice-1.0.jar").read("META-INF/MANIFEST.MF").decode()
    )


def test_spice_on_a_java_without_javascript_gets_rhino_or_says_so_at_once(fake_java, tmp_path, monkeypatch, capsys):
    fake_java("assert '-version' in sys.argv; sys.exit('openjdk version \"17.0.15\"')")
    monkeypatch.setattr(spice, "_DEBIAN_RHINO", tmp_path / "absent.jar")
    for jar in spice.CORENLP_JARS:
        write(tmp_path / jar, "")
    Suite(corenlp=tmp_path).drop_unavailable()
    assert "SPICE not computed: it needs a JavaScript engine, and Java 17 has none" in capsys.readouterr().err
    assert write(tmp_path / "rhino-1.7.14.jar", "") in metrics.Spice(tmp_path)._jars()
