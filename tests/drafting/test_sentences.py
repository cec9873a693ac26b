"""One whole sentence, whatever the model would rather write."""

import pytest
import torch

from noc_lightning.decoding.sampling import greedy
from noc_lightning.drafting.one_sentence import OneSentence
from noc_lightning.networks.image_to_text.tokens import Tokens
from noc_lightning.text.tidying import whole_sentence
from tests.tiny_models import byte_pairs


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("a dog on a couch", "A dog on a couch."),
        ("The image shows a dog.", "A dog."),
        ("In this picture we can see two cats", "Two cats."),
        ("In this photo, a man walks", "A man walks."),
        ("A photo shows people outside", "People outside."),
        ("a photo of an iPod", "An iPod."),
        ("A St. Bernard beside No. 5", "A St. Bernard beside No. 5."),
        ("A bus with the number 7. It is red", "A bus with the number 7."),
        ('A sign says "stop', 'A sign says "stop".'),
        ("", ""),
    ],
)
def test_tidying(written, expected):
    assert whole_sentence(written) == expected


def test_a_cut_caption_loses_its_unfinished_phrase():
    assert whole_sentence("A dog lies on a couch in front of a large", is_cut=True) == "A dog lies on a couch."
    assert whole_sentence("A table with bread, cheese, and a", is_cut=True) == "A table with bread, cheese."


class Recites:
    """Would write its script token by token, and then end."""

    def __init__(self, script, size, end):
        self.script, self.size = iter([*script, *[end] * 20]), size

    def __call__(self, tokens):
        return torch.nn.functional.one_hot(torch.tensor([[next(self.script)]]), self.size).mul(20.0).log_softmax(2)

    def follow(self, parents):
        pass


@pytest.mark.parametrize(
    ("script", "expected"),
    [("a dog. a cat", "a dog"), ("a dog\na cat", "a dog"), ("a 3.5 cat with J. dog! a", "a 3.5 cat with J. dog")],
)
def test_a_sentence_ends_at_its_full_stop_and_not_at_an_abbreviations(script, expected):
    tokens = Tokens(byte_pairs(), [])
    alphabet, marks = tokens.marks(len(tokens.tokenizer), torch.device("cpu"))
    step = OneSentence(Recites(tokens.encode(script), len(tokens.tokenizer), alphabet.end), marks, False)
    assert tokens.decode(greedy(step, 1, alphabet, 20)[0].tokens) == expected
