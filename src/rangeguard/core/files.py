"""Writing that leaves the earlier file whole after a kill or a full disk."""

import errno
import hashlib
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from rangeguard.core.errors import RangeguardError

StrPath = str | os.PathLike[str]

# Lists the files that `own_files` saw written in a folder, as `sha256sum` would.
WRITTEN = ".rangeguard-written"


@contextmanager
def atomic_write(path: StrPath) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` only once it is complete and on disk."""
    require_writable(path)
    target = _resolved(path)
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
    target = _resolved(output)
    if not target.exists():
        return
    for source in (_resolved(path) for path in inputs if path is not None):
        if source.exists() and (target.samefile(source) or source in target.parents):
            raise RangeguardError(f"{output}: is an input of this command; choose another output")


def require_writable(path: StrPath) -> None:
    """Fail before a long job, not after it, if its result could not be written."""
    target = _resolved(path)
    folder = next(parent for parent in (*target.parents, target) if parent.exists())
    if target.exists() and not target.is_file():
        raise RangeguardError(f"{path}: is not a regular file; name a file to write")
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise RangeguardError(f"{path}: cannot be written in {folder}; choose another folder")


@contextmanager
def own_files(folder: Path, names: Sequence[str]) -> Iterator[None]:
    """Guard a block that writes files under names which the user did not choose.

    It may replace only what such a block wrote earlier, and nobody has changed since.
    """
    record, paths = folder / WRITTEN, [folder / name for name in names]
    for path in (*paths, record):
        require_writable(path)
    lines = set(record.read_bytes().splitlines()) if record.exists() else set()
    for path in filter(Path.exists, paths):
        if _checksum_line(path) not in lines:
            raise RangeguardError(
                f"{path}: already exists and is not as this command left it, so it is kept; "
                "choose another folder with -o, or move the file away"
            )
    try:
        yield
    finally:
        if written := set(map(_checksum_line, filter(Path.exists, paths))) - lines:
            with atomic_write(record) as file:
                file.writelines(line + b"\n" for line in sorted(lines | written))


def spreadsheet_text(text: str) -> str:
    """Prefix an apostrophe where a spreadsheet would run the text as a formula."""
    if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r")):
        is_negative_number = text.startswith("-") and text[1:].replace(".", "", 1).isdecimal()
        return text if is_negative_number else f"'{text}"
    return text


def _resolved(path: StrPath) -> Path:
    """`Path.resolve`, with the same error for a loop of links in every version of Python."""
    target = Path(os.path.realpath(path))
    try:
        target.stat()
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise RangeguardError(
                f"{path}: its symbolic links form a loop; remove one, or name another file"
            ) from error
    return target


def _checksum_line(path: Path) -> bytes:
    with path.open("rb") as file:
        return f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {path.name}".encode()
