"""The model file: a safetensors container with a JSON description and a checksum.

docs/model-format.md specifies it.
"""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from rangeguard.core.errors import RangeguardError
from rangeguard.core.files import StrPath, atomic_write
from rangeguard.core.profiles import MAX_CELLS, Array, Profiles
from rangeguard.graph.runtime import Program
from rangeguard.model.record import Memory, Model
from rangeguard.thresholds.calibration import Calibration
from rangeguard.thresholds.holdout import HoldOut

FORMAT_VERSION = 1
PLAIN_FIELDS = ("cells", "steps", "parameters", "depends_on_gain", "history", "provenance")
PROVENANCE = ("action", "time", "rangeguard", "source", "profiles", "sha256")
HOLD_OUT_ARRAYS = ("blocks", "folds", "order")


def save_model(path: StrPath, settings: Mapping[str, Any], model: Model) -> None:
    description = {
        "settings": settings,
        "types": model.types.tolist(),
        "calibration_kind": model.calibration.kind,
        **{name: getattr(model, name) for name in PLAIN_FIELDS},
    }
    arrays = {
        "graph": np.frombuffer(model.program.graph, dtype=np.uint8),
        "calibration.novelty": model.calibration.novelty,
        "calibration.blocks": model.calibration.blocks,
        "levels": model.levels,
    }
    if model.memory is not None:
        description["hold_out_kind"] = model.memory.hold_out.kind
        arrays |= _memory_arrays(model.memory)
    text = json.dumps(description, default=np.generic.item)
    arrays["description"] = np.frombuffer(text.encode(), dtype=np.uint8)
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = {"format": "rangeguard", "version": str(FORMAT_VERSION), "sha256": _checksum(arrays)}
    with atomic_write(path) as file:
        file.write(safetensors.numpy.save(arrays, header))


def load_model(path: StrPath) -> tuple[dict[str, Any], Model]:
    """The rejector's settings and its model."""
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
        if header["version"] != str(FORMAT_VERSION) or header["sha256"] != _checksum(arrays):
            raise ValueError("its checksum does not match")
        description = json.loads(arrays["description"].tobytes())
        return dict(description["settings"]), _model(description, arrays)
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


def _model(description: Mapping[str, Any], arrays: Mapping[str, Array]) -> Model:
    types = np.array(description["types"], dtype=np.str_)
    novelty, blocks = arrays["calibration.novelty"], arrays["calibration.blocks"]
    if (
        not 0 < description["cells"] <= MAX_CELLS
        or types.ndim != 1
        or arrays["levels"].shape != (3, 3)
        or novelty.shape != (len(blocks),)
        or not np.isfinite(novelty).all()
    ):
        raise ValueError("its parts do not fit together")
    program = Program(arrays["graph"].tobytes())
    # A trial run, so that a graph that cannot score fails here, where the file can be named.
    trial, closest = program.run(np.ones((2, description["cells"])), "novelty", "type")
    if trial.shape != (2,) or types[closest].shape != (2,):
        raise ValueError("its scoring graph gives the wrong shape")
    return Model(
        program=program,
        types=types,
        calibration=Calibration(novelty, blocks, description["calibration_kind"]),
        levels=arrays["levels"],
        memory=_memory(description, arrays, types) if "hold_out_kind" in description else None,
        cells=description["cells"],
        steps=[(str(name), dict(arguments)) for name, arguments in description["steps"]],
        parameters=dict(description["parameters"]),
        depends_on_gain=bool(description["depends_on_gain"]),
        history={name: list(map(float, curve)) for name, curve in description["history"].items()},
        provenance=[{key: each[key] for key in PROVENANCE} for each in description["provenance"]],
    )


def _memory_arrays(memory: Memory) -> dict[str, Array]:
    known = memory.known
    arrays = {
        "library.profiles": known.profiles,
        "library.types": _numbered(known.labels),
        "library.tracks": _numbered(known.tracks),
        "library.aspect_deg": known.aspect_deg,
        "library.unknown": memory.unknown,
        **{f"library.{name}": getattr(memory.hold_out, name) for name in HOLD_OUT_ARRAYS},
        **{f"state.{name}": array for name, array in memory.state.items()},
    }
    return {name: array for name, array in arrays.items() if array is not None}


def _memory(description: Mapping[str, Any], arrays: Mapping[str, Array], types: Array) -> Memory:
    known = Profiles(
        arrays["library.profiles"],
        types[arrays["library.types"]] if "library.types" in arrays else None,
        arrays.get("library.tracks"),
        arrays.get("library.aspect_deg"),
        source="the model's library",
    )
    blocks, folds, order = (arrays[f"library.{name}"] for name in HOLD_OUT_ARRAYS)
    hold_out = HoldOut(blocks, folds, order, description["hold_out_kind"])
    state = {k.removeprefix("state."): v for k, v in arrays.items() if k.startswith("state.")}
    return Memory(known, arrays.get("library.unknown"), hold_out, state)


def _numbered(names: Array | None) -> Array | None:
    return None if names is None else np.unique(names, return_inverse=True)[1]


def _checksum(arrays: Mapping[str, Array]) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {list(array.shape)}\n".encode())
        digest.update(array.ravel().view(np.uint8).data)
    return digest.hexdigest()
