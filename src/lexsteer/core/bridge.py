"""Calling a kernel on tensors, with a gradient, so that users' costs can use built-in parts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch import Tensor

from lexsteer.core.arrays import Array, Floats, to_numpy, to_tensor, working_dtype
from lexsteer.core.errors import InputError

Pullback: TypeAlias = Callable[[list[Floats]], Floats]
"""From a gradient by each output, to the gradient by the input."""


@dataclass
class _Job:
    run: Callable[[Floats], tuple[list[Floats], Pullback]]
    axes: int
    pullback: Pullback | None = None


def through_kernel(
    run: Callable[[Floats], tuple[list[Floats], Pullback]], rows: Array, *, axes: int
) -> tuple[Tensor, ...]:
    """Apply `run` to `rows`, whose last `axes` axes make one item and whose others are a batch.

    `run` gets the batch as one axis, in float64. The results have the batch's axes again.
    """
    tensor = rows if isinstance(rows, Tensor) else to_tensor(rows, "The input")
    if tensor.ndim < axes or 0 in tensor.shape[-axes:]:
        raise InputError(f"The input needs {axes} axes or more, but has {tuple(tensor.shape)}.")
    outputs: tuple[Tensor, ...] = _Bridge.apply(  # type: ignore[no-untyped-call]
        tensor.to(working_dtype(tensor.dtype)), _Job(run, axes)
    )
    return outputs


class _Bridge(torch.autograd.Function):
    @staticmethod
    def forward(rows: Tensor, job: _Job) -> tuple[Tensor, ...]:
        leading, item = rows.shape[: -job.axes], rows.shape[-job.axes :]
        outputs, job.pullback = job.run(to_numpy(rows).reshape(-1, *item))
        return tuple(
            torch.from_numpy(output.reshape((*leading, *output.shape[1:]))).to(rows)
            for output in outputs
        )

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, _Job], output: Any) -> None:
        ctx.shape, ctx.pullback = inputs[0].shape, inputs[1].pullback

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return _Backwards.apply(ctx.pullback, ctx.shape, *gradients), None  # type: ignore[no-untyped-call]

    @staticmethod
    def vmap(info: Any, in_dims: Any, rows: Tensor, job: _Job) -> Any:
        outputs = _Bridge.apply(rows.movedim(in_dims[0], 0), job)  # type: ignore[no-untyped-call]
        return outputs, (0,) * len(outputs)


class _Backwards(torch.autograd.Function):
    """The way back is a Function too: only inside one does `torch.func` give plain tensors."""

    @staticmethod
    def forward(pullback: Pullback, shape: torch.Size, *gradients: Tensor) -> Tensor:
        gradient = pullback([to_numpy(each) for each in gradients])
        return torch.from_numpy(gradient.reshape(shape)).to(gradients[0])

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        pass
