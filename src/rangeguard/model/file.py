"""The model file: a safetensors container with a JSON description and a checksum.

docs/model-format.md specifies it.
"""

import hashlib
import inspect
import json
from collections.abc import Mapping
from dataclasses import asdict, fields
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from rangeguard.calibration.conformal import Calibration, needed_for
from rangeguard.core.errors import RangeguardError
from rangeguard.core.files import StrPath, atomic_write
from rangeguard.core.profiles import ANGLE_COLUMNS, MAX_CELLS, NAME_COLUMNS, Array, Profiles
from rangeguard.graph.runtime import Program
from rangeguard.model.coverage import Coverage, describe_coverage
from rangeguard.model.migration import from_format_1
from rangeguard.model.record import DECIDING_OUTPUTS, Memory, Model, Settings
from rangeguard.model.selftest import SelfTest
from rangeguard.signal.geometry import Geometry
from rangeguard.validation.blocks import HoldOut
from rangeguard.validation.copies import FINGERPRINT_WIDTH

FORMAT_VERSION = 2
PLAIN_FIELDS = ("elevation_deg", "steps", "parameters", "depends_on_gain", "history", "provenance")
PROVENANCE = ("action", "time", "rangeguard", "source", "profiles", "sha256")
HOLD_OUT_ARRAYS = ("blocks", "folds", "order", "passes")
CALIBRATION_ARRAYS = ("novelty", "blocks", "types", "closest", "units")
CALIBRATION_FACTS = {"kind": str, "set_aside": float, "is_from_field": bool}

Arrays = Mapping[str, Array]
Description = Mapping[str, Any]


def save_model(path: StrPath, settings: Settings, model: Model) -> None:
    description = {
        "settings": _described(settings, model),
        "geometry": asdict(model.geometry),
        "types": model.types.tolist(),
        "coverage": [asdict(each) for each in model.coverage],
        **{name: getattr(model, name) for name in PLAIN_FIELDS},
    }
    parts = {
        "graph": np.frombuffer(model.program.graph, dtype=np.uint8),
        "levels": model.levels,
        "fingerprints": model.fingerprints,
    }
    for key, scores in (("calibration", model.calibration), ("too_thin", model.too_thin)):
        if scores is not None:
            description[key] = {name: getattr(scores, name) for name in CALIBRATION_FACTS}
            parts |= {f"{key}.{name}": getattr(scores, name) for name in CALIBRATION_ARRAYS}
    if model.self_test is not None:
        parts |= {f"self_test.{name}": array for name, array in vars(model.self_test).items()}
    if model.memory is not None:
        description["library"], memory_arrays = _stored(model.memory)
        parts |= memory_arrays
    text = json.dumps(description, default=lambda value: value.tolist())
    parts["description"] = np.frombuffer(text.encode(), dtype=np.uint8)
    arrays = {name: np.asarray(part, order="C") for name, part in parts.items() if part is not None}
    header = {"format": "rangeguard", "version": str(FORMAT_VERSION), "sha256": _checksum(arrays)}
    with atomic_write(path) as file:
        file.write(safetensors.numpy.save(arrays, header))


def load_model(path: StrPath) -> tuple[Settings, Model]:
    if not Path(path).is_file():
        raise RangeguardError(f"{path}: no such model file; `rangeguard fit` writes one")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = file.metadata() or {}
            if header.get("format") != "rangeguard":
                raise ValueError("it has no Rangeguard header")
            if int(header["version"]) > FORMAT_VERSION:
                raise _NewerFormatError(header["version"])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header["sha256"] != _checksum(arrays):
            raise ValueError("its checksum does not match")
        description = json.loads(arrays["description"].tobytes())
        if header["version"] == "1":
            description, arrays = from_format_1(description, arrays)
        elif header["version"] != str(FORMAT_VERSION):
            raise ValueError(f"there is no format version {header['version']}")
        settings = Settings(**description["settings"])
        needed_for(settings.false_alarm)
        return settings, _model(description, arrays)
    except _NewerFormatError as error:
        raise RangeguardError(
            f"{path}: has format version {error}, newer than {FORMAT_VERSION}; upgrade Rangeguard"
        ) from error
    except OSError as error:
        raise RangeguardError(f"{path}: cannot be read ({error})") from error
    # Neither safetensors nor ONNX Runtime has a narrower common error class.
    except Exception as error:
        cause = " ".join(str(error).split())[:120]
        raise RangeguardError(
            f"{path}: is damaged or not a Rangeguard model ({cause}); restore it or fit again"
        ) from error


class _NewerFormatError(Exception):
    pass


def _described(settings: Settings, model: Model) -> dict[str, Any]:
    """Without the device, which is the machine's affair, and with any step objects as text."""
    preprocess = settings.preprocess
    if preprocess is not None and not isinstance(preprocess, str):
        words = []
        for step, (name, arguments) in zip(preprocess, model.steps, strict=False):
            values = (arguments[key] for key in inspect.signature(type(step)).parameters)
            words.append(":".join([name, *(f"{+v}" for v in values if isinstance(v, Real))]))
        preprocess = ",".join(words) or "none"
    described = vars(settings) | {"options": dict(settings.options or {}), "preprocess": preprocess}
    del described["device"]
    return described


