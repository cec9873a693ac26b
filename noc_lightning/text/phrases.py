"""A text's noun phrases, and where a sentence could end early."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from noc_lightning.text import grammar
from noc_lightning.text.prose import Token, is_english, split_sentences
from noc_lightning.text.roles import roles_of

# In the letters of roles.py. Without a determiner, a comma parts two phrases, as in a list of tags.
_PHRASE = re.compile(
    r"""(?: (?P<determiner> D+C? | C | (?<=') ) (?: R*(?:[JE]|(?<![NP])G)[,&]? | [NPC] | N&(?=J) | S(?=N) ){0,12}
          | (?: J(?:&(?=J))? | [NP] ){0,12} )
        (?: [NP] (?: C(?![JNS]) )? | S )""",
    re.VERBOSE,
)
_BEGIN_A_PHRASE = frozenset("in on at with near next by beside behind under inside during while that".split())


@dataclass(frozen=True, eq=False)
class Phrase:
    """A noun with the words before it that belong to it: "my sister's | old brown dog".

    Attributes:
        source: The whole text.
        sentence: The tokens of its sentence, which `roles` describes and the three positions count.
        first: Where its determiner or its possessor begins.
        body: Where the words after those begin.
        last: Its noun.
        is_english: Its sentence is.
    """

    source: str
    sentence: Sequence[Token]
    roles: str
    first: int
    body: int
    last: int
    is_english: bool

    @property
    def start(self) -> int:
        return self.sentence[self.first].start

    @property
    def end(self) -> int:
        return self.sentence[self.last].end

    @property
    def tokens(self) -> Sequence[Token]:
        """Those of the body."""
        return self.sentence[self.body : self.last + 1]

    @property
    def text(self) -> str:
        """The body, as written."""
        return self.source[self.tokens[0].start : self.end]

    @property
    def words(self) -> list[str]:
        """The body in lower case, with the noun in the singular."""
        *modifiers, noun = _lower(self.tokens)
        return [*modifiers, grammar.singular(noun) if self.is_plural else noun]

    @property
    def determiner(self) -> list[str]:
        return _lower(self.sentence[self.first : self.body])

    @property
    def before(self) -> list[str]:
        return _lower(self.sentence[: self.first])

    @property
    def after(self) -> list[str]:
        return _lower(self.sentence[self.last + 1 :])

    @property
    def is_plural(self) -> bool:
        return self.roles[self.last] == "S" or self.tokens[-1].text.lower() in ("people", "cattle")

    @property
    def has_possessor(self) -> bool:
        return self.roles[: self.body].endswith("'")

    @property
    def is_torn(self) -> bool:
        """Its first words lie beyond what was taken for the phrase: a "very good" dog."""
        follows_adverb = self.roles[self.first - 1 : self.first + 1] == "RJ"
        has_loose_determiner = re.search(r"D[^NSPV]*$", self.roles[: self.first]) is not None
        return self.first == self.body and (follows_adverb or has_loose_determiner)


def noun_phrases(text: str) -> list[Phrase]:
    """Those that could be a thing, so not "a couple" in "a couple of dogs". A possessor is one of its own too."""
    sentences, phrases = split_sentences(text), list[Phrase]()
    is_all_english = is_english([token.text for tokens in sentences for token in tokens if token.is_word])
    for tokens in sentences:
        words, roles, previous = [token.text for token in tokens if token.is_word], roles_of(tokens), None
        english = is_english(words) and (len(words) > 2 or is_all_english)
        for found in _PHRASE.finditer(roles):
            body, last = max(found.end("determiner"), found.start()), found.end() - 1
            is_possessed = previous is not None and roles[previous.last + 1 : body] == "'"
            first = previous.first if previous and is_possessed else found.start()
            phrases.append(previous := Phrase(text, tokens, roles, first, body, last, english))
    return [phrase for phrase in phrases if phrase.tokens[-1].text.lower() not in grammar.NO_OBJECTS]


def beginnings(sentence: str, fewest_words: int) -> list[str]:
    """The sentence up to each noun phrase that another phrase follows, the longest first: "A dog on a bed" of
    "A dog on a bed in a room"."""
    ends = [phrase.end for phrase in noun_phrases(sentence) if _BEGIN_A_PHRASE.intersection(phrase.after[:1])]
    return [sentence[:end] for end in reversed(ends) if len(sentence[:end].split()) >= fewest_words]


def _lower(tokens: Sequence[Token]) -> list[str]:
    return [token.text.lower() for token in tokens]
