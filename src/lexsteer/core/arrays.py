"""From what users pass to tensors of the working precision, and back."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, TypeAlias, TypeGuard, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lexsteer.core.errors import InputError

Array: TypeAlias = Tensor | NDArray[Any]
ArrayT = TypeVar("ArrayT", Tensor, NDArray[Any])


def to_tensor(value: object, name: str) -> Tensor:
    """`value` as a tensor without a gradient. Anything but a tensor is copied."""
    if isinstance(value, Tensor):
        return value.detach()
    try:
        if _lists_tensors(value):
            return torch.stack([to_tensor(item, name) for item in value])
        # The copy also mends what torch refuses: read-only, reversed and big-endian arrays.
        array = np.asarray(value)
        return torch.from_numpy(array.astype(array.dtype.newbyteorder("="), order="C"))
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{name} must be numbers in a regular array, but got a {type(value).__name__} "
            "that is not. Pass a tensor, a NumPy array or nested lists of equal length."
        ) from error


def to_kind(tensor: Tensor, like: object) -> Any:
    """`tensor` itself if `like` is a tensor or a list of them, and a NumPy array otherwise."""
    return tensor if isinstance(like, Tensor) or _lists_tensors(like) else tensor.numpy()


def _lists_tensors(value: object) -> TypeGuard[Sequence[object]]:
    return isinstance(value, list | tuple) and any(isinstance(item, Tensor) for item in value)


def to_numpy(array: Array) -> NDArray[np.float64]:
    """A float64 copy on the host, for printing and plotting."""
    return to_tensor(array, "array").to("cpu", torch.float64).numpy()


def working_dtype(dtype: torch.dtype) -> torch.dtype:
    """The precision that costs are computed in: the input's, but at least float32."""
    return torch.float64 if dtype == torch.float64 else torch.float32


def match(tensor: Tensor, like: Tensor) -> Tensor:
    """`tensor` on the device of `like`, in its dtype if floating, and usable by autograd."""
    tensor = tensor.to(like.device, like.dtype if tensor.is_floating_point() else None)
    return tensor.clone() if tensor.is_inference() else tensor.contiguous()


@lru_cache(maxsize=1024)
def constant(
    role: str, values: float | tuple[float, ...], dtype: torch.dtype, device: torch.device
) -> Tensor:
    """A shared tensor of settings, made once for each device. Do not write to it.

    `role` keeps settings that happen to be equal apart: compiled code depends on which are one.
    """
    with torch.inference_mode(False):
        return torch.tensor(values, dtype=dtype, device=device)


def finite_or_zero(tensor: Tensor) -> Tensor:
    """`tensor` with zeros for NaN and infinities."""
    return tensor.nan_to_num(0.0, 0.0, 0.0)


def where_rows(condition: Tensor, chosen: Tensor, other: Tensor) -> Tensor:
    """`torch.where` with a condition on the leading axes alone."""
    shape = condition.shape + (1,) * (chosen.ndim - condition.ndim)
    return torch.where(condition.reshape(shape), chosen, other)
