"""The model file: a safetensors container with a JSON description and a checksum.

docs/model-format.md specifies it.
"""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from rangeguard.core.errors import RangeguardError
from rangeguard.core.files import StrPath, atomic_write
from rangeguard.core.profiles import Array
from rangeguard.model.parts import put_together, taken_apart
from rangeguard.model.record import Model

FORMAT_VERSION = 3


def save_model(path: StrPath, model: Model) -> None:
    parts = taken_apart(model)
    arrays = {k: np.asarray(v, order="C") for k, v in parts.items() if isinstance(v, np.ndarray)}
    description = {name: part for name, part in parts.items() if name not in arrays}
    text = json.dumps(description, default=lambda value: value.tolist())
    arrays["description"] = np.frombuffer(text.encode(), dtype=np.uint8)
    header = {"format": "rangeguard", "version": str(FORMAT_VERSION), "sha256": _checksum(arrays)}
    with atomic_write(path) as file:
        file.write(safetensors.numpy.save(arrays, header))


def load_model(path: StrPath) -> Model:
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
        parts = json.loads(arrays.pop("description").tobytes()) | arrays
        if header["version"] != str(FORMAT_VERSION):
            # Imported here, since it writes graphs, which takes a slow package.
            from rangeguard.model.migration import migrated

            parts = migrated(header["version"], parts)
        return put_together(parts)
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


def _checksum(arrays: Mapping[str, Array]) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {list(array.shape)}\n".encode())
        digest.update(array.ravel().view(np.uint8).data)
    return digest.hexdigest()
