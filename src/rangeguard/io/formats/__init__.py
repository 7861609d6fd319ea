"""One reader per container. Each is imported, with its library, when its format is met.

A reader reports what the file declares, and guesses nothing about what its numbers mean.
"""

import re
import warnings
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

from rangeguard.core.errors import RangeguardError
from rangeguard.io.variable import Variable

IMAGES = r"(?i)\.(jpe?g|png|tiff?|bmp)"
_SUFFIXES = {
    r"(?i)\.xls[xm]": "workbook.open_workbook",
    r"(?i)\.(s\d+p|ts)": "sweeps.open_touchstone",
    r"(?i)\.ffe": "sweeps.open_far_field",
    r"(?i)\.(jsonl|ndjson)": "recording.open_recording",
    IMAGES: "chips.open_image",
}
# Raw MSTAR chips end in a number.
_OTHERS = r"(?i)\.(np[yz]|mat|h5|hdf5?|nc4?|parquet|pq|xls|[ct]sv|tab|txt|dat|asc|\d+)"
# Here the contents decide, since .mat, .dat and .txt each stand for several formats.
_SIGNATURES = {
    rb"\x93NUMPY": "numpy_arrays.open_npy",
    rb"PK(\x03\x04|\x05\x06)": "numpy_arrays.open_npz",
    rb"(.{512}|.{1024}|.{2048})?\x89HDF\r\n": "isolated.open_isolated",
    rb"CDF[\x01\x02]": "netcdf.open_netcdf",
    rb".{124}(\x00\x01IM|\x01\x00MI)": "matlab.open_matlab",
    rb"(.\0\0\0.{8}[\0\1]\0\0\0|\0\0[\3\4].{9}\0\0\0[\0\1])": "nested.open_level_4",
    rb"PAR1": "parquet.open_parquet",
    rb"\s*\[PhoenixHeader": "chips.open_mstar",
}
_REFUSED = {
    rb"\Z": "is empty; give a file that holds profiles",
    rb"\x80[\x02-\x05]": "is a pickle, which could run code and is never loaded; save it as .npz",
    rb"\xd0\xcf\x11\xe0": "is an old or encrypted workbook; save it as a plain .xlsx",
    rb"# Created by Octave": "is in Octave's text format; save it with -v7",
}
# Files that are kept beside range profiles, but hold none.
_FOREIGN = {
    r"(?i)\.sigmf(-meta|-data)?": (
        "is a SigMF recording of raw samples; compress its pulses in range, and save them as .npy"
    ),
    r"(?i)\.(stl|obj|ply|off|glb|gltf|fbx|dae|3mf|nas|msh|ste?p|ige?s)": (
        "is a mesh or a CAD model; compute its echoes with a solver, and give the solver's sweeps"
    ),
}


def require_readable_kind(path: Path) -> None:
    for suffix, cause in _FOREIGN.items():
        if re.fullmatch(suffix, path.suffix):
            raise RangeguardError(cause)


def open_variables(path: Path, stack: ExitStack) -> list[Variable]:
    """The variables in a file. They can be read until `stack` closes."""
    if path.exists() and not path.is_file():
        raise RangeguardError("is not a regular file; save the data to a file first")
    with path.open("rb") as file:
        start = file.read(4096)
    require_readable_kind(path)
    for signature, cause in _REFUSED.items():
        if re.match(signature, start):
            raise RangeguardError(cause)
    readers = [each for suffix, each in _SUFFIXES.items() if re.fullmatch(suffix, path.suffix)]
    readers += [each for mark, each in _SIGNATURES.items() if re.match(mark, start, re.DOTALL)]
    module, function = (readers or ["text.open_text"])[0].split(".")
    reader = getattr(import_module(f"{__name__}.{module}"), function)
    try:
        with warnings.catch_warnings(action="ignore"):
            return [variable for variable in reader(path, stack) if variable.size]
    except RangeguardError, OSError, MemoryError:
        raise
    except Exception as error:  # Each library has its own ways to fail on damaged bytes.
        raise ValueError(error) from error


def is_data(path: Path) -> bool:
    """Whether a file in a folder is worth opening."""
    return any(re.fullmatch(suffix, path.suffix) for suffix in (_OTHERS, *_SUFFIXES))
