import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu as TheirBleu
from pycocoevalcap.cider.cider import Cider as TheirCider
from pycocoevalcap.rouge.rouge import Rouge as TheirRouge

from noc_lightning.data.formats.coco import read_captions
from noc_lightning.data.formats.results import read_results
from noc_lightning.metrics import CiderScorer, Meteor
from noc_lightning.metrics.base import Corpus, Sample
from noc_lightning.metrics.suite import Suite
from noc_lightning.text.tokenizer import tokenize
from tests.helpers import read

needs_java = pytest.mark.skipif(shutil.which("java") is None, reason="needs Java")


def sentences(least):
    return st.lists(st.sampled_from(["a", "dog", "cat", "on", "grass", "1 1/2"]), min_size=least, max_size=9).map(
        " ".join
    )


corpora = st.lists(st.tuples(sentences(0), st.lists(sentences(1), min_size=1, max_size=4)), min_size=2, max_size=6)


def tokenized(corpus, end=""):
    references = {n: [" ".join(tokenize(text)) + end for text in own] for n, (_, own) in enumerate(corpus)}
    return references, {n: [" ".join(tokenize(caption)) + end] for n, (caption, _) in enumerate(corpus)}


def their_scores(references, captions):
    scores = {
        f"Bleu_{n}": score for n, score in enumerate(TheirBleu().compute_score(references, captions, verbose=0)[0], 1)
    }
    return scores | {
        "ROUGE_L": TheirRouge().compute_score(references, captions)[0],
        "CIDEr": TheirCider().compute_score(references, captions)[0],
    }


@given(corpora)
def test_random_corpora(corpus):
    ours = Suite(java=False).scores([Sample(n, *pair) for n, pair in enumerate(corpus)])["entire"]
    theirs = their_scores(*tokenized(corpus))
    assert {name: ours[name] for name in theirs} == pytest.approx(theirs, abs=1e-9)


@given(corpora, st.randoms())
def test_the_reward_is_cider_with_the_end_as_a_word(corpus, chance):
    theirs = TheirCider().compute_score(*tokenized(corpus, " EOS"))[1]
    photos = chance.choices(range(len(corpus)), k=5)
    ours = CiderScorer(own for _, own in corpus)([corpus[photo][0] for photo in photos], photos)
    np.testing.assert_allclose(ours, theirs[photos], atol=1e-9)


@needs_java
def test_meteor_with_a_perfect_and_an_empty_caption():
    from pycocoevalcap.meteor.meteor import Meteor as TheirMeteor

    corpus = [
        ("a dog runs on grass", ["a dog runs on grass", "a pet"]),
        ("", ["a cat"]),
        ("A café’s\nsofa ||| here", ["couches in a café"]),
    ]
    ours = Meteor().scores(Corpus([Sample(None, *pair) for pair in corpus]))
    assert ours["METEOR"] == pytest.approx(TheirMeteor().compute_score(*tokenized(corpus))[0], abs=1e-9)


@pytest.mark.parametrize("name", ["karpathy_test", "nocaps_val"])
def test_the_published_scores(shared, name):
    folder = shared / "benchmark-files"
    photos, results = read_captions(folder / f"{name}_references.json"), read_results(folder / f"{name}_results.json")
    has_java = shutil.which("java") is not None
    ours = Suite(java=has_java).scores(
        [Sample(key, results[key], p.captions, None, p.domain) for key, p in photos.items()]
    )
    published = read(folder / "published_scores.json")[f"{name}_results.json"]
    assert ours.keys() == published.keys()
    for group, theirs in published.items():
        names = theirs.keys() - {"SPICE", "bleu_counts"} - (set() if has_java else {"METEOR"})
        assert {name: round(ours[group][name], 3) for name in names} == {name: theirs[name] for name in names}
