import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from noc_lightning.text.tokenizer import tokenize
from tests.helpers import read


@pytest.mark.parametrize(
    ("caption", "tokens"),
    [
        ("A man's dog can't sit.", "a man 's dog ca n't sit"),
        ('The "St. Louis" T-shirt (red), $5.50!', "the st. louis t-shirt -lrb- red -rrb- $ 5.50"),
        ("A café’s “menu” 😀", "a café 's menu"),
        ("one\ntwo\r\nthree\tfour|||five", "one two three four five"),
        ("cannot w/o B&W at 10:30 a.m.", "can not w/o b&w at 10:30 a.m."),
        ("dog.The end...", "dog.the end"),
        ("", ""),
    ],
)
def test_worked_examples(caption, tokens):
    assert tokenize(caption) == tokens.split()


@given(st.text(max_size=60))
def test_any_text_gives_lower_case_tokens_without_spaces(text):
    assert all(token and " " not in token and "\n" not in token and token == token.lower() for token in tokenize(text))


@pytest.mark.skipif(shutil.which("java") is None, reason="needs Java")
def test_against_the_java_tokenizer(shared):
    from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

    captions = [
        row["caption"]
        for path in sorted(shared.glob("benchmark-files/*_references.json"))
        for row in read(path)["annotations"]
    ]
    theirs = PTBTokenizer().tokenize({0: [{"caption": caption} for caption in captions]})[0]
    assert len(theirs) == 70_010
    assert sum(" ".join(tokenize(caption)) != tokens for caption, tokens in zip(captions, theirs, strict=True)) <= 7
