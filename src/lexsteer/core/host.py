"""Running small tensor code on NumPy, whose calls cost less than half of PyTorch's.

A function marked `on_host` is written once for both libraries. It may use operators, indexing,
`engine.ops`, and the methods that they share: any, all, sum, argmin, reshape and swapaxes.
"""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, TypeVar, cast

import numpy as np
import torch
from torch import Tensor

Function = TypeVar("Function", bound=Callable[..., Any])
Kind = TypeVar("Kind", bound=type)
_NESTS = (tuple, list)
_kinds_that_keep: set[type] = set()


def on_host(function: Function) -> Function:
    """Give `function` NumPy views of its tensors, also of those within tuples and lists.

    Its arrays come back as tensors. Compiled, vmapped, on a GPU or with a gradient to track, a
    tensor has no such view, and the function runs on PyTorch.
    """
    on_views = np.errstate(all="ignore")(function)  # As in PyTorch, 1 / 0 is simply infinite.

    @wraps(function)
    def call(*arguments: Any) -> Any:
        if torch.compiler.is_compiling():
            return function(*arguments)
        try:
            views = _converted(arguments, Tensor, Tensor.numpy)
        except (RuntimeError, TypeError):
            return function(*arguments)
        return _converted([on_views(*views)], (np.ndarray, np.generic), _tensor_of)[0]

    return cast(Function, call)


def keeps_its_views(kind: Kind) -> Kind:
    """Mark a small named tuple that every iteration passes, so its views are made only once."""
    _kinds_that_keep.add(kind)
    return kind


@lru_cache(maxsize=16)
def _kept_views(nest: tuple[Any, ...]) -> Any:
    return _converted(nest, Tensor, Tensor.numpy)


def _converted(nest: Any, kind: Any, convert: Callable[[Any], Any]) -> Any:
    """PyTorch's `tree_map` would take longer than the functions that this serves."""
    items = []
    for item in nest:
        if isinstance(item, kind):
            item = convert(item)
        elif type(item) in _kinds_that_keep:
            item = _kept_views(item)
        elif isinstance(item, _NESTS):
            item = _converted(item, kind, convert)
        items.append(item)
    return tuple.__new__(type(nest), items) if isinstance(nest, tuple) else items


def _tensor_of(array: Any) -> Tensor:
    return torch.from_numpy(np.asarray(array))
