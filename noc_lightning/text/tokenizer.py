"""The tokens that caption scores are defined on, without Java.

pycocoevalcap runs Stanford's Penn Treebank tokenizer (3.4.1), lower-cases, and drops punctuation. This gives the
same tokens: at each place the longest match among a list of token shapes wins, and the earlier shape on a tie.
"""

import re
from collections.abc import Callable
from functools import lru_cache

NAME = "ptb"

_LETTER = r"(?:[^\W\d_²³¹¼-¾⅐-⅞\U00010000-\U0010ffff]|[\u0300-\u036f\u00ad])"
_ALNUM = rf"(?:{_LETTER}|\d)"
_APOSTROPHE = "['’\u0092]"
_ANY_APOSTROPHE = "['’\u0092`‘‛\u0091]"
_WORD = rf"{_LETTER}{_ALNUM}*(?:[.!?]{_LETTER}{_ALNUM}*)*"
_CLITIC = rf"{_APOSTROPHE}(?i:[msd]|re|ve|ll)"
_NOT = rf"[nN]{_ANY_APOSTROPHE}[tT]"
_INITIALS = r"[A-Za-z](?:\.[A-Za-z])+"
_STEM = rf"(?:[dDoOlL]{_ANY_APOSTROPHE}{_ALNUM})?{_ALNUM}+"
_COMPOUND = rf"{_STEM}(?:[-_‐‑]{_STEM})*"
_DOTTED_COMPOUND = rf"[A-Za-z0-9][A-Za-z0-9.,]*(?:-(?:{_INITIALS}\.|[A-Za-z0-9]+))+"
_SLASHED = r"[A-Za-z0-9]+(?:-[A-Za-z]+){0,2}"
_URL_BODY = r'[^\s"<>|(){}]+[^\s"<>|.!?(){},-]'

# Abbreviations keep their period. Those that are also common words need their capital.
_MAY_END_A_SENTENCE = """jan feb mar apr jun jul aug sept? oct nov dec mon tues? wed thu thurs fri ala ariz calif colo
conn ct dak fla ga ind kans? ky md mich minn mo mont neb nev okla penn tenn va vt wisc? wyo inc cos? corp pp?t[ye]s? ltd
plc rt bancorp bhd assn univ intl sys tel est ext sq jr sr bros ed\\.d ph\\.d blvd rd esq etc al seq bldg"""
_CAPITALISED = "A(?i:z|rk)|D(?i:el)|I(?i:ll)|L(?i:a)|M(?i:ass|iss)|O(?i:re)|P(?i:a)|T(?i:ex)|W(?i:ash)"
_STAND_BEFORE_A_NAME = """mrs? ms drs? profs? sens? reps? attys? lt col gen messrs govs? adm rev maj sgt cpl pvt capt
ste? ave pres lieut hon brig co?mdr pfc spc supts? det mt ft adj adv asst assoc ens insp mlle mme msgr sfc vs alex wm
jos cie cf treas invt elec natl m[ft]g dept ph [a-z]"""
_ODD_WORDS = "cont'd\\.? nor'easter c'mon e'er s'mores ev'ry li'l nat'l"

_SYMBOLS = {
    "(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-",
    "¢": "cents", "£": "#", "€": "$", "¤": "$", "½": "1/2", "¼": "1/4", "¾": "3/4", "⅓": "1/3", "⅔": "2/3",
}  # fmt: skip
_DROPPED = frozenset(["", "''", "'", "``", "`", ".", "?", "!", ",", ":", "-", "--", "...", ";"])
_TWO_WORDS = {"cannot": 3, "gonna": 3, "wanna": 3, "gotta": 3, "lemme": 3, "gimme": 3}


def _any(words: str) -> str:
    return f"(?i:{'|'.join(sorted(words.split(), key=len, reverse=True))})"


def _straight(token: str) -> str:
    return re.sub("[‘‛\u0091]", "`", re.sub(_APOSTROPHE, "'", token))


