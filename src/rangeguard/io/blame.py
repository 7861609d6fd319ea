"""Turning whatever goes wrong in a file into one printable line that names the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from zipfile import BadZipFile
from zlib import error as ZlibError

from rangeguard.core.errors import RangeguardError
from rangeguard.core.files import StrPath

# What the format libraries raise for damaged bytes while their rows are read.
_DAMAGE = (ValueError, KeyError, EOFError, OverflowError, RuntimeError, BadZipFile, ZlibError)


def printable(text: str) -> str:
    """Spell out line breaks and terminal escapes."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


@contextmanager
def blame(path: StrPath) -> Iterator[None]:
    try:
        yield
    except (OSError, MemoryError, *_DAMAGE) as error:
        raise RangeguardError(printable(f"{path}: {_explain(error)}")) from error


def _explain(error: BaseException) -> str:
    if isinstance(error, RangeguardError):
        return str(error)
    if isinstance(error, MemoryError):
        return "does not fit in memory; split the data"
    if isinstance(error, OSError) and error.filename:
        return f"cannot be opened ({error.strerror}); check the path"
    return f"is damaged or cut short ({str(error)[:200]}); copy or export it again"
