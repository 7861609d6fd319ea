"""The files of a data set, and the types, tracks and angles that their paths give."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from rangeguard.core.errors import RangeguardError
from rangeguard.core.text import listing, natural_order, printable
from rangeguard.io.blame import blame
from rangeguard.io.formats import IMAGES, is_data, require_readable_kind
from rangeguard.io.infer.sidecars import Sidecars
from rangeguard.io.layout import Layout
from rangeguard.io.names import GENERIC, SPLITS, role_of, words
from rangeguard.io.options import FROM_PATH, ROLES, Options

_NOT_DATA = {"readme", "license", "licence", "notes", "requirements"}
_PARAMETERS = {"theta", "phi", "az", "azimuth", "aspect", "el", "elev", "pitch", "snr", "track"}
_NOT_TYPES = GENERIC.union(
    _PARAMETERS,
    words("part batch chunk run day file sample set raw echo pass session trial recording"),
    words("monday tuesday wednesday thursday friday saturday sunday"),
)
_ANGLES = {"aspect": "az|azimuth|aspect|phi", "elevation": "el|elev|elevation|depression"}
_DATE = r"(19|20)\d\d[-_]?[01]\d([-_]?[0-3]\d)?"


def list_files(paths: Sequence[Path], sidecars: Sidecars) -> list[Path]:
    """The data files, in order, less those that hold metadata."""
    files: list[Path] = []
    for path in paths:
        with blame(path):
            present = list(_walk(path, set())) if path.is_dir() else []
            found = list(filter(is_data, present)) if path.is_dir() else [path]
        for each in [] if found else present:
            with blame(each):
                require_readable_kind(each)
        with blame(path):
            if not found:
                raise RangeguardError("holds no data files; name a folder or file of profiles")
        # Beside other data, an image is a plot.
        files += [each for each in found if not re.fullmatch(IMAGES, each.suffix)] or found
    return [each for each in files if not sidecars.is_sidecar(each)] or files


def from_paths(
    files: list[Path], roots: list[Path], first: Layout, options: Options, sidecars: Sidecars
) -> dict[str, Sequence[str | float]]:
    """Each file's value for the roles that the paths supply, by request or for want of another."""
    found: dict[str, Sequence[str | float] | None] = {}
    is_one = first.count == 1
    for role in ROLES:
        place = options.places.get(role, "").lower()
        if place not in FROM_PATH and (place or role in first.metadata):
            continue
        if role in _ANGLES and (place or (is_one and len(files) > 1)):
            pattern = rf"(?i)(?<![a-z])(?:{_ANGLES[role]})[_= ]?(-?\d+(?:\.\d+)?)"
            angles = [float(at[1]) for file in files if (at := re.search(pattern, file.stem))]
            found[role] = angles if len(angles) == len(files) else None
            if place and not found[role]:
                raise RangeguardError(f"--{role} {place} needs names such as F15_az_30.5_el_5.mat")
        elif role == "labels" and not place:
            found[role] = sidecars.listed_types(files) or _types(files, roots, is_one)
        elif place and role in ("labels", "categories"):
            found[role] = _folders(files) if place == "folder" else _names(files, is_one, place)
        elif place:
            found[role] = [str(file.parent if place == "folder" else file) for file in files]
    return {role: values for role, values in found.items() if values}


def _types(files: list[Path], roots: list[Path], is_one_each: bool) -> list[str] | None:
    """Each file's type, from its folder or its name, whichever alone tells the files apart."""
    folders, names = _folders(files), _names(files, is_one_each, "filename")
    by_folder, by_name = (all(map(_is_type, set(each))) for each in (folders, names))
    if by_folder and len(set(folders)) > 1:
        if by_name and not is_one_each and len({*zip(folders, names, strict=True)}) > len({*names}):
            a, b = (printable(listing(sorted(set(each)), 3)) for each in (folders, names))
            remedy = "give --labels folder, filename or none"
            raise RangeguardError(f"the types may be the folders {a} or the files {b}; {remedy}")
        return folders
    if by_name and (len(set(names)) > 1 or len(set(folders)) > 1):
        return _names(files, is_one_each, "")
    return folders if by_folder and any(map(Path.is_dir, roots)) else None


def _folders(files: list[Path]) -> list[str]:
    """The first folder in which the paths differ, passing over drives, and train and test."""
    folders = [Path(os.path.abspath(file)).parent.parts[1:] for file in files]  # noqa: PTH100
    splits = {n for each in {*folders} for n in each if words(n) & SPLITS and words(n) <= GENERIC}
    distinct = {each: [name for name in each if name not in splits] or [""] for each in {*folders}}
    levels = zip(*distinct.values(), strict=False)
    depth = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return [distinct[each][min(depth, len(distinct[each]) - 1)] for each in folders]


def _names(files: list[Path], is_one_each: bool, place: str) -> list[str]:
    """Each name without its parameters and counter: F15_hrrp_theta_75.0 and F15_002 are F15."""
    names = [_subject(file.stem) for file in files]
    stems = [re.sub(r"[-_]?[0-9]+$", "", name) for name in names]
    numbers = defaultdict(set)
    counted = set(stems) if place == "prefix" else set()
    for name, stem in zip(names, stems, strict=True):
        end = name[len(stem) :] * (role_of(stem) != "labels")  # class_1 is a whole name.
        if re.fullmatch(r"[-_]?0\d+", end):
            counted.add(stem)
        elif end and not (stem and end.isdecimal()):  # So is F16.
            numbers[stem].add(int(end.lstrip("-_")))
    runs = [each for stem, each in numbers.items() if stem not in counted]
    is_run = all(min(each) <= 1 and max(each) - min(each) < len(each) for each in runs)
    is_shared = any(len(each) > 1 for each in runs)
    are_designations = all(re.fullmatch(r"[A-Z]?[A-Za-z]{0,2}", stem) for stem in numbers)
    if (is_one_each and is_shared) or (is_run and not are_designations):
        counted |= numbers.keys()
    elif is_shared and is_run == are_designations and not place:
        raise RangeguardError(
            f"the numbers in {printable(listing(names, 4))} may be part of the types or count the "
            "files; give --labels filename to keep them, --labels prefix to drop them, or none"
        )
    return [stem if stem in counted else name for name, stem in zip(names, stems, strict=True)]


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    for path in sorted(folder.iterdir(), key=lambda each: natural_order(each.name)):
        if path.name.startswith((".", "~$", "__MACOSX")) or path.stem.lower() in _NOT_DATA:
            continue
        if path.is_dir():
            yield from _walk(path, visited)
        else:
            yield path


def _subject(stem: str) -> str:
    kept: list[str] = []
    for part in re.split(r"[_ ]+", stem):
        if kept and (words(part) & _PARAMETERS or re.fullmatch(r"-?\d+\.\d+", part)):
            break
        if part.lower() not in GENERIC:
            kept.append(part)
    return "_".join(kept)


def _is_type(name: str) -> bool:
    said = {word for word in words(name) if not word.isdecimal()}
    return bool(name) and not (said and said <= _NOT_TYPES) and not re.fullmatch(_DATE, name)
