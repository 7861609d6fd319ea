"""The files of a data set, and the types and aspects that their names give."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from rangeguard.core.errors import RangeguardError
from rangeguard.io.blame import blame
from rangeguard.io.formats import IMAGES, is_data
from rangeguard.io.names import GENERIC, SPLITS, natural_order, role_of, words
from rangeguard.io.sidecars import Sidecars

_NOT_DATA = {"readme", "license", "licence", "notes", "requirements"}
_NOT_TYPES = GENERIC | {"part", "batch", "chunk", "run", "day", "file", "sample", "set", "raw"}
_PARAMETERS = {"theta", "phi", "az", "azimuth", "aspect", "el", "elev", "pitch", "snr", "track"}
_ASPECT = re.compile(r"(?i)(?<![a-z])(?:az|azimuth|aspect|phi)[_= ]?(-?\d+(?:\.\d+)?)")


def list_files(paths: Sequence[Path], sidecars: Sidecars, given: set[Path]) -> list[Path]:
    """The data files, in order, less those that hold metadata or are `given` for it."""
    files: list[Path] = []
    for path in paths:
        with blame(path):
            found = list(_walk(path, set())) if path.is_dir() else [path]
            # Beside other data, an image is a plot.
            found = [each for each in found if each.suffix.lower() not in IMAGES] or found
            if not found:
                raise RangeguardError("holds no data files; name a folder or file of profiles")
        files += found
    data = [each for each in files if not sidecars.is_sidecar(each)]
    return [each for each in data if not given or each.resolve() not in given] or files


def type_names(files: list[Path], roots: Sequence[Path], is_one_each: bool) -> list[str] | None:
    """Each file's type, from its folder, else from its name, if either tells the files apart."""
    for names in (folder_names(files), file_names(files, is_one_each)):
        if len(set(names)) > 1 and all(map(_is_type, set(names))):
            return names
    names = folder_names(files)
    is_type_folder = any(map(Path.is_dir, roots)) and len(set(names)) == 1 and _is_type(names[0])
    return names if is_type_folder else None


def folder_names(files: list[Path]) -> list[str]:
    """The first folder in which the paths differ, passing over those such as train and test."""
    folders = [Path(os.path.abspath(file)).parent.parts for file in files]  # noqa: PTH100
    distinct = {each: [name for name in each if not _is_split(name)] or [""] for each in folders}
    levels = zip(*distinct.values(), strict=False)
    depth = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return [distinct[each][min(depth, len(distinct[each]) - 1)] for each in folders]


def file_names(files: list[Path], is_one_each: bool) -> list[str]:
    """Each name without its parameters and counter: F15_hrrp_theta_75.0 and F15_002 are F15."""
    parts = [_split_counter(_subject(file.stem)) for file in files]
    lowest: dict[str, float] = defaultdict(lambda: float("inf"))
    for name, separator, number in parts:
        # F_15 and F16 are types; a counter is padded, or begins near zero.
        is_counter = number.startswith("0") or (bool(separator) and is_one_each)
        value = 0 if is_counter else int(number) if separator else float("inf")
        lowest[name] = min(lowest[name], value)
    return [
        name if lowest[name] < 10 and role_of(name) != "labels" else name + separator + number
        for name, separator, number in parts
    ]


def aspects(files: list[Path]) -> list[float] | None:
    found = [_ASPECT.search(file.stem) for file in files]
    return [float(match[1]) for match in found if match] if all(found) else None


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    for path in sorted(folder.iterdir(), key=lambda each: natural_order(each.name)):
        if path.name.startswith((".", "~$", "__MACOSX")) or path.stem.lower() in _NOT_DATA:
            continue
        if path.is_dir():
            yield from _walk(path, visited)
        elif is_data(path):
            yield path


def _subject(stem: str) -> str:
    kept: list[str] = []
    for part in re.split(r"[_ ]+", stem):
        if kept and (words(part) & _PARAMETERS or re.fullmatch(r"-?\d+\.\d+", part)):
            break
        if part.lower() not in GENERIC:
            kept.append(part)
    return "_".join(kept)


def _split_counter(name: str) -> tuple[str, str, str]:
    match = re.fullmatch(r"(.*?)([-_]?)([0-9]+)", name)
    return (match[1], match[2], match[3]) if match and match[1] else (name, "", "")


def _is_split(name: str) -> bool:
    return bool(words(name) & SPLITS) and words(name) <= GENERIC


def _is_type(name: str) -> bool:
    said = {word for word in words(name) if not word.isdecimal()}
    return bool(name) and not (said and said <= _NOT_TYPES | _PARAMETERS)
