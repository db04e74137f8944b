"""Reverse-mode differentiation, by whichever of PyTorch's two routes fits."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from lexsteer.core.errors import CostError
from lexsteer.core.ops import finite_or_zero

Outputs = dict[str, Tensor]


class Differentiated(NamedTuple):
    """A function's named outputs, and the way back from any of them to its input."""

    outputs: Outputs
    pullback: Callable[[str, Tensor], Tensor | None]  # None if the output ignores the input

    def gradient(self, name: str, cotangent: Tensor, owner: str, advice: str) -> Tensor:
        """The gradient with zeros for its non-finite entries, or an error that names `owner`."""
        try:
            gradient = self.pullback(name, cotangent)
        except RuntimeError as error:
            raise CostError(f"{owner} cannot be differentiated: {error}\n{advice}") from error
        if gradient is None:
            raise CostError(f"{owner} has no gradient. {advice}")
        return finite_or_zero(gradient)


Differentiate = Callable[[Callable[[Tensor], Outputs], Tensor], Differentiated]


def by_autograd(function: Callable[[Tensor], Outputs], point: Tensor) -> Differentiated:
    """Differentiate with autograd, which is twice as quick as `torch.func` when eager."""
    leaf = point.detach().requires_grad_()
    with torch.enable_grad():
        tracked = function(leaf)

    def pullback(name: str, cotangent: Tensor) -> Tensor | None:
        output = tracked[name]
        if not output.requires_grad:
            return None
        return torch.autograd.grad(output, leaf, cotangent, retain_graph=True, allow_unused=True)[0]

    return Differentiated({name: output.detach() for name, output in tracked.items()}, pullback)


def by_vjp(function: Callable[[Tensor], Outputs], point: Tensor) -> Differentiated:
    """Differentiate with `torch.func`, which compiles, and accepts `inference_mode` constants."""

    def split(tracked: Tensor) -> tuple[Outputs, Outputs]:
        outputs = function(tracked)
        connected = {name: output for name, output in outputs.items() if output.requires_grad}
        return connected or {"": tracked}, outputs  # vjp refuses to differentiate nothing.

    connected, vjp, outputs = torch.func.vjp(split, point, has_aux=True)  # type: ignore[misc]

    def pullback(name: str, cotangent: Tensor) -> Tensor | None:
        if name not in connected:
            return None
        cotangents = {key: torch.zeros_like(output) for key, output in connected.items()}
        gradient: Tensor = vjp(cotangents | {name: cotangent})[0]
        return gradient

    return Differentiated(outputs, pullback)


def needs_vjp(error: CostError) -> bool:
    """Whether autograd failed only on a constant that was made under `inference_mode`."""
    return "Inference tensors cannot be saved" in str(error.__cause__)
