"""jsonargparse's nested reports, as one line that names the setting."""

import inspect
import re
from difflib import get_close_matches

from pytorch_lightning import Trainer

import noc_lightning
from noc_lightning.core.errors import InputError, first_line
from noc_lightning.core.parts import PUBLIC_NAMES, constructor_arguments

_NO_NEWS = re.compile(
    r"$|Does not validate|Subtypes:|Errors:|Given value|Expected a <class 'NoneType'>|Expected a path but|Problem with"
)


def gist(report: str) -> str:
    keys = [key for key in re.findall(r'Parser key "([^"]+)"', report) if key != "config"]
    lines = (line.strip(" -") for line in re.sub(r'Parser key "[^"]+":', "", report).splitlines())
    cause = next((line for line in lines if not _NO_NEWS.match(line)), first_line(ValueError(report)))
    cause = re.sub(r"<class '(?:\w+\.)*(\w+)'>", r"\1", cause).replace("a typing.Literal", "one of ").rstrip(".")
    if cause.startswith("Expected") and "Got" not in cause and (given := re.search(r"Given value: (.{1,60})", report)):
        cause += f", not {given[1]}"
    unknown = re.search(r"(?:Option|attribute|arguments:) '?-*([\w.]+)", cause)
    guesses = get_close_matches(unknown[1].rpartition(".")[2], _known_names(), 1, 0.75) if unknown else []
    advice = "".join(f" Did you mean {name}?" for name in guesses if unknown and not unknown[1].endswith(name))
    return f"{'.'.join(keys)}{': ' if keys else ''}{cause}.{advice}"


def our_cause(error: BaseException) -> InputError | None:
    """The error that one of our constructors raised, which jsonargparse wraps in its own."""
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, InputError):
        cause = cause.__cause__ or cause.__context__
    return cause


def _known_names() -> set[str]:
    arguments = set(inspect.signature(Trainer.__init__).parameters)
    for name in PUBLIC_NAMES:
        arguments.update(constructor_arguments(getattr(noc_lightning, name)))
    return {*arguments, *PUBLIC_NAMES, "model", "data", "trainer", "ckpt_path", "config", "seed_everything"}
