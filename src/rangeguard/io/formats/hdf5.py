"""HDF5 files, with MATLAB 7.3 and Octave's. Nothing that points into another file is followed."""

import json
import math
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from rangeguard.core.errors import RangeguardError, import_extra
from rangeguard.io import limits
from rangeguard.io.formats.frames import is_frame, read_frame
from rangeguard.io.formats.nested import Node, characters, flatten, matlab_object, with_objects
from rangeguard.io.formats.netcdf import open_netcdf
from rangeguard.io.limits import MAX_ELEMENTS, require_within
from rangeguard.io.variable import Variable, cartesian

_ELSEWHERE = "points into another file, which is never followed; store the data in this one"
# MATLAB's stores for cells and objects, and the search indexes of PyTables.
_PRIVATE = ("#refs#", "#subsystem#", "_i_table")
_BYTES_PER_NAME = 100
_COMPLEX_FIELDS = {("real", "imag"), ("re", "im"), ("r", "i")}
_NETCDF = {"_NCProperties", "_Netcdf4Dimid", "scale_factor", "add_offset", "_FillValue"}


def open_hdf5(path: Path, stack: ExitStack, allow: Callable[[int], None]) -> Iterable[Variable]:
    """`allow` is called before each step, with the bytes that it may have to read."""
    # The cache holds a row of long chunks, which each batch would otherwise unpack again.
    file = stack.enter_context(h5py.File(path, "r", rdcc_nbytes=2**28, rdcc_nslots=10_007))
    seen, containers, attributes = count(1), set(), set()

    def visit(item: Any, depth: int) -> Node:
        allow(0)
        require_within(depth, limits.MAX_NESTING, "levels of nesting", "save plain matrices")
        require_within(next(seen), MAX_ELEMENTS, "cells and fields or more")
        attributes.update(said := set(item.attrs))
        if said & {"MATLAB_sparse", "MATLAB_object_decode"}:
            return matlab_object(_text(item.attrs.get("MATLAB_class", "object")))
        # A container met twice may hold itself, or multiply at every level.
        if item.id in containers or isinstance(item, h5py.Datatype):
            return {}
        if isinstance(item, h5py.Group) or h5py.check_ref_dtype(item.dtype):
            containers.add(item.id)
        if isinstance(item, h5py.Group):
            # A soft link only names something again, and could lead through an external one.
            links = {name: item.get(name, getlink=True) for name in item}
            children = {
                name: visit(item[name], depth + 1)
                if isinstance(link, h5py.HardLink)
                else Variable.unreadable("", _ELSEWHERE)
                for name, link in links.items()
                if not isinstance(link, h5py.SoftLink) and name not in _PRIVATE
            }
            if is_frame(item):
                # Its reader would follow any link, so there must be none.
                parts = [each.fault for each in flatten(children)]
                if _ELSEWHERE in parts or _has_soft_links(item):
                    return Variable.unreadable("", _ELSEWHERE)
                return read_frame(item, stack, allow)
            is_octave = "OCTAVE_NEW_FORMAT" in said
            return _octave(children) if is_octave else _settings(item.attrs) | children
        if item.is_virtual or item.external:
            return Variable.unreadable("", _ELSEWHERE)
        if item.shape is None or said & {"MATLAB_empty", "OCTAVE_EMPTY_MATRIX"}:
            return Variable.of("", [])
        require_within(item.nbytes, limits.MAX_ARRAY_BYTES, "bytes in one array")
        require_within(math.prod(item.chunks or ()) * item.dtype.itemsize, 10**9, "bytes per chunk")
        if h5py.check_ref_dtype(item.dtype) is h5py.Reference:
            require_within(item.size, MAX_ELEMENTS, "cells")
            return [visit(file[reference], depth + 1) for reference in np.ravel(item[()])]
        allow(_BYTES_PER_NAME * item.size if item.dtype.kind in "OS" else 0)
        return _dataset(item)

    found = list(flatten(tree := visit(file, 0)))
    is_netcdf = attributes & _NETCDF or path.suffix.lower().startswith(".nc")
    is_whole = all(each.fault != _ELSEWHERE for each in found)  # xarray and mat-io follow links.
    if is_netcdf and not is_whole:
        raise RangeguardError(_ELSEWHERE)
    if is_whole and "MATLAB_object_decode" in attributes and isinstance(tree, dict):
        allow(10 * path.stat().st_size)  # They are unpacked whole.
        return with_objects(tree, path)
    return open_netcdf(path, stack, "h5netcdf") if is_netcdf else found