def _quotes(token: str) -> str:
    return _straight(re.sub("[“«\u0093]", "``", re.sub("[”»\u0094]", "''", token)).replace("‹", "`").replace("›", "'"))


def _brackets(token: str) -> str:
    return token.replace("(", "-lrb-").replace(")", "-rrb-")


def _nothing(token: str) -> str:
    return ""


# A shape's first group is the token. What it matches after that counts for its length, but is read again.
_SHAPES: list[tuple[str, Callable[[str], str]]] = [
    (r"(</?[A-Za-z!?][A-Za-z0-9_:.-]*/?>)", str),
    (r"(&(?i:quot|apos|nbsp|mdash|ndash);|[–—―\u0096\u0097])", _nothing),
    (r"(&(?i:amp|lt|gt);)", lambda token: {"a": "&", "l": "<", "g": ">"}[token[1].lower()]),
    (r"(&#\d+;)", str),
    (rf"({_WORD}){_CLITIC}", str),
    (rf"([A-Za-z]*[A-MO-Za-mo-z]){_NOT}", str),
    (rf"({_WORD})", str),
    (rf"({_APOSTROPHE}(?i:n{_APOSTROPHE}|em|[2-9]0s|till?|cause)|(?i:dunkin|somethin|ol|[ldj]){_APOSTROPHE})", str),
    (r"([’\u0092][nN]|'[nN](?= ))", str),
    (rf"([A-HJ-XZn]{_ANY_APOSTROPHE}{_LETTER}{{2,}}|[oO]{_ANY_APOSTROPHE}[oO])", str),
    (rf"({_LETTER}+[aeiouyAEIOUY]{_ANY_APOSTROPHE}[aeiouA-Z]{_LETTER}*)", str),
    (rf"({_any(_ODD_WORDS)})", str),
    (rf"([yY]{_APOSTROPHE}){_LETTER}", str),
    (r"('[tT])(?i:is|was)", str),
    (rf"((?i:https?)://{_URL_BODY})", str),
    (
        rf"((?:(?i:www)\.(?:[^\s\"<>|.!?(){{}},]+\.)+[a-zA-Z]{{2,4}}|(?:[a-z#%&*+~]+\.)+(?i:com|net|org|edu))(?:/{_URL_BODY})?)",
        str,
    ),
    (r'([A-Za-z0-9][^\s"<>|(){}]*@(?:[^\s"<>|(){}.]+\.)*[^\s"<>|(){}.]+)', str),
    (rf"(@[A-Za-z_][A-Za-z_0-9]*|#{_LETTER}+)", str),
    (rf"({_CLITIC}|{_NOT})[^A-Za-z]", _straight),
    (r"(\d{1,2}[-/]\d{1,2}[-/]\d{2,4})", str),
    (r"([-+]?(?:\d*(?:[.:,]\d+)+|\d+))", str),
    (r"((?:\d{1,4}[-\u00a0])?\d{1,4}(?:\\?/|⁄)\d{1,4})", str),
    (r"((?i:-[lr][rcs]b-|pro-|anti-|s&p-500|s&ls|c\+\+|[cf]#))", str),
    (rf"({_APOSTROPHE}\d\d) ", str),
    (rf"({_SLASHED}(?:\\?/{_SLASHED}){{1,2}})", str),
    (r"([A-Z]*\$|#+|@+|_+|\*+|[?!]+|<<|>>)", str),
    (rf"((?:{_any(_MAY_END_A_SENTENCE)}|{_CAPITALISED})\.).{{0,2}}", str),
    (rf"((?:{_INITIALS}|{_any(_STAND_BEFORE_A_NAME)})\.)", str),
    (r"((?i:ca|figs?|prop|nos?|art|pp|op)\.) ?\d", str),
    (rf"((?:{_WORD}|{_COMPOUND}|{_DOTTED_COMPOUND})\.)[,;:]", str),
    (r"((?:\(\d{2,3}\)\u00a0?|\+{0,2}(?:\d{2,4}[-\u00a0])?\d{2,4}[-\u00a0])\d{3,4}[-\u00a0]?\d{3,5})", _brackets),
    (r"([<>]?[:;=][-o*']?[()DPdpO\\{@|\[\]])[^A-Za-z0-9]", _brackets),
    (r"([-^x=~<>']_[-^x=~<>'])", str),
    (r"(-{5,})", str),
    (r'(-+|\.{3,}|…|"|\'\')', _nothing),
    (rf"({_DOTTED_COMPOUND})", str),
    (rf"({_COMPOUND})", str),
    (r"([A-Z]+(?:(?:&(?i:amp);|[+&])[A-Z]+)+)", lambda token: re.sub("&(?i:amp);", "&", token)),
    (r"(')[A-Za-z]\S", _nothing),
    (rf"({_CLITIC}|{_NOT})", _straight),
    ("([`‘’‚‛“”„‟‹›«»\u0091-\u0094]{1,2})", _quotes),
    (r"([!-~¡-¬®-¿×÷†-‣‰-‸※€™℃℉⅓-⅞←-⯿、。！-～])", lambda token: _SYMBOLS.get(token, token)),
    (r"(.)", _nothing),  # emoji and control characters, which Stanford's tokenizer also deletes
]
_PATTERNS = [(re.compile(shape), spell) for shape, spell in _SHAPES]