def _model(description: Description, arrays: Arrays) -> Model:
    geometry = Geometry(**description["geometry"])
    types = np.array(description["types"], dtype=np.str_)
    levels = arrays["levels"]
    _require(0 < geometry.cells <= MAX_CELLS, "cell count")
    _require(types.ndim == 1 and np.array_equal(types, np.unique(types)), "types")
    _require(levels.shape[1:] == (3,) and len(levels) >= 3, "levels")
    memory = _memory(description["library"], arrays, types) if "library" in description else None
    coverage = [Coverage(**each) for each in description["coverage"]]
    elevation = description["elevation_deg"]
    prints = arrays.get("fingerprints")
    _require(
        prints is None or (prints.shape[1:] == (FINGERPRINT_WIDTH,) and len(prints) > 2),
        "fingerprints",
    )

    def scores(key: str) -> Calibration:
        return _calibration(description[key], _under(f"{key}.", arrays), len(types))

    model = Model(
        program=Program(arrays["graph"].tobytes()),
        geometry=geometry,
        elevation_deg=None if elevation is None else float(elevation),
        types=types,
        coverage=coverage or (describe_coverage(memory.known, memory.hold_out) if memory else []),
        calibration=scores("calibration"),
        too_thin=scores("too_thin") if "too_thin" in description else None,
        self_test=_self_test(arrays, len(types)),
        levels=levels,
        steps=[(str(name), dict(arguments)) for name, arguments in description["steps"]],
        parameters=dict(description["parameters"]),
        depends_on_gain=bool(description["depends_on_gain"]),
        history={name: list(map(float, curve)) for name, curve in description["history"].items()},
        provenance=[_entry(each) for each in description["provenance"]],
        memory=memory,
        fingerprints=prints,
    )
    _require([each.label for each in model.coverage] in ([], types.tolist()), "coverage")
    _require(bool(model.provenance), "history")
    # A trial run, so that a graph that cannot score fails here, where the file can be named.
    inputs = {name: np.zeros(2) for name in model.inputs}
    trial = model.program.run(np.ones((2, *geometry.shape)), *DECIDING_OUTPUTS, **inputs)
    _require(all(each.shape == (2,) for each in (*trial, types[trial[1]])), "scoring graph")
    return model


def _entry(entry: Description) -> dict[str, Any]:
    return {key: entry[key] for key in PROVENANCE} | dict(entry)


def _calibration(description: Description, parts: Description, type_count: int) -> Calibration:
    novelty = parts["novelty"]
    _require(novelty.ndim == 1 and np.isfinite(novelty).all(), "held-out scores")
    for name, values in parts.items():
        limit = type_count if name in ("types", "closest") else np.inf
        _require(name == "novelty" or _numbers(values, len(novelty), limit), f"held-out {name}")
    facts = {name: kind(description[name]) for name, kind in CALIBRATION_FACTS.items()}
    return Calibration(**parts, **facts)


def _self_test(arrays: Arrays, type_count: int) -> SelfTest | None:
    if not (parts := _under("self_test.", arrays)):
        return None
    test = SelfTest(**parts)
    noisy = {parts[each.name].shape for each in fields(test) if each.name.startswith("noisy")}
    is_flat = (test.strangers.ndim, test.right_type.ndim, test.snr_db.ndim) == (1, 0, 1)
    _require(is_flat and noisy == {(len(test.snr_db), test.noisy_known.shape[1])}, "self-test")
    _require(_numbers(test.stranger_types, len(test.strangers), type_count), "self-test")
    return test


def _stored(memory: Memory) -> tuple[dict[str, Any], dict[str, Any]]:
    names, columns = {}, memory.known.columns
    for column in columns.keys() & NAME_COLUMNS:
        distinct, columns[column] = np.unique(columns[column], return_inverse=True)
        names[column] = distinct.tolist()
    arrays = {
        "profiles": memory.known.profiles,
        "unknown": memory.unknown,
        **columns,
        **{name: getattr(memory.hold_out, name) for name in HOLD_OUT_ARRAYS},
    }
    return (
        {"names": names, "facts": memory.known.facts, "hold_out_kind": memory.hold_out.kind},
        {f"library.{name}": array for name, array in arrays.items()}
        | {f"state.{name}": array for name, array in memory.state.items()},
    )


def _memory(description: Description, arrays: Arrays, types: Array) -> Memory:
    parts = _under("library.", arrays)
    count = len(parts["profiles"])
    columns = {column: parts[column] for column in ANGLE_COLUMNS if column in parts}
    for column, names in description["names"].items():
        _require(_numbers(parts[column], count, len(names)), f"library's {column}")
        columns[column] = np.array(names, dtype=np.str_)[parts[column]]
    facts = description["facts"]
    known = Profiles(parts["profiles"], **columns, **facts, source="the model's library")
    _require(
        known.shape == parts["profiles"].shape[1:] and not known.bad_rows(), "library's profiles"
    )
    _require(np.array_equal(np.unique(columns.get("labels", "")), types), "library's types")
    held = {name: parts[name] for name in HOLD_OUT_ARRAYS}
    _require(all(_numbers(values, count, np.inf) for values in held.values()), "hold-out")
    _require(np.array_equal(np.sort(held["order"]), np.arange(count)), "hold-out")
    unknown = parts.get("unknown")
    _require(unknown is None or unknown.shape[1:] == known.shape, "unknown examples")
    hold_out = HoldOut(**held, kind=str(description["hold_out_kind"]))
    return Memory(known, unknown, hold_out, _under("state.", arrays))


def _under(prefix: str, arrays: Arrays) -> dict[str, Any]:
    return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}


def _numbers(values: Array, count: int, limit: float) -> bool:
    """Whether these are `count` whole numbers from 0 to below the limit."""
    is_column = values.shape == (count,) and values.dtype.kind == "i"
    return is_column and bool(values.min() >= 0 and values.max() < limit)


def _require(is_sound: object, part: str) -> None:
    if not is_sound:
        raise ValueError(f"its parts do not fit together: the {part}")


def _checksum(arrays: Mapping[str, Array]) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {list(array.shape)}\n".encode())
        digest.update(array.ravel().view(np.uint8).data)
    return digest.hexdigest()
