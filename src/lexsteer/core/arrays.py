"""From what users pass to the float64 arrays that kernels take, and back."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias, TypeGuard, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lexsteer.core.errors import InputError

Array: TypeAlias = Tensor | NDArray[Any]
ArrayT = TypeVar("ArrayT", Tensor, NDArray[Any])
Numbers: TypeAlias = float | Sequence[Any] | Array
"""A number, nested lists of numbers, an array or a tensor."""

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Records: TypeAlias = NDArray[np.void]
Record: TypeAlias = Any
"""One row of a structured array, whose fields are read by name."""

CPU = torch.device("cpu")
_NUMPY_DTYPES = {torch.float16: np.float16, torch.float32: np.float32, torch.float64: np.float64}
_TORCH_DTYPES = {ours: theirs for theirs, ours in _NUMPY_DTYPES.items()}


class Kind(NamedTuple):
    """The form in which numbers came, and in which results go back."""

    dtype: torch.dtype
    device: torch.device | None  # None for NumPy
    is_floating: bool = True  # if not, `dtype` is float64

    @property
    def precise(self) -> "Kind":
        """The same, but at least float32."""
        dtype = working_dtype(self.dtype)
        return self if dtype == self.dtype else Kind(dtype, self.device)

    def placed(self, array: NDArray[Any]) -> Any:
        """`array` in its own dtype, as a tensor on the device if the input was one."""
        if self.device is None:
            return array
        tensor = torch.from_numpy(array)
        return tensor if self.device == CPU else tensor.to(self.device)

    def restored(self, array: Floats) -> Any:
        """A copy of `array` in this very form."""
        if self.dtype not in _NUMPY_DTYPES:
            return torch.from_numpy(array).to(self.device, self.dtype)
        return self.placed(array.astype(_NUMPY_DTYPES[self.dtype]))


def read_floats(value: object, name: str) -> tuple[Floats, Kind]:
    """A float64 copy of `value` on the host, and the form that it came in."""
    if isinstance(value, Tensor) or _lists_tensors(value):
        tensor = to_tensor(value, name)
        is_floating = tensor.is_floating_point()
        kind = Kind(tensor.dtype if is_floating else torch.float64, tensor.device, is_floating)
        given = host_view(tensor if tensor.dtype in _NUMPY_DTYPES else tensor.cpu().double())
        return given.astype(np.float64, order="C"), kind
    try:
        given = np.asarray(value)
    except (TypeError, ValueError) as error:
        raise _not_numbers(value, name) from error
    if given.dtype.kind not in "fiub":
        raise _not_numbers(value, name)
    dtype = _TORCH_DTYPES.get(given.dtype.type, torch.float64)
    return given.astype(np.float64, order="C"), Kind(dtype, None, given.dtype.kind == "f")


def host_view(tensor: Tensor) -> NDArray[Any]:
    """`tensor`'s numbers, copied only if they are on another device."""
    # Forcing takes several times as long, also where there is nothing to do.
    plain = tensor.detach() if tensor.requires_grad else tensor
    return plain.numpy(force=not plain.is_cpu or plain.is_neg())


def to_numpy(value: object, name: str = "An array") -> Floats:
    """A float64 copy on the host."""
    return read_floats(value, name)[0]


def to_tensor(value: object, name: str) -> Tensor:
    """`value` as a tensor without a gradient. Anything but a tensor is copied."""
    if isinstance(value, Tensor):
        return value.detach() if value.requires_grad else value
    try:
        if _lists_tensors(value):
            return torch.stack([to_tensor(item, name) for item in value])
        # The copy also mends what torch refuses: read-only, reversed and big-endian arrays.
        array = np.asarray(value)
        return torch.from_numpy(array.astype(array.dtype.newbyteorder("="), order="C"))
    except (TypeError, ValueError, RuntimeError) as error:
        raise _not_numbers(value, name) from error


def to_kind(tensor: Tensor, like: object) -> Any:
    """`tensor` itself if `like` is a tensor or a list of them, and a NumPy array otherwise."""
    return tensor if isinstance(like, Tensor) or _lists_tensors(like) else tensor.numpy()


def working_dtype(dtype: torch.dtype) -> torch.dtype:
    """`dtype` if that is float64, and float32 otherwise."""
    return torch.float64 if dtype == torch.float64 else torch.float32


def finite_or_zero(tensor: Tensor) -> Tensor:
    """`tensor` with zeros for NaN and infinities."""
    return tensor.nan_to_num(0.0, 0.0, 0.0)


def where_rows(condition: Tensor, chosen: Tensor, other: Tensor) -> Tensor:
    """`torch.where` with a condition on the leading axes alone."""
    shape = condition.shape + (1,) * (chosen.ndim - condition.ndim)
    return torch.where(condition.reshape(shape), chosen, other)


def _lists_tensors(value: object) -> TypeGuard[Sequence[object]]:
    return isinstance(value, list | tuple) and any(isinstance(item, Tensor) for item in value)


def _not_numbers(value: object, name: str) -> InputError:
    return InputError(
        f"{name} must be a finite number, or numbers in a regular array, but got a "
        f"{type(value).__name__} that is not. Pass a tensor, a NumPy array or nested lists of "
        "equal length."
    )