# The few tokens that hold a space: mixed fractions and telephone numbers.
_SPACED = re.compile(
    r"(?<![\w.,:/-])(?:\d{1,4} \d{1,4}/\d|(?:\(\d{2,3}\) ?|\+{0,2}(?:\d{2,4}[- ])?\d{2,4}[- ])\d{3,4}[- ]?\d{3,5})"
)
_SENTENCE_STARTS = """A About According Additionally After An As At But Earlier He Her Here However If In It Last Many
More Mr. Ms. Now Once One Other Our She Since So Some Such That The Their Then There These They This We What When While
Yet You"""
_STARTS = frozenset(_SENTENCE_STARTS.lower().split())
_LONGEST_RUN = 200  # longer runs without a space are cut, which keeps the work linear


def tokenize(caption: str) -> list[str]:
    """Lower-case tokens without punctuation. Line ends, tabs and `|||` count as spaces."""
    chunks = caption.replace("|||", " ").split()
    tokens: list[str] = []
    if not caption.replace(" ", "").rstrip(".").isalpha():
        chunks = _SPACED.sub(lambda match: match[0].replace(" ", "\u00a0"), " ".join(chunks)).split(" ")
    for position, chunk in enumerate(chunks, 1):
        if chunk.isascii() and chunk.isalpha() and (word := chunk.lower()) not in _TWO_WORDS:
            tokens.append(word)
            continue
        following = chunks[position] if position < len(chunks) else "A"  # in a corpus, most next captions start so
        opens_sentence = following[:1].isupper() and following.lower() in _STARTS
        for start in range(0, len(chunk), _LONGEST_RUN):
            tokens += _split(chunk[start : start + _LONGEST_RUN], following[:1].isdigit(), opens_sentence)
    return tokens


@lru_cache(maxsize=1 << 16)
def _split(chunk: str, before_number: bool, before_sentence: bool) -> tuple[str, ...]:
    text, position, tokens = chunk + (" 0" if before_number else " x"), 0, []
    while position < len(chunk):
        matches = ((match, spell) for pattern, spell in _PATTERNS if (match := pattern.match(text, position)))
        match, spell = max(matches, key=lambda found: found[0].end())
        token, position = spell(match[1]).replace("\u00ad", "").lower(), match.end(1)
        if before_sentence and position == len(chunk) and re.fullmatch(r"[a-z]\.", token):
            token = token[0]  # the period ends a sentence, not an initial
        cut = _TWO_WORDS.get(token)
        tokens += [token[:cut], token[cut:]] if cut else [token]
    return tuple(token for token in tokens if token not in _DROPPED)
