"""The selection cascade: filter the candidates one level at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from lexsteer.core.arrays import Array, ArrayT, to_kind, to_tensor, working_dtype
from lexsteer.core.errors import InputError
from lexsteer.core.order import Order
from lexsteer.core.refinement import Refined


class Choice(NamedTuple):
    """The cascade's result for B robots."""

    chosen: Tensor  # (B,)
    dropped_at: Tensor  # (B, N): the level that dropped each candidate, or L if none did
    satisfied: Tensor  # (B, L), of the chosen candidate
    action: Tensor  # (B, T, A)
    unfit: Tensor  # (B,): the chosen candidate misses a hard objective, or has a NaN cost


def select(
    costs: ArrayT, tolerances: Array | Sequence[float] | float, *, values: Array | None = None
) -> ArrayT:
    """Choose a candidate by the cascade alone.

    Each level keeps the survivors that are within its tolerance of the best survivor. The highest
    value breaks the last tie, and without values the lowest last cost. A candidate with a NaN cost
    is never chosen.

    Args:
        costs: `(..., N, L)`, highest priority first.
        tolerances: `(L,)`, each in its cost's units, or one number for all.
        values: `(..., N)`, the value head's scores; higher is better.

    Returns:
        The indices `(...)`, in the kind of `costs`.
    """
    table = to_tensor(costs, "costs")
    if table.ndim < 2 or 0 in table.shape[-2:]:
        raise InputError(
            "costs must have shape (..., N, L), with at least one candidate and one level, "
            f"but have {tuple(table.shape)}."
        )
    table = table.to(working_dtype(table.dtype) if table.is_floating_point() else torch.float64)
    margins = to_tensor(tolerances, "tolerances").to(table)
    if margins.shape not in ((), table.shape[-1:]) or not (margins >= 0).all():
        raise InputError(
            f"tolerances must be {table.shape[-1]} numbers of zero or more, one for each level, "
            f"but are {margins.tolist()}."
        )
    hopeless = table.isnan().any(-1).all(-1)
    if hopeless.any():
        place = f" at {hopeless.nonzero()[0].tolist()}" if hopeless.ndim else ""
        raise InputError(
            f"Every candidate{place} has a NaN cost. Check how the costs are computed."
        )
    survivors, _ = _filter(table, margins.expand(table.shape[-1]), [None] * table.shape[-1])
    scores = None if values is None else checked_values(values, table.shape[:-1], table.device)
    index: ArrayT = to_kind(_break_tie(survivors, scores, [table[..., -1]]), costs)
    return index


def choose(
    order: Order, refined: Refined, robots: int, values: Tensor | None, checks_order: bool
) -> Choice:
    """Choose among each robot's refined candidates; `values` is `(B, N)`."""
    raw = refined.costs.unflatten(0, (robots, -1))
    costs, meets = order.floored(raw), order.meets(raw)
    # A tolerance must not let a hard miss through while another candidate has none.
    preferred = [meets[..., level] if hard else None for level, hard in enumerate(order.hard)]
    ceiling = None
    if checks_order:
        # Measured from the best start, refinement and selection share one tolerance.
        before = order.floored(refined.costs_before.unflatten(0, (robots, -1)))[..., 0]
        ceiling = _least(before, ~raw.isnan().any(-1) & ~before.isnan()) + order.tolerances[0]
    survivors, dropped_at = _filter(costs, order.tolerances, preferred, ceiling)

    moved = (refined.paths - refined.paths_before).abs().flatten(1).amax(1).view(robots, -1)
    index = _break_tie(survivors, values, [costs[..., -1], moved])
    row = index + raw.shape[1] * torch.arange(robots, device=index.device)
    satisfied = order.satisfied(refined.costs[row])
    unfit = refined.costs[row].isnan().any(1)
    for level, hard in enumerate(order.hard):
        if hard:
            unfit = unfit | ~satisfied[:, level]
    return Choice(index, dropped_at, satisfied, refined.candidates[row], unfit)


def checked_values(values: object, shape: Sequence[int], device: torch.device) -> Tensor:
    """The value head's scores as a float64 tensor, if they have `shape`."""
    scores = to_tensor(values, "values")
    if scores.shape != tuple(shape):
        raise InputError(
            f"values must have shape {tuple(shape)}, one score for each candidate, "
            f"but have {tuple(scores.shape)}."
        )
    return scores.to(device, torch.float64)


def _filter(
    costs: Tensor,
    tolerances: Tensor,
    preferred: Sequence[Tensor | None],
    ceiling: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """The survivors `(..., N)` of all levels, and how many levels each candidate survived.

    Where a level's `preferred` `(..., N)` holds for any survivor, only such survivors go on.
    `ceiling` `(..., 1)` caps the top level's cut.
    """
    survivors = ~costs.isnan().any(-1)
    survived = torch.zeros_like(survivors, dtype=torch.long)
    for level, favoured in enumerate(preferred):
        column = costs[..., level]
        least = _least(column, survivors)
        cut = (least + tolerances[level]).nan_to_num(torch.inf, torch.inf, -torch.inf)
        if level == 0 and ceiling is not None:
            cut = cut.clamp(least, ceiling.maximum(least))
        survivors = survivors & (column <= cut)
        if favoured is not None:
            survivors = survivors & (favoured | ~(survivors & favoured).any(-1, keepdim=True))
        survived = survived + survivors
    return survivors, survived


def _break_tie(survivors: Tensor, values: Tensor | None, keys: list[Tensor]) -> Tensor:
    """The first survivor with the highest value, then with the lowest of each key in turn."""
    for key in keys if values is None else [-values, *keys]:
        key = key.nan_to_num(torch.inf, torch.inf, -torch.inf)
        survivors = survivors & (key <= _least(key, survivors))
    return survivors.to(torch.int32).argmax(-1)


def _least(column: Tensor, among: Tensor) -> Tensor:
    return torch.where(among, column, torch.inf).amin(-1, keepdim=True)
