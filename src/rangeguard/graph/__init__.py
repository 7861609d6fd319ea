"""Writing a scoring rule as array arithmetic (`value`), and running it (`runtime`)."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rangeguard.graph.tracing import compile_rule, compute, trace
    from rangeguard.graph.value import Value, concatenate, stack, where

__all__ = ["Value", "compile_rule", "compute", "concatenate", "stack", "trace", "where"]


def __getattr__(name: str) -> Any:
    # On first use, since writing a graph loads the onnx package and running one need not.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "tracing" if name in ("compile_rule", "compute", "trace") else "value"
    return getattr(import_module(f"{__name__}.{module}"), name)
