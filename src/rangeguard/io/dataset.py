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
from rangeguard.core.text import listing, printable
from rangeguard.io.blame import blame
from rangeguard.io.infer.contents import open_layouts
from rangeguard.io.infer.decide import Decider
from rangeguard.io.infer.paths import from_paths, list_files
from rangeguard.io.infer.sidecars import Sidecars
from rangeguard.io.layout import Layout
from rangeguard.io.limits import BATCH_VALUES, MAX_PROFILES, MAX_READ_BYTES, require_within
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
        self.options = Options(options)
        self.sidecars = Sidecars(self.options)
        self.files = list_files(self._roots, self.sidecars)

    def layouts(self) -> Iterator[Layout]:
        """Each array of profiles in turn. It can be read until the next is asked for."""
        total, owners = 0, dict[tuple[str, str], Path]()
        for index, layout in self._decided():
            if not total:
                first, said = layout, {*layout.metadata, *layout.facts}
                by_path = from_paths(self.files, self._roots, first, self.options, self.sidecars)
            with blame(layout.path):
                _require_alike(layout, first, said)
                require_within(total := total + layout.count, MAX_PROFILES, "profiles or more")
                is_numbered = len(self.files) > 1 and "tracks" in layout.metadata
                for role, values in by_path.items():
                    layout.metadata[role] = np.broadcast_to(values[index], layout.samples.shape[0])
                    layout.notes.append(f"{role}: by the file's path")
                if is_numbered and self.options.track_ids != "shared":
                    layout.track_prefix = f"{layout.path}:"
                if is_numbered and not self.options.track_ids:
                    _require_new_tracks(layout, owners)
            yield layout

    def batches(self) -> Iterator[Profiles]:
        """All rows in order; those of small files are gathered into batches of a useful size."""
        waiting, first_row, rows = [], 0, 0
        for batch in (batch for layout in self.layouts() for batch in layout.batches()):
            waiting.append(batch)
            if 2 * (rows := rows + len(batch)) * batch.profiles[0].size > BATCH_VALUES:
                yield concatenate(waiting, self.source).replace(first_row=first_row)
                waiting, first_row, rows = [], first_row + rows, 0
        if waiting:
            yield concatenate(waiting, self.source).replace(first_row=first_row)

    def load(self) -> Profiles:
        """All rows. They grow in one buffer, since joining the batches would hold them twice."""
        amplitudes, columns = bytearray(), []
        for layout in self.layouts():
            size = 4 * layout.count * len(layout.positions) * len(layout.channels or [0])
            with blame(layout.path):
                require_within(len(amplitudes) + size, MAX_READ_BYTES, "bytes to hold in memory")
            for batch in layout.batches():
                amplitudes += batch.profiles.data
                columns.append(batch.columns)
        joined = {name: np.concatenate([each[name] for each in columns]) for name in columns[0]}
        profiles = np.frombuffer(amplitudes, np.float32).reshape(-1, *batch.shape)
        return batch.replace(profiles=profiles, source=self.source, **joined)

    def _decided(self) -> Iterator[tuple[int, Layout]]:
        """Each layout with the number of its file. Surveyed files stay open to the end."""
        files, options, surveyed = self.files, self.options, dict[int, list[Layout]]()
        with ExitStack() as survey:
            # Multiples of the golden ratio spread evenly however few of them are taken.
            for at in (int(step * 0.618034 % 1 * len(files)) for step in range(_SURVEYED_FILES)):
                size = sum(each.samples.size for found in surveyed.values() for each in found)
                if at not in surveyed and (len(surveyed) < 3 or size < BATCH_VALUES // 8):
                    surveyed[at] = open_layouts(files[at], self.options, self.sidecars, survey)
            decider = Decider([each for found in surveyed.values() for each in found], self.options)
            for at, path in enumerate(track(files, "Reading files") if len(files) > 1 else files):
                with ExitStack() as stack:
                    found = surveyed.get(at) or open_layouts(path, options, self.sidecars, stack)
                    yield from ((at, decider.decided(layout)) for layout in found)


def _require_alike(layout: Layout, first: Layout, said: set[str]) -> None:
    if len(layout.positions) != len(first.positions):
        raise RangeguardError(
            f"has {len(layout.positions)} cells but {first.path} has {len(first.positions)}; "
            "one data set needs one cell count, so check --orientation and --columns"
        )
    for name in sorted({*layout.metadata, *layout.facts} ^ said):
        remedy = {"cell_m": "--cell-size"}.get(name, f"--{name} none" if name in ROLES else "both")
        raise RangeguardError(f"only one of this and {first.path} has {name}; give {remedy}")
    for name, own in layout.facts.items():
        value = first.facts[name]
        if not (abs(own / value - 1) < 1e-3 if name == "cell_m" else own == value):
            raise RangeguardError(f"has {name} {own} but {first.path} has {value}; read them apart")
    layout.facts = first.facts


def _require_new_tracks(layout: Layout, owners: dict[tuple[str, str], Path]) -> None:
    """A track id that comes again with another type is clearly another track."""
    ids, rows = np.unique(layout.metadata["tracks"], return_index=True)
    types = layout.metadata.get("labels", layout.metadata["tracks"])[rows]
    for key in zip(map(str, ids), map(str, types), strict=True):
        if owners.setdefault(key, layout.path) != layout.path:
            raise RangeguardError(
                f"has a track {key[0]}, and so has {owners[key]}; give --track-ids shared if it "
                "is one track, or --track-ids per-file if each file numbers its own"
            )
