"""Writing that leaves the earlier file whole after a kill or a full disk."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from rangeguard.core.errors import RangeguardError

StrPath = str | os.PathLike[str]


@contextmanager
def atomic_write(path: StrPath) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` only once it is complete and on disk."""
    require_writable(path)
    target = Path(path).resolve()
    partial = target.with_name(f".{target.name}.{secrets.token_hex(4)}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise RangeguardError(
            f"{path}: cannot be written ({error.strerror or error}); any earlier file is unchanged"
        ) from error
    finally:
        if partial.exists():
            partial.unlink()


def refuse_overwrite(output: StrPath, inputs: Iterable[StrPath | None]) -> None:
    """Refuse an output that is one of the inputs, or an existing file in an input folder."""
    target = Path(output).resolve()
    if not target.exists():
        return
    for source in (Path(path).resolve() for path in inputs if path is not None):
        if source.exists() and (target.samefile(source) or source in target.parents):
            raise RangeguardError(f"{output}: is an input of this command; choose another output")


def require_writable(path: StrPath) -> None:
    """Fail before a long job, not after it, if its result could not be written."""
    target = Path(path).resolve()
    folder = next(parent for parent in (*target.parents, target) if parent.exists())
    if target.exists() and not target.is_file():
        raise RangeguardError(f"{path}: is not a regular file; name a file to write")
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise RangeguardError(f"{path}: cannot be written in {folder}; choose another folder")


def spreadsheet_text(text: str) -> str:
    """Prefix an apostrophe where a spreadsheet would run the text as a formula."""
    if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r")):
        is_negative_number = text.startswith("-") and text[1:].replace(".", "", 1).isdecimal()
        return text if is_negative_number else f"'{text}"
    return text
