"""Finished cells on disk, each under a digest of everything that decides it."""

import hashlib
import json
import zlib
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from rangeguard.core.files import StrPath, atomic_write
from rangeguard.experiments.cell import Cell, Scores
from rangeguard.experiments.split import Split


class Store:
    def __init__(self, folder: StrPath, data: Split) -> None:
        self.folder = Path(folder)
        self._context = {"rangeguard": version("rangeguard"), "data": data.digest}

    def key(self, cell: Cell) -> str:
        facts = {**vars(cell), **self._context, "method": cell.method.identity()}
        del facts["noises"]
        text = json.dumps(facts, sort_keys=True, default=repr)
        return hashlib.sha256(text.encode()).hexdigest()[:32]

    def load(self, key: str) -> Scores | None:
        """None if the cell is missing or damaged, so that it runs again."""
        try:
            with self._path(key).open("rb") as file:
                return dict(np.load(file, allow_pickle=False))
        except OSError, ValueError, EOFError, BadZipFile, zlib.error:
            return None

    def holds(self, key: str, cell: Cell) -> bool:
        """Whether the cell is stored, with every noise that it asks for."""
        scores = self.load(key)
        return scores is not None and all(f"{name}_novelty" in scores for name in cell.noises)

    def save(self, key: str, scores: Scores) -> None:
        with atomic_write(self._path(key)) as file:
            np.savez_compressed(file, **scores)  # type: ignore[arg-type]

    def prepare(self) -> None:
        """Find out before the first fit, not after it, that nothing can be stored."""
        self.save("probe", {})
        self.discard(["probe"])

    def discard(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._path(key).unlink(missing_ok=True)

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.npz"
