"""Making forced objects fit their sentence. A model that never saw a word cannot know its number or its article."""

from collections.abc import Sequence

from noc_lightning.text import grammar
from noc_lightning.text.names import Mentions, ObjectName
from noc_lightning.text.tagging import usual_tag

_ONE = frozenset(["a", "an", "one", "another", "single"])
_MANY = frozenset("two three four five six seven eight nine ten several many few multiple these those".split())
_MANY_OF = frozenset("couple group herd flock bunch pair row stack pile number".split())


def fit_objects(text: str, objects: Sequence[tuple[ObjectName, ObjectName]]) -> str:
    """For each pair (stand-in, object), write the object in the place of the stand-in, in the right number."""
    words = text.split()
    for stand_in, item in objects:
        mentions = Mentions([stand_in]).find(words)
        for start, end, _ in reversed(mentions if stand_in == item else mentions[:1]):
            cue = start - 1
            while cue > 0 and words[cue] not in _ONE | _MANY and usual_tag(words[cue]) == "JJ":
                cue -= 1
            word = words[cue] if cue >= 0 else ""
            says_many = word in _MANY or (word == "of" and cue > 0 and words[cue - 1] in _MANY_OF)
            was_many = " ".join(words[start:end]) != stand_in.name.lower() and grammar.is_plural(words[end - 1])
            is_modifier = end < len(words) and usual_tag(words[end]).startswith("NN")
            words[start:end] = [item.written(word not in _ONE and (was_many or (says_many and not is_modifier)))]
            if word in ("a", "an") and grammar.takes_no_article(item.name) and not is_modifier:
                words[cue] = ""
        words = [word for word in words if word]
    return " ".join(grammar.mend_articles(words)) if objects else text
