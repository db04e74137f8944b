"""The selection cascade: filter the candidates one level at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lexsteer.core.arrays import ArrayT, Flags, Floats, Indices, Numbers, read_floats, to_numpy
from lexsteer.core.errors import InputError
from lexsteer.core.kernels import inner, lean_kernel
from lexsteer.core.order import Order, has_nan, is_satisfied


class Choice(NamedTuple):
    """The cascade's result for B robots."""

    chosen: Indices  # (B,)
    rows: Indices  # (B,): the same, counted among all robots' candidates
    dropped_at: Indices  # (B, N): the level that dropped each candidate, or L if none did
    satisfied: Flags  # (B, L), of the chosen candidate
    first_miss: Indices  # (B,): its highest missed hard level; L if none, and -1 for a NaN cost


def select(costs: ArrayT, tolerances: Numbers, *, values: Numbers | None = None) -> ArrayT:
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
    table, kind = read_floats(costs, "costs")
    if table.ndim < 2 or 0 in table.shape[-2:]:
        raise InputError(
            "costs must have shape (..., N, L), with at least one candidate and one level, "
            f"but have {table.shape}."
        )
    *batch, count, levels = table.shape
    margins = to_numpy(tolerances, "tolerances")
    if margins.shape not in ((), (levels,)) or not (margins >= 0).all():
        raise InputError(
            f"tolerances must be {levels} numbers of zero or more, one for each level, "
            f"but are {margins.tolist()}."
        )
    hopeless = np.isnan(table).any(-1).all(-1)
    if hopeless.any():
        place = f" at {np.argwhere(hopeless)[0].tolist()}" if batch else ""
        raise InputError(
            f"Every candidate{place} has a NaN cost. Check how the costs are computed."
        )
    no_levels = np.zeros(levels, dtype=bool)
    targets = np.full(levels, -np.inf)
    order = Order(targets, margins + no_levels, no_levels, np.arange(0), -targets)
    scores = None if values is None else checked_values(values, table.shape[:-1])
    rows = table.reshape(-1, levels)
    choice = choose(order, rows, None, np.zeros(len(rows)), scores, len(rows) // count)
    index: ArrayT = kind.placed(choice.chosen.reshape(batch))
    return index


def choose(
    order: Order,
    costs: Floats,
    costs_before: Floats | None,
    moved: Floats,
    values: Floats | None,
    robots: int,
) -> Choice:
    """Choose among each robot's candidates, whose `costs` are `(B N, L)`.

    With `costs_before`, the top level's cut is measured from the best start where that is lower,
    so that refinement and selection share one tolerance. Ties go to the highest of `values`, then
    to the lowest last cost, and then to the plan that `moved` least.
    """
    count, levels = costs.shape
    choice = Choice(
        np.empty(robots, np.int64),
        np.empty(robots, np.int64),
        np.empty((robots, count // max(robots, 1)), np.int64),
        np.empty((robots, levels), np.bool_),
        np.empty(robots, np.int64),
    )
    before = costs if costs_before is None else costs_before
    scores = np.zeros(count) if values is None else values.reshape(count)
    _choose(costs, before, moved, scores, order.targets, order.tolerances, order.hard, *choice)
    return choice


def checked_values(values: object, shape: Sequence[int]) -> Floats:
    """The value head's scores, if they have `shape`."""
    scores = to_numpy(values, "values")
    if scores.shape != tuple(shape):
        raise InputError(
            f"values must have shape {tuple(shape)}, one score for each candidate, "
            f"but have {scores.shape}."
        )
    return scores


@lean_kernel
def _choose(
    costs: Floats,
    before: Floats,
    moved: Floats,
    values: Floats,
    targets: Floats,
    tolerances: Floats,
    hard: Flags,
    chosen: Indices,
    rows: Indices,
    dropped_at: Indices,
    satisfied: Flags,
    first_miss: Indices,
) -> None:
    count, levels = dropped_at.shape[1], len(targets)
    for robot in range(len(chosen)):
        first = robot * count
        for n in range(count):
            dropped_at[robot, n] = 0 if has_nan(costs, first + n) else levels
        for level in range(levels):
            _filter(costs, before, first, level, targets, tolerances, hard, dropped_at[robot])

        best, best_key = -1, (0.0, 0.0, 0.0)
        for n in range(count):
            m = first + n
            value = -np.inf if np.isnan(values[m]) else values[m]
            key = (-value, max(costs[m, -1], targets[-1]), moved[m])
            if dropped_at[robot, n] == levels and (best < 0 or key < best_key):
                best, best_key = n, key
        chosen[robot], first_miss[robot] = max(best, 0), levels if best >= 0 else -1
        rows[robot] = first + chosen[robot]
        for level in range(levels):
            cost = costs[rows[robot], level]
            satisfied[robot, level] = is_satisfied(cost, targets[level], tolerances[level])
            if hard[level] and not satisfied[robot, level]:
                first_miss[robot] = min(first_miss[robot], level)


@inner
def _filter(
    costs: Floats,
    before: Floats,
    first: int,
    level: int,
    targets: Floats,
    tolerances: Floats,
    hard: Flags,
    dropped_at: Indices,
) -> None:
    """Drop the survivors that `level` does not keep. Costs at or below a target are equal."""
    target, tolerance, least, anchor = targets[level], tolerances[level], np.inf, np.inf
    for n in range(len(dropped_at)):
        if dropped_at[n] > level:
            least = min(least, max(costs[first + n, level], target))
            if level == 0 and before[first + n, 0] < anchor:
                anchor = max(before[first + n, 0], target)
    cut = max(least, min(least, anchor) + tolerance)
    # A tolerance must not let a hard miss through while another candidate has none.
    if hard[level] and least <= target + tolerance:
        cut = min(cut, target + tolerance)
    for n in range(len(dropped_at)):
        if dropped_at[n] > level and costs[first + n, level] > cut:
            dropped_at[n] = level
