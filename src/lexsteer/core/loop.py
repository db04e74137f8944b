"""A loop that runs in Python when eager, and as one loop in C++ when compiled."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from lexsteer.core.budget import Deadline
from lexsteer.core.ops import can_branch_on

State = TypeVar("State")


def repeat(
    iterate: Callable[[State], tuple[State, Tensor]],
    state: State,
    times: Tensor,
    deadline: Deadline | None,
) -> State:
    """Apply `iterate` up to `times` times. It returns the next state, and whether to go on.

    The state is any nest of tensors of one dtype. Only the eager loop can heed a `deadline`.
    """
    if torch.compiler.is_compiling():
        return _repeat_in_graph(iterate, state, times)
    # Small operations run a quarter faster without autograd's bookkeeping.
    with torch.inference_mode():
        for _ in range(int(times)):
            if deadline is not None and not deadline.allows_another():
                break
            state, goes_on = iterate(state)
            if can_branch_on(goes_on) and not goes_on:
                break
    return state


def _repeat_in_graph(
    iterate: Callable[[State], tuple[State, Tensor]], state: State, times: Tensor
) -> State:
    """Not unrolled, so compile time does not grow with `times`, and any number reuses it."""
    leaves, structure = tree_flatten(state)
    shapes, sizes = [leaf.shape for leaf in leaves], [leaf.numel() for leaf in leaves]

    # The state travels as one vector. Inductor merges equal tensors into one buffer, and its C++
    # loop crashes if a buffer is carried twice.
    def pack(unpacked: State) -> Tensor:
        return torch.cat([leaf.flatten() for leaf in tree_leaves(unpacked)])

    def unpack(packed: Tensor) -> State:
        parts = [part.view(shape) for part, shape in zip(packed.split(sizes), shapes, strict=True)]
        unpacked: State = tree_unflatten(parts, structure)
        return unpacked

    def body(left: Tensor, packed: Tensor) -> tuple[Tensor, Tensor]:
        following, goes_on = iterate(unpack(packed))
        return (left - 1) * goes_on, pack(following)

    first = (times.to(leaves[0].device), pack(state))
    _, last = torch.while_loop(lambda left, _: left > 0, body, first)
    return unpack(last)