def _has_soft_links(group: Any) -> bool:
    """Whether there is one anywhere below the group."""
    return bool(group.visititems_links(lambda _, link: isinstance(link, h5py.SoftLink) or None))


def _dataset(dataset: Any) -> Node:
    filters = dataset.id.get_create_plist()
    for code, *_ in map(filters.get_filter, range(filters.get_nfilters())):
        if not h5py.h5z.filter_avail(code):
            import_extra("hdf5plugin", "hdf5-filters")
    is_matlab, fields = "MATLAB_class" in dataset.attrs, dataset.dtype.names
    if h5py.check_string_dtype(dataset.dtype):
        require_within(dataset.size, limits.MAX_PROFILES, "names")
        texts = np.ravel(dataset.asstr("utf-8")[...]).tolist()
        if len(texts) == 1 and texts[0].startswith("{"):
            with suppress(ValueError):  # Recorders keep their settings as JSON.
                return _settings(json.loads(texts[0]))
        return Variable.of("", [text[: limits.MAX_TEXT_CHARACTERS] for text in texts])
    if fields == ("base", "limit", "increment"):  # Octave's 0:359
        base, limit, step = dataset[()].item()
        require_within(size := int((limit - base) / (step or 1) + 1 + 1e-9), MAX_ELEMENTS, "steps")
        return Variable.of("", base + step * np.arange(size))
    if fields not in _COMPLEX_FIELDS and dataset.dtype.kind not in "biufc":
        return Variable.unreadable("", f"holds values of type {dataset.dtype}; save plain numbers")
    if _text(dataset.attrs.get("MATLAB_class")) == "char":
        require_within(dataset.size * 4, limits.MAX_LOADED_BYTES, "bytes of text")
        return characters(np.atleast_2d(dataset[()]).T)
    axes = [axis.label for axis in dataset.dims] if "DIMENSION_LABELS" in dataset.attrs else []
    variable = Variable.of("", dataset, axes, _text(dataset.attrs.get("units", "")))
    if fields:
        parts = variable.fetch
        variable.dtype = np.dtype(complex)
        variable.fetch = lambda axis, part: cartesian(*map(parts(axis, part).__getitem__, fields))
    # MATLAB writes column-major, so its axes appear reversed.
    return variable.transposed() if is_matlab else variable


def _octave(group: dict[str, Node]) -> Node:
    """Octave saves each variable as a group of its type and its column-major value."""
    kind, value = next(flatten(group["type"])).load().item(), group["value"]
    if "sparse" in kind:
        return matlab_object(kind)
    if isinstance(value, dict) and kind == "cell":
        return [value[key] for key in sorted(value) if key.startswith("_")]
    if not isinstance(value, Variable) or not value.size:
        return value
    if "string" in kind:
        return characters(value.load() if value.is_vector else value.load().T)
    return replace(value.transposed(), dtype=np.dtype(bool) if "bool" in kind else value.dtype)


def _settings(stated: Any) -> dict[str, Node]:
    """The plain numbers among a group's attributes or a JSON object's fields."""
    return {k: Variable.of("", v) for k, v in stated.items() if isinstance(v, float | np.floating)}


def _text(attribute: Any) -> str:
    return attribute.decode(errors="replace") if isinstance(attribute, bytes) else str(attribute)
