"""Errors that a user can mend. The command line prints their message and exits with status 2."""


class InputError(ValueError):
    """A wrong call or bad input."""


class FormatError(InputError):
    """A file does not hold what its format promises."""

    def __init__(self, path: object, cause: str, line: int | None = None) -> None:
        super().__init__(f"{path}{'' if line is None else f', line {line}'}: {cause}")
        self._parts = (path, cause, line)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), self._parts


class PhotoError(FormatError):
    """A file cannot be read as a photo."""


class CheckpointError(FormatError):
    """A checkpoint is damaged, too new, or not the kind that was asked for."""


class DownloadError(InputError):
    """A model or a data file cannot be fetched."""


class ModelError(InputError):
    """A model's files are there, but it cannot be loaded or is not of the kind that is needed."""


class ServerError(InputError):
    """A model's server cannot caption any photo."""


def first_line(error: BaseException) -> str:
    """The gist of another library's error, for use inside one of ours."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:300]
