"""Where the training loop keeps its progress, so that an interrupted fit resumes."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from rangeguard.core.files import StrPath

_folder: ContextVar[Path | None] = ContextVar("checkpoints", default=None)


@contextmanager
def resumable(folder: StrPath | None) -> Iterator[None]:
    """Keep checkpoints in `folder` inside the block, and delete them once it completes."""
    path = None if folder is None else Path(folder)
    token = _folder.set(path)
    try:
        yield
    finally:
        _folder.reset(token)
    if path is not None:
        for checkpoint in path.glob("*.checkpoint*"):
            checkpoint.unlink()
        with suppress(OSError):
            path.rmdir()


def checkpoint_path(fingerprint: str) -> Path | None:
    """The file for one training run, named by a digest of all that decides its result."""
    folder = _folder.get()
    return None if folder is None else folder / f"{fingerprint}.checkpoint"
