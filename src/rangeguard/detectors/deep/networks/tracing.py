"""Puts a trained PyTorch module into a scoring graph."""

import io
import warnings

import torch
from torch import nn

from rangeguard.graph import Value
from rangeguard.graph.tracing import OPSET


def is_tracing() -> bool:
    """Whether this thread is inside `embed`, where only standard operators may be used."""
    return bool(torch.jit.is_tracing())  # type: ignore[attr-defined, no-untyped-call]


def embed(module: nn.Module, x: Value, cells: int) -> dict[str, Value]:
    """Apply the module, in evaluation mode, to x of shape (n, cells).

    The module returns a dict of tensors, or one tensor, which is then named "features".
    """
    module.cpu().eval()
    # Two rows, so that no axis of length one is mistaken for a constant.
    example = torch.ones(2, cells)
    exported = io.BytesIO()
    with torch.no_grad(), warnings.catch_warnings():
        outputs = module(example)
        names = list(outputs) if isinstance(outputs, dict) else ["features"]
        # The newer exporter takes seconds where this deprecated one takes milliseconds.
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.simplefilter("ignore", torch.jit.TracerWarning)  # type: ignore[attr-defined]
        warnings.filterwarnings("ignore", "Constant folding")
        torch.onnx.export(
            module,
            (example,),
            exported,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            input_names=["rows"],
            output_names=names,
            dynamic_axes={name: {0: "n"} for name in ["rows", *names]},
        )
    return x.graph.inline(exported.getvalue(), x)
