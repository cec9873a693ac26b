"""Sentence case. People who type captions write "tv" and "wii", and a few shout, and a model would learn both."""

from noc_lightning.text.vocabulary import WORD

# None of these is also a common word, as "china", "polish" and "apple" are.
_NAMES = """ATM ATV BBQ BMW BMX CD DJ DVD LCD NASA PC RV SUV TV UK USA USB
Adidas Amtrak Android Christmas Coca-Cola Disney Halloween iMac iPad iPhone iPod Lego MacBook Nintendo Pepsi PlayStation
Samsung Santa Wii Xbox
African American Arabic Asian Australian British Canadian Chinese Dutch English European French German Greek Hawaiian
Indian Irish Italian Japanese Korean Mexican Russian Siamese Spanish Victorian London Paris""".split()
_SPELLINGS = {name.lower(): name for name in _NAMES} | {f"{name.lower()}s": f"{name}s" for name in _NAMES}


def sentence_case(text: str) -> str:
    """A capital first letter, and common names and acronyms as they are spelled. Other capitals stay."""
    text = text.lower() if text.isupper() else text
    text = WORD.sub(lambda word: _SPELLINGS.get(word[0].lower(), word[0]), text)
    has_own_capitals = not text.partition(" ")[0].islower()  # "iPhone"
    return text if has_own_capitals else text[:1].upper() + text[1:]
