"""HDF5 files, MATLAB 7.3 among them. Nothing that points into another file is followed."""

import functools
import math
from contextlib import ExitStack
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.io.formats.nested import MATLAB_OBJECT, Node, characters, flatten
from rangeguard.io.formats.stored import require_storable, spool_rows
from rangeguard.io.limits import (
    BATCH_VALUES,
    MAX_ELEMENTS,
    MAX_LOADED_BYTES,
    MAX_NESTING,
    MAX_PROFILES,
    MAX_TEXT_CHARACTERS,
    require_within,
)
from rangeguard.io.variable import ALL, Variable, matrix_shape

_ELSEWHERE = "points into another file, which is never followed; store the data in this one"
_COMPLEX_FIELDS = {("real", "imag"), ("re", "im"), ("r", "i")}


def open_hdf5(path: Path, stack: ExitStack) -> list[Variable]:
    file = stack.enter_context(h5py.File(path, "r"))
    seen = count(1)
    containers = set()

    def visit(item: Any, depth: int) -> Node:
        require_within(depth, MAX_NESTING, "levels of nesting", "save plain matrices")
        require_within(next(seen), MAX_ELEMENTS, "cells and fields or more")
        if isinstance(item, h5py.Group) or h5py.check_ref_dtype(item.dtype):
            # A container met twice may hold itself, or multiply at every level.
            if item.id in containers:
                return {}
            containers.add(item.id)
        if isinstance(item, h5py.Group):
            if "MATLAB_sparse" in item.attrs:
                return Variable.unreadable("", MATLAB_OBJECT)
            # A soft link only names something again, and could lead through an external one.
            links = {name: item.get(name, getlink=True) for name in item}
            return {
                name: visit(item[name], depth + 1)
                if isinstance(link, h5py.HardLink)
                else Variable.unreadable("", _ELSEWHERE)
                for name, link in links.items()
                if not isinstance(link, h5py.SoftLink) and name not in ("#refs#", "#subsystem#")
            }
        if not isinstance(item, h5py.Dataset):
            return {}
        if item.is_virtual or item.external:
            return Variable.unreadable("", _ELSEWHERE)
        if item.shape is None or "MATLAB_empty" in item.attrs:
            return Variable.of("", [])
        require_within(math.prod(item.chunks or ()) * item.dtype.itemsize, 10**9, "bytes per chunk")
        if h5py.check_ref_dtype(item.dtype) is h5py.Reference:
            require_within(item.size, MAX_ELEMENTS, "cells")
            return [visit(file[reference], depth + 1) for reference in np.ravel(item[()])]
        return _variable(item, stack)

    try:
        return list(flatten(visit(file, 0)))
    except TypeError as error:  # How h5py reports a type that it cannot map.
        raise ValueError(error) from error


def _variable(dataset: Any, stack: ExitStack) -> Variable:
    if "MATLAB_object_decode" in dataset.attrs:
        return Variable.unreadable("", MATLAB_OBJECT)
    require_storable(dataset.shape, dataset.dtype)
    matlab_class = dataset.attrs.get("MATLAB_class")
    if h5py.check_string_dtype(dataset.dtype):
        return _text(dataset)
    is_complex = dataset.dtype.names in _COMPLEX_FIELDS
    if not is_complex and dataset.dtype.kind not in "biufc":
        return Variable.unreadable("", f"holds values of type {dataset.dtype}; save plain numbers")
    if matlab_class in (b"char", "char"):
        require_within(dataset.size * 4, MAX_LOADED_BYTES, "bytes of text")
        return characters(np.atleast_2d(dataset[()]).T)
    shape = matrix_shape(dataset.shape)
    axes = [axis for axis, size in enumerate(dataset.shape) if size != 1]

    def fetch(rows: slice, columns: slice) -> Array:
        index = dict(zip(reversed(axes), (columns, rows), strict=False))
        values = dataset[tuple(index.get(axis, 0) for axis in range(dataset.ndim))]
        if is_complex:
            parts, values = values, np.empty(values.shape, complex)
            values.real, values.imag = (parts[name] for name in dataset.dtype.names)
        return np.atleast_2d(values)

    variable = Variable("", shape, np.dtype(complex) if is_complex else dataset.dtype, fetch)
    if dataset.compression and len(axes) == 2:
        variable = _without_rereading(variable, [dataset.chunks[axis] for axis in axes], stack)
    # MATLAB writes column-major, so its axes appear reversed.
    return variable if matlab_class is None else variable.transposed()


def _text(dataset: Any) -> Variable:
    def fetch(rows: slice, columns: slice) -> Array:
        require_within(dataset.size, MAX_PROFILES, "names")
        names = [name[:MAX_TEXT_CHARACTERS] for name in np.ravel(dataset.asstr("utf-8")[...])]
        return np.reshape(names, matrix_shape(dataset.shape))[rows, columns]

    dtype = np.dtype(f"U{max(1, dataset.dtype.itemsize)}")
    return Variable("", matrix_shape(dataset.shape), dtype, fetch)


def _without_rereading(variable: Variable, chunk: list[int], stack: ExitStack) -> Variable:
    """Unpack once a matrix whose long chunks every batch would otherwise unpack again."""
    if variable.shape[0] > variable.shape[1]:
        return _without_rereading(variable.transposed(), chunk[::-1], stack).transposed()
    height, width = variable.shape
    if chunk[1] * height <= BATCH_VALUES or chunk[0] * width >= chunk[1] * height * 4:
        return variable

    @functools.cache
    def unpacked() -> Variable:
        slabs = (variable.fetch(slice(at, at + chunk[0]), ALL) for at in range(0, height, chunk[0]))
        return spool_rows(slabs, width, variable.dtype, stack)

    return replace(variable, fetch=lambda rows, columns: unpacked().fetch(rows, columns))
