"""Turning whatever goes wrong in a file into one printable line that names the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from zipfile import BadZipFile
from zlib import error as ZlibError

from rangeguard.core.errors import RangeguardError
from rangeguard.core.files import StrPath
from rangeguard.core.text import printable

# What the format libraries raise for damaged bytes while their rows are read.
_DAMAGE = (ValueError, KeyError, EOFError, OverflowError, RuntimeError, BadZipFile, ZlibError)


@contextmanager
def blame(path: StrPath) -> Iterator[None]:
    try:
        yield
    except (OSError, MemoryError, *_DAMAGE) as error:
        cause = f"is damaged or cut short ({str(error)[:200]}); copy or export it again"
        if isinstance(error, RangeguardError):
            cause = str(error)
        elif isinstance(error, MemoryError):
            cause = "does not fit in memory; split the data"
        elif isinstance(error, OSError) and error.filename:
            cause = f"cannot be opened ({error.strerror}); check the path"
        raise RangeguardError(printable(f"{path}: {cause}")) from error
