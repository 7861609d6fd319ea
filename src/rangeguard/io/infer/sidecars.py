"""Labels, tracks, individuals and angles kept in a file of their own."""

import functools
import os
import re
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from rangeguard.core.errors import RangeguardError
from rangeguard.io.blame import blame
from rangeguard.io.formats import IMAGES, is_data, open_variables
from rangeguard.io.infer.columns import split_columns
from rangeguard.io.infer.metadata import column_of
from rangeguard.io.names import GENERIC, SPLITS, role_of, words
from rangeguard.io.options import FROM_PATH, ROLES, Options
from rangeguard.io.variable import Variable

# Narrower than for variables: class_1.csv and track_1.csv hold profiles.
_ROLES = {role: role for role in ROLES} | {"label": "labels", "y": "labels"}
_ROLES |= {"aspects": "aspect", "azimuths": "aspect", "elevations": "elevation"}
_NO_SUBJECT = frozenset[str]()


class Sidecars:
    """Pairs data.npy with label.npy, X_train.csv with y_train.csv, f15.mat with f15_labels.txt."""

    def __init__(self, options: Options) -> None:
        places = {k: Path(v) for k, v in options.places.items() if v not in (*FROM_PATH, "none")}
        self.given = {role: path for role, path in places.items() if path.is_file()}
        self._groups = functools.cache(_by_subject)

    def of(self, path: Path) -> dict[str, Path]:
        """The file that gives each role for `path`: the one named, or one beside it."""
        groups, (role, subject) = self._groups(path.parent), _parse(path)
        partners = [] if role or re.fullmatch(IMAGES, path.suffix) else groups.get(subject, [])
        # A bare labels.csv also belongs to the only data in its folder, whatever that is called.
        if partners and len(groups) == 2 and all(role for role, _ in groups.get(_NO_SUBJECT, [])):
            partners = groups.get(_NO_SUBJECT, []) + partners
        return {role: each for role, each in partners if role} | self.given

    def is_sidecar(self, path: Path) -> bool:
        role, subject = _parse(path)
        partners = self._groups(path.parent).get(subject, []) if role else []
        is_given = self.given and path.resolve() in map(Path.resolve, self.given.values())
        return bool(is_given or (role and not (subject and all(each for each, _ in partners))))

    def listed_types(self, files: list[Path]) -> list[str] | None:
        """Each file's type, if a labels file in their common folder has a row for every file."""
        parents = {file.absolute().parent for file in files}
        if len(files) < 2 or len({each.anchor for each in parents}) > 1:  # Two drives share none.
            return None
        folder = Path(os.path.commonpath(list(parents)))
        if not (path := dict(self._groups(folder).get(_NO_SUBJECT, [])).get("labels")):
            return None
        with blame(path), ExitStack() as stack:
            table = split_columns(open_variables(path, stack))
            if len(table) != 2 or not all(each.is_vector for each in table):
                return None
            entries, types = (column_of(each, "labels", each.size).astype(str) for each in table)
            listed = {PureWindowsPath(k).as_posix(): v for k, v in zip(entries, types, strict=True)}
            keys = [(f.absolute().relative_to(folder).as_posix(), f.name, f.stem) for f in files]
            found = [str(next(filter(None, map(listed.get, each)), "")) for each in keys]
            if "" in found:
                remedy = "add a row for it, or give --labels folder, filename or none"
                raise RangeguardError(f"has no label for {files[found.index('')]}; {remedy}")
            return found


def read_sidecar(role: str, path: Path, stack: ExitStack) -> Variable:
    with blame(path):
        found = split_columns(open_variables(path, stack))
        wide = [(each, each.columns.names) for each in found if each.columns]
        found += [
            t.column(at) for t, names in wide for at, n in enumerate(names) if role_of(n) == role
        ]
        found = [each for each in found if each.role == role] or found
        found = [each for each in found if each.role in (role, None)] or found
        if len(found) != 1:
            raise RangeguardError(f"is not one list; head a column {role!r}, or give --{role} none")
    return replace(found[0], name=path.name, given_role=role)


def _by_subject(folder: Path) -> dict[frozenset[str], list[tuple[str | None, Path]]]:
    groups: dict[frozenset[str], list[tuple[str | None, Path]]] = {}
    for path in sorted(folder.iterdir()) if os.access(folder, os.R_OK) else []:
        if is_data(path) and not path.name.startswith((".", "~$")):
            role, subject = _parse(path)
            groups.setdefault(subject, []).append((role, path))
    return groups


def _parse(path: Path) -> tuple[str | None, frozenset[str]]:
    """The role that a file's name gives it, if any, and the words that say what it is about."""
    said = words(path.stem.replace(".", "_"))
    role = next((_ROLES[word] for word in sorted(said) if word in _ROLES), None)
    return role, said.difference(GENERIC - SPLITS, _ROLES, ("deg", "db"))
