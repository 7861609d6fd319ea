"""Labels, tracks, individuals and angles kept in a file of their own."""

import os
import re
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from rangeguard.core.errors import RangeguardError
from rangeguard.io.blame import blame
from rangeguard.io.formats import IMAGES, is_data, open_variables
from rangeguard.io.infer.metadata import Source, as_names, as_sources
from rangeguard.io.names import GENERIC, SPLITS, words
from rangeguard.io.options import FROM_PATH, Options

# Narrower than for variables: class_1.csv and track_1.csv hold profiles.
_ROLES = {"label": "labels", "labels": "labels", "y": "labels", "tracks": "tracks"}
_ROLES |= {"aspect": "aspect", "aspects": "aspect", "azimuths": "aspect"}
_ROLES |= {"individuals": "individuals", "elevations": "elevation"}
_DATA_WORDS = (GENERIC - SPLITS) | {"deg", "db"}


class Sidecars:
    """Pairs data.npy with label.npy, X_train.csv with y_train.csv, f15.mat with f15_labels.txt."""

    def __init__(self, options: Options) -> None:
        places = {k: Path(v) for k, v in options.places.items() if v not in (*FROM_PATH, "none")}
        self.given = {role: path for role, path in places.items() if path.is_file()}
        self._folders: dict[Path, dict[frozenset[str], list[Path]]] = {}

    def of(self, path: Path) -> list[tuple[str, Path]]:
        """Each role with the file beside `path` that gives it."""
        if _role(path) or re.fullmatch(IMAGES, path.suffix):
            return []
        groups = self._groups(path.parent)
        partners = groups.get(_subject(path), [])
        # A bare labels.csv also belongs to the only data in its folder, whatever that is called.
        if _subject(path) and len(groups) == 2 and all(map(_role, groups.get(frozenset(), []))):
            partners = partners + groups.get(frozenset(), [])
        return [(role, each) for each in partners if (role := _role(each))]

    def listed_types(self, files: list[Path]) -> list[str] | None:
        """Each file's type, if a labels file in their common folder has a row for every file."""
        parents = {file.absolute().parent for file in files}
        if len(files) < 2 or len({each.anchor for each in parents}) > 1:
            return None
        folder = Path(os.path.commonpath(list(parents)))
        for path in self._groups(folder).get(frozenset(), []):
            if _role(path) != "labels":
                continue
            with blame(path), ExitStack() as stack:
                table = [each for one in open_variables(path, stack) for each in as_sources(one)]
                if len(table) != 2 or not all(each.variable.is_vector for each in table):
                    continue
                entries, types = (
                    as_names(each.variable.load().ravel()).astype(str) for each in table
                )
                names = [PureWindowsPath(entry).as_posix() for entry in entries]
                listed = dict(zip(names, types.tolist(), strict=True))
                found = []
                for file in files:
                    keys = (file.absolute().relative_to(folder).as_posix(), file.name, file.stem)
                    if not (name := next(filter(None, map(listed.get, keys)), None)):
                        raise RangeguardError(
                            f"has no label for {file}; add a row of its name and its label, "
                            "or give --labels folder, filename or none"
                        )
                    found.append(name)
                return found
        return None

    def is_sidecar(self, path: Path) -> bool:
        if not _role(path):
            return any(map(path.samefile, self.given.values())) if path.exists() else False
        subject = _subject(path)
        return not subject or not all(map(_role, self._groups(path.parent).get(subject, [])))

    def _groups(self, folder: Path) -> dict[frozenset[str], list[Path]]:
        if folder not in self._folders:
            groups = self._folders[folder] = {}
            for path in sorted(folder.iterdir()) if os.access(folder, os.R_OK) else []:
                if is_data(path) and not path.name.startswith((".", "~$")):
                    groups.setdefault(_subject(path), []).append(path)
        return self._folders[folder]


def read_sidecar(role: str, path: Path, stack: ExitStack) -> Source:
    with blame(path):
        found = [each for variable in open_variables(path, stack) for each in as_sources(variable)]
        found = [each for each in found if each.role == role] or found
        found = [each for each in found if each.role in (role, None)] or found
        if len(found) != 1:
            raise RangeguardError(
                f"is not one list of {role}; head its column {role!r}, or give --{role} none"
            )
        found[0].variable.require_readable()
    return Source(replace(found[0].variable, name=path.name), role)


def _role(path: Path) -> str | None:
    return next((_ROLES[word] for word in sorted(_words(path)) if word in _ROLES), None)


def _subject(path: Path) -> frozenset[str]:
    return _words(path).difference(_DATA_WORDS, _ROLES)


def _words(path: Path) -> frozenset[str]:
    return words(path.stem.replace(".", "_"))
