"""Several files or folders as one data set."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.files import StrPath
from rangeguard.core.profiles import Profiles, concatenate
from rangeguard.core.progress import track
from rangeguard.io.blame import blame, printable
from rangeguard.io.infer.contents import Matrix, open_matrices
from rangeguard.io.infer.decide import Decider
from rangeguard.io.infer.paths import from_paths, list_files
from rangeguard.io.infer.sidecars import Sidecars
from rangeguard.io.layout import Layout
from rangeguard.io.limits import BATCH_VALUES, MAX_PROFILES, MAX_READ_BYTES, require_within
from rangeguard.io.names import listing
from rangeguard.io.options import ROLES, Options, ReadOptions

Paths = StrPath | Sequence[StrPath]

# Enough one-profile files for steady medians, and few enough to keep open.
_SURVEYED_FILES = 64


class DataSet:
    """The files that some paths stand for. A survey of some decides how all are read."""

    def __init__(self, paths: Paths, options: ReadOptions) -> None:
        self._roots = list(map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths))
        if not self._roots:
            raise RangeguardError("no data were named; give a file or a folder")
        self.source = printable(listing(list(map(str, self._roots)), most=3))
        self.options = Options.parse(options)
        self._sidecars = Sidecars(self.options)
        self.files = list_files(self._roots, self._sidecars)

    def inputs(self) -> list[Path]:
        """Every file that reading may open, those of labels included."""
        beside = [path for file in self.files for _, path in self._sidecars.of(file)]
        return [*self.files, *beside, *self._sidecars.given.values()]

    def layouts(self) -> Iterator[Layout]:
        """Each array of profiles in turn. It can be read until the next is asked for."""
        first, total = None, 0
        owners: dict[tuple[str, str], Path] = {}
        for index, layout in self._decided():
            if first is None:
                first, has = layout, {*layout.metadata, *layout.facts}
                by_path = from_paths(self.files, self._roots, first, self.options, self._sidecars)
            with blame(layout.path):
                _require_alike(layout, first, has)
                total += layout.count
                require_within(total, MAX_PROFILES, "profiles with the files before it")
                is_numbered = len(self.files) > 1 and "tracks" in layout.metadata
                for role, values in by_path.items():
                    layout.metadata[role] = np.broadcast_to(values[index], layout.samples.shape[0])
                    layout.notes.append(f"{role}: by the file's path")
                if is_numbered and self.options.track_ids != "shared":
                    layout.track_prefix = f"{layout.path}:"
                    if not self.options.track_ids:
                        _require_new_tracks(layout, owners)
            yield layout

    def batches(self) -> Iterator[Profiles]:
        """All rows in order; those of small files are gathered into batches of a useful size."""
        waiting: list[Profiles] = []
        first_row = rows = 0
        for layout in self.layouts():
            for batch in layout.batches():
                waiting.append(batch)
                rows += len(batch)
                if 2 * rows * batch.profiles[0].size > BATCH_VALUES:
                    yield concatenate(waiting, self.source).replace(first_row=first_row)
                    waiting, first_row, rows = [], first_row + rows, 0
        if waiting:
            yield concatenate(waiting, self.source).replace(first_row=first_row)

    def load(self) -> Profiles:
        """All rows, without holding those of one file twice."""
        parts, size = [], 0
        for layout in self.layouts():
            size += 4 * layout.count * len(layout.positions) * len(layout.channels or [0])
            with blame(layout.path):
                require_within(size, MAX_READ_BYTES, "bytes of profiles to hold in memory")
            start, columns = 0, []
            for batch in layout.batches():
                if not start:
                    amplitudes = np.empty((layout.count, *batch.shape), np.float32)
                amplitudes[start : (start := start + len(batch))] = batch.profiles
                columns.append(batch.columns)
            joined = {name: np.concatenate([each[name] for each in columns]) for name in columns[0]}
            parts.append(batch.replace(profiles=amplitudes, source=self.source, **joined))
        return parts[0] if len(parts) == 1 else concatenate(parts, self.source)

    def _decided(self) -> Iterator[tuple[int, Layout]]:
        """Each layout with the number of its file. Surveyed files stay open for their turn."""
        count = len(self.files)
        with ExitStack() as everything:
            stacks: dict[int, ExitStack] = {}

            def opened(index: int) -> list[Matrix]:
                stack = stacks[index] = everything.enter_context(ExitStack())
                return open_matrices(self.files[index], self.options, self._sidecars, stack)

            surveyed: dict[int, list[Matrix]] = {}
            # Multiples of the golden ratio spread evenly however few of them are taken.
            for step in range(_SURVEYED_FILES):
                size = sum(each.variable.size for found in surveyed.values() for each in found)
                index = int(step * 0.618034 % 1 * count)
                if index not in surveyed and (len(surveyed) < 3 or size < BATCH_VALUES // 8):
                    surveyed[index] = opened(index)
            decider = Decider([each for found in surveyed.values() for each in found], self.options)
            for index in track(range(count), "Reading files") if count > 1 else [0]:
                for matrix in surveyed.pop(index, None) or opened(index):
                    yield index, decider.layout(matrix)
                stacks.pop(index).close()


def _require_alike(layout: Layout, first: Layout, has: set[str]) -> None:
    if len(layout.positions) != len(first.positions):
        raise RangeguardError(
            f"has {len(layout.positions)} cells but {first.path} has {len(first.positions)}; "
            "one data set needs one cell count, so check --orientation and --columns"
        )
    for name in sorted({*layout.metadata, *layout.facts} ^ has):
        remedy = {"cell_m": ", or give --cell-size"} | {k: f", or use --{k} none" for k in ROLES}
        raise RangeguardError(
            f"only one of this file and {first.path} gives the {name}; "
            f"give it in both{remedy.get(name, '')}"
        )
    for name, value in first.facts.items():
        own = layout.facts[name]
        if not (abs(own / value - 1) < 1e-3 if name == "cell_m" else own == value):
            raise RangeguardError(
                f"has {name} {own} but {first.path} has {value}; one data set needs one value"
            )
    layout.facts = first.facts


def _require_new_tracks(layout: Layout, owners: dict[tuple[str, str], Path]) -> None:
    """A track id that comes again with another type is clearly another track."""
    tracks = layout.metadata["tracks"]
    ids, rows = np.unique(tracks, return_index=True)
    types = layout.metadata.get("labels", np.zeros(len(tracks)))[rows]
    for key in zip(map(str, ids), map(str, types), strict=True):
        if owners.setdefault(key, layout.path) != layout.path:
            raise RangeguardError(
                f"has a track {key[0]}, and so has {owners[key]}; give --track-ids shared if it "
                "is one track, or --track-ids per-file if each file numbers its own"
            )
