"""Small operations on tensors. Each takes NumPy arrays too, for code that runs `on_host`."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

Function = TypeVar("Function", bound=Callable[..., Any])
_ARRAYS = (np.ndarray, np.generic)
_FEW_ROWS = 32
_MANY_SETS = 8  # for each number in a row


def _either(for_tensors: Function, for_arrays: Callable[..., Any]) -> Function:
    def call(first: Any, *others: Any) -> Any:
        return (for_arrays if isinstance(first, _ARRAYS) else for_tensors)(first, *others)

    either: Any = call
    typed: Function = either
    return typed


_ones, _lower_triangle = cache(np.ones), cache(np.tri)
where = _either(torch.where, np.where)
minimum = _either(torch.minimum, np.minimum)
maximum = _either(torch.maximum, np.maximum)
at_most = _either(torch.clamp_max, np.minimum)
at_least = _either(torch.clamp_min, np.maximum)
amin = _either(torch.amin, np.minimum.reduce)
amax = _either(torch.amax, np.maximum.reduce)
sqrt = _either(torch.sqrt, np.sqrt)
floor = _either(torch.floor, np.floor)
zeros_like = _either(torch.zeros_like, lambda array: np.zeros(array.shape, array.dtype))
double = _either(torch.Tensor.double, lambda array: array.astype(np.float64, copy=False))
long = _either(torch.Tensor.long, lambda array: array.astype(np.intp))


def cast(tensor: Tensor, dtype: Any) -> Tensor:
    """`tensor.to(dtype)`, without that call's cost when there is nothing to do."""
    if tensor.dtype == dtype:
        return tensor
    return tensor.to(dtype) if isinstance(tensor, Tensor) else tensor.astype(dtype)


def cat(parts: Sequence[Tensor], axis: int) -> Tensor:
    """`parts` end to end along `axis`."""
    join: Any = torch.cat if isinstance(parts[0], Tensor) else np.concatenate
    joined: Tensor = join(parts, axis)
    return joined


def columns(parts: Sequence[Tensor]) -> Tensor:
    """`parts` side by side along a new last axis."""
    if isinstance(parts[0], Tensor):
        return torch.stack(list(parts), -1)
    return np.array(parts).transpose(*range(1, parts[0].ndim + 1), 0)


def einsum(equation: str, left: Tensor, right: Tensor) -> Tensor:
    """`einsum` of either library."""
    contract: Any = torch.einsum if isinstance(left, Tensor) else np.einsum
    result: Tensor = contract(equation, left, right)
    return result


def indices(count: int, like: Tensor) -> Tensor:
    """0 up to `count` - 1, where `like` is."""
    return torch.arange(count, device=like.device) if isinstance(like, Tensor) else np.arange(count)


def as_index(places: Tensor) -> Tensor:
    """`places`, which are zero or more, rounded down. NaN gives 0."""
    return long(finite_or_zero(places) if isinstance(places, Tensor) else np.fmax(places, 0))


def take(rows: Tensor, index: Tensor) -> Tensor:
    """`rows[:, index]`."""
    return rows[:, index] if isinstance(rows, Tensor) else rows.take(index, 1)


def pick(options: Tensor, index: Tensor) -> Tensor:
    """From `options` `(K, S, M)`, the one that `index` `(M,)` names for each column: `(K, M)`."""
    each = indices(len(index), options)
    if isinstance(options, Tensor):
        return options[:, index, each]
    return take(options.reshape(len(options), -1), index * len(index) + each)


def finite_or_zero(tensor: Tensor) -> Tensor:
    """`tensor` with zeros for NaN and infinities."""
    if not isinstance(tensor, Tensor):
        is_finite = np.isfinite(tensor)
        is_clean = np.count_nonzero(is_finite) == tensor.size
        return tensor if is_clean else np.where(is_finite, tensor, 0)
    if torch.compiler.is_compiling():  # There, nan_to_num is three tests for each number.
        return torch.where(tensor.abs() < torch.inf, tensor, 0.0)
    return tensor.nan_to_num(0.0, 0.0, 0.0)


def where_rows(condition: Tensor, chosen: Tensor, other: Tensor) -> Tensor:
    """`where` with a condition on the leading axes alone."""
    shape = condition.shape + (1,) * (chosen.ndim - condition.ndim)
    return where(condition.reshape(shape), chosen, other)


def matmul(left: Tensor, right: Tensor) -> Tensor:
    """A product of small matrices. Compiled, a sum fuses with its neighbours; BLAS would not."""
    if torch.compiler.is_compiling():
        return (left[..., None] * right[..., None, :, :]).sum(-2)
    return left @ right


def gram(rows: Tensor) -> Tensor:
    """The dot products `(M, L, L)` among each set of `rows` `(M, L, P)`."""
    if isinstance(rows, Tensor) or len(rows) < _MANY_SETS * rows.shape[2]:
        return matmul(rows, rows.swapaxes(1, 2))
    # One pass along the sets beats a BLAS call for each, and leaves them last in memory.
    by_set = np.ascontiguousarray(rows.transpose(1, 2, 0))
    return np.einsum("ipm,jpm->ijm", by_set, by_set).transpose(2, 1, 0)


def diagonals(squares: Tensor) -> Tensor:
    """`(M, L)` of `(M, L, L)`."""
    if isinstance(squares, Tensor):  # Compiled, a slice fuses with its neighbours.
        return squares.flatten(1)[:, :: squares.shape[1] + 1]
    return squares.diagonal(0, 1, 2)


def running_sum(rows: Tensor) -> Tensor:
    """`rows.cumsum(-2)`. Compiled for a CPU, a few rows are summed by doubling, which fuses."""
    count = rows.shape[-2]
    if not (torch.compiler.is_compiling() and rows.is_cpu and count <= _FEW_ROWS):
        return rows.cumsum(-2)
    for power in range((count - 1).bit_length()):
        rows = rows + pad(rows, (0, 0, 2**power, -(2**power)))
    return rows


def total(values: Tensor) -> Tensor:
    """The sum along the last axis. NumPy sums a short one slowly, but multiplies matrices fast."""
    if isinstance(values, Tensor):
        return values.sum(-1)
    return values @ _ones(values.shape[-1], values.dtype)


def weighted_total(values: Tensor, weights: Tensor) -> Tensor:
    """`dot` with one row of `weights` for all."""
    return dot(values, weights) if isinstance(values, Tensor) else values @ weights


def dot(left: Tensor, right: Tensor) -> Tensor:
    """The dot product along the last axis."""
    return total(left * right)


def any_above(flags: Tensor) -> Tensor:
    """For each level of `(..., L)`, whether the flag of any higher level is set."""
    if isinstance(flags, Tensor):
        return (flags[..., None, :] & outranks(flags)).any(-1)
    return flags @ outranks(flags).T


def outranks(like: Tensor) -> Tensor:
    """`(L, L)` for `like` `(..., L)`: whether the level of each column is above that of the row."""
    if not isinstance(like, Tensor):
        return _lower_triangle(like.shape[-1], k=-1, dtype=bool)
    level = indices(like.shape[-1], like)
    return level < level[:, None]


def epsilon(like: Tensor) -> float:
    """The relative rounding error of numbers such as `like`."""
    return 2.0**-23 if like.itemsize == 4 else 2.0**-52


def can_branch_on(tensor: Tensor) -> bool:
    """Whether reading `tensor` in Python is free: it would stall a GPU, and break a graph."""
    return not isinstance(tensor, Tensor) or (not torch.compiler.is_compiling() and tensor.is_cpu)
