"""Puts a trained PyTorch network into a scoring graph, by recording what it does to an example.

PyTorch's own exporters are deprecated (TorchScript) or add seconds to every fit (torch.export).
Whatever does not depend on the profiles is simply computed, and becomes a constant. A network
must keep the rows in its first axis, and may use the functions that `operators` lists.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from rangeguard.detectors.deep.networks.operators import translate
from rangeguard.graph import Value


class Traced(Tensor):
    """An example that depends on the profiles, with the graph's value that it stands for."""

    value: Value

    @classmethod
    def __torch_function__(
        cls,
        function: Callable[..., Any],
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        result = super().__torch_function__(function, types, args, kwargs)  # type: ignore[no-untyped-call]
        examples = result if isinstance(result, tuple) and result else (result,)
        if isinstance(examples[0], Traced):
            found = translate(function.__name__, examples[0], _recorded(args), kwargs or {})
            for example, value in zip(
                examples, found if isinstance(found, Sequence) else [found], strict=True
            ):
                example.value = value
        return result


def embed(score: Callable[[Tensor], dict[str, Tensor]], x: Value, cells: int) -> dict[str, Value]:
    """Apply a network, which is on the CPU in evaluation mode, to x of shape (n, cells)."""
    example: Any = torch.ones(2, cells).as_subclass(Traced)
    example.value = x
    with torch.no_grad():
        return {name: _recorded(output) for name, output in score(example).items()}


def _recorded(argument: Any) -> Any:
    """With the graph's values for traced tensors, and arrays for the others."""
    if isinstance(argument, Traced):
        return argument.value
    if isinstance(argument, Tensor):
        return argument.detach().numpy()
    if isinstance(argument, list | tuple):
        return tuple(map(_recorded, argument))
    return argument
