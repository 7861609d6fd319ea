"""ONNX's protobuf messages, without the onnx package, whose import would add 0.4 s to a fit."""

from collections.abc import Sequence
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from rangeguard.core.profiles import Array


def _generated_module() -> Any:
    package = find_spec("onnx")
    assert package is not None
    spec = spec_from_file_location(
        "onnx_ml_pb2", Path(str(package.origin)).parent / "onnx_ml_pb2.py"
    )
    assert spec is not None
    assert spec.loader is not None
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


if TYPE_CHECKING:
    from onnx import onnx_ml_pb2 as protos
else:
    protos = _generated_module()

__all__ = ["element_type", "node", "protos", "tensor"]

# By NumPy's kind of value: the field of an attribute that holds one.
_FIELDS = {"i": "int", "u": "int", "b": "int", "f": "float", "U": "string"}


def element_type(kind: DTypeLike) -> int:
    name = np.dtype(kind).name
    spelt = {"float32": "float", "float64": "double"}.get(name, name)
    return int(getattr(protos.TensorProto, spelt.upper()))


def tensor(array: Array, name: str) -> "protos.TensorProto":
    data = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
    kind = element_type(array.dtype)
    return protos.TensorProto(name=name, dims=array.shape, data_type=kind, raw_data=data)


def node(
    operator: str, inputs: Sequence[str], outputs: Sequence[str], domain: str = "", **given: Any
) -> "protos.NodeProto":
    """An attribute is a number, a text or a list of either; one that is None is left out."""
    attributes = [_attribute(name, value) for name, value in given.items() if value is not None]
    return protos.NodeProto(
        op_type=operator, input=inputs, output=outputs, domain=domain, attribute=attributes
    )


def _attribute(name: str, value: Any) -> "protos.AttributeProto":
    values = np.asarray(value)
    kind = _FIELDS[values.dtype.kind] + "s" * values.ndim
    content = values.astype({"i": np.int64, "f": np.float64, "s": np.bytes_}[kind[0]]).tolist()
    fields = {kind if values.ndim else kind[0]: content}
    return protos.AttributeProto(name=name, type=kind.upper(), **fields)
