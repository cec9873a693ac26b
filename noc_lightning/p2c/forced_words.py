"""Making forced objects fit their sentence. A model that never saw a word cannot know its number or its article."""

from collections.abc import Sequence

from noc_lightning.text import grammar
from noc_lightning.text.names import Mentions, ObjectName
from noc_lightning.text.tagging import usual_tag


def fit_objects(text: str, objects: Sequence[tuple[ObjectName, ObjectName]]) -> str:
    """For each pair (stand-in, object), write the object in the place of the stand-in, in the right number."""
    words = text.split()
    for stand_in, item in objects:
        mentions = Mentions([stand_in]).find(words)
        for start, end, _ in reversed(mentions if stand_in == item else mentions[:1]):
            is_modifier = end < len(words) and usual_tag(words[end]).startswith("NN")
            many = None if is_modifier else grammar.wants_plural(words, start)
            if many is None:
                many = " ".join(words[start:end]) != stand_in.name.lower() and grammar.is_plural(words[end - 1])
            opener = grammar.phrase_opener(words, start)
            words[start:end] = [item.written(many)]
            if opener >= 0 and words[opener] in ("a", "an") and grammar.takes_no_article(item.name) and not is_modifier:
                del words[opener]
    return " ".join(grammar.mend_articles(words)) if objects else text
