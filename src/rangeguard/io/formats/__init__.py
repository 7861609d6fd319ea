"""One reader per container. Each is imported, with its library, when its format is met."""

import re
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

from rangeguard.core.errors import RangeguardError
from rangeguard.io.variable import Variable

IMAGES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp"}
_WORKBOOKS = {".xlsx", ".xlsm"}
_OTHERS = {".npy", ".npz", ".mat", ".h5", ".hdf5", ".hdf", ".parquet", ".pq", ".xls"}
_OTHERS |= {".csv", ".tsv", ".tab", ".txt", ".dat", ".asc"}

# Contents decide, since .mat, .dat and .txt each stand for several formats.
_SIGNATURES = {
    rb"\x93NUMPY": "numpy_arrays.open_npy",
    rb"PK(\x03\x04|\x05\x06)": "numpy_arrays.open_npz",
    rb"(.{512}|.{1024}|.{2048})?\x89HDF\r\n": "hdf5.open_hdf5",
    rb".{124}(\x00\x01IM|\x01\x00MI)": "matlab.open_matlab",
    rb"PAR1": "parquet.open_parquet",
    rb"\s*\[PhoenixHeader": "chips.open_mstar",
}
_REFUSED = {
    rb"\Z": "is empty; give a file that holds profiles",
    rb"\x80[\x02-\x05]": "is a pickle, which could run code and is never loaded; save it as .npz",
    rb"\xd0\xcf\x11\xe0": "is an old or encrypted workbook; save it as a plain .xlsx",
    rb"# Created by Octave": "is in Octave's text format; save it with -v7",
}


def open_variables(path: Path, stack: ExitStack) -> list[Variable]:
    """The variables in a file. They can be read until `stack` closes."""
    module, function = _reader(path).split(".")
    variables: list[Variable] = getattr(import_module(f"{__name__}.{module}"), function)(
        path, stack
    )
    return [variable for variable in variables if variable.size]


def is_data(path: Path) -> bool:
    """Whether a file in a folder is worth opening. Raw MSTAR chips end in a number."""
    suffix = path.suffix.lower()
    return suffix in IMAGES | _WORKBOOKS | _OTHERS or suffix[1:].isdecimal()


def _reader(path: Path) -> str:
    if path.exists() and not path.is_file():
        raise RangeguardError("is not a regular file; save the data to a file first")
    with path.open("rb") as file:
        start = file.read(4096)
    suffix = path.suffix.lower()
    for signature, cause in _REFUSED.items():
        if re.match(signature, start):
            raise RangeguardError(cause)
    if suffix in _WORKBOOKS:
        return "workbook.open_workbook"
    if suffix in IMAGES:
        return "chips.open_image"
    for signature, reader in _SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            return reader
    return "text.open_text"
