"""Several files or folders as one data set."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.files import StrPath
from rangeguard.core.profiles import Profiles, concatenate
from rangeguard.core.progress import track
from rangeguard.io import folders
from rangeguard.io.blame import blame, printable
from rangeguard.io.layout import Layout, is_file, open_layouts
from rangeguard.io.limits import BATCH_VALUES, MAX_PROFILES, require_within
from rangeguard.io.names import listing
from rangeguard.io.options import ROLES, Options, ReadOptions
from rangeguard.io.orientation import AmbiguousOrientation
from rangeguard.io.sidecars import Sidecars

Paths = StrPath | Sequence[StrPath]


class DataSet:
    """The files that some paths stand for, opened one at a time."""

    def __init__(self, paths: Paths, options: ReadOptions) -> None:
        given = [
            os.fspath(each) for each in ([paths] if isinstance(paths, str | os.PathLike) else paths)
        ]
        if not given:
            raise RangeguardError("no data were named; give a file or a folder")
        self.source = printable(listing(given, most=3))
        self.options = Options.parse(options)
        self._roots = [Path(each) for each in given]
        self._sidecars = Sidecars()
        self._named = {
            Path(each).resolve() for each in self.options.places.values() if is_file(each)
        }
        self.files = folders.list_files(self._roots, self._sidecars, self._named)

    def inputs(self) -> list[Path]:
        """Every file that reading may open, those of labels included."""
        beside = [path for file in self.files for _, path in self._sidecars.of(file)]
        return [*self.files, *beside, *self._named]

    def layouts(self) -> Iterator[Layout]:
        """Each matrix of profiles in turn. It can be read until the next is asked for."""
        options, total = self.options, 0
        first: Layout | None = None
        many = len(self.files) > 1
        for index in track(range(len(self.files)), "Reading files") if many else [0]:
            with ExitStack() as stack:
                for layout in self._open(index, options, stack):
                    if first is None:
                        first = replace(layout, metadata=dict(layout.metadata))
                        from_paths = {role: self._from_paths(role, first) for role in ROLES}
                        options = replace(options, cells=first.samples.shape[1])
                    rows = layout.samples.shape[0]
                    total += rows
                    with blame(layout.path):
                        _require_alike(layout, first)
                        require_within(total, MAX_PROFILES, "profiles with the files before it")
                    if many and "tracks" in layout.metadata:
                        layout.track_prefix = f"{layout.path}:"
                    for role, values in from_paths.items():
                        if values:
                            layout.metadata[role] = np.broadcast_to(values[index], rows)
                            layout.notes.append(f"{role}: by the file's path")
                    yield layout

    def batches(self) -> Iterator[Profiles]:
        """All rows in order; those of small files are gathered into batches of a useful size."""
        waiting: list[Profiles] = []
        first_row = rows = 0
        for layout in self.layouts():
            for batch in layout.batches():
                waiting.append(batch)
                rows += len(batch)
                if 2 * rows * batch.cells > BATCH_VALUES:
                    yield self._joined(waiting, first_row)
                    waiting, first_row, rows = [], first_row + rows, 0
        if waiting:
            yield self._joined(waiting, first_row)

    def _joined(self, parts: list[Profiles], first_row: int) -> Profiles:
        batch = parts[0] if len(parts) == 1 else concatenate(parts, self.source)
        batch.source, batch.first_row = self.source, first_row
        return batch

    def _open(self, index: int, options: Options, stack: ExitStack) -> list[Layout]:
        try:
            return open_layouts(self.files[index], options, self._sidecars, stack)
        except RangeguardError as error:
            cause = error.__cause__
            if index or options.cells or not isinstance(cause, AmbiguousOrientation):
                raise
            # 256 x 300 and 256 x 280 can only be one data set if 256 counts the cells.
            shared = cause.cell_counts
            for other in self.files[1:4]:
                shared &= self._cell_counts(other)
            if len(shared) != 1 or len(cause.cell_counts) == 1:
                raise
            return self._open(index, replace(options, cells=min(shared)), stack)

    def _cell_counts(self, path: Path) -> frozenset[int]:
        with ExitStack() as stack:
            try:
                layout = open_layouts(path, self.options, self._sidecars, stack)[0]
            except RangeguardError as error:
                if isinstance(error.__cause__, AmbiguousOrientation):
                    return error.__cause__.cell_counts
                raise
            return frozenset([layout.samples.shape[1]])

    def _from_paths(self, role: str, first: Layout) -> Sequence[str | float] | None:
        """Each file's value for a role that the paths supply, by request or for want of another."""
        files, is_one_each = self.files, first.samples.shape[0] == 1
        place = self.options.places.get(role, "").lower()
        if not place and role in first.metadata:
            return None
        match role, place:
            case "labels", "":
                listed = self._sidecars.listed_types(files)
                return listed or folders.type_names(files, self._roots, is_one_each)
            case "labels", "folder":
                return folders.folder_names(files)
            case "labels", "filename":
                return folders.file_names(files, is_one_each)
            case "tracks", "folder" | "filename":
                return [str(file.parent if place == "folder" else file) for file in files]
            case "aspect", "" if is_one_each and len(files) > 1:
                return folders.aspects(files)
            case "aspect", "folder" | "filename":
                if place == "filename" and (angles := folders.aspects(files)):
                    return angles
                raise RangeguardError(
                    f"{self.source}: --aspect {place} needs file names such as F15_az_30.5.mat; "
                    "rename the files, or give --aspect none"
                )
        return None


def _require_alike(layout: Layout, first: Layout) -> None:
    if layout.samples.shape[1] != first.samples.shape[1]:
        raise RangeguardError(
            f"has {layout.samples.shape[1]} cells but {first.path} has {first.samples.shape[1]}; "
            "one data set needs one cell count, so check --orientation and --columns"
        )
    for role in ROLES:
        if (role in layout.metadata) != (role in first.metadata):
            raise RangeguardError(
                f"only one of this file and {first.path} gives the {role}; "
                f"give them in both, or use --{role} none"
            )
