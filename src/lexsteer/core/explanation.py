"""Decisions in words."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lexsteer.core.arrays import to_numpy
from lexsteer.core.decision import Decision


def explain(decision: Decision[Any]) -> str:
    """One robot's decision as a headline, a table of the levels, and the change of plan."""
    if fault := describe_fault(decision):
        outcome = "Holding still" if decision.held else "No candidate is fit to execute"
        headline = f"{outcome}: {fault}"
    else:
        headline = f"Chose candidate {decision.index} of {len(decision.costs)}."
    costs = to_numpy(decision.costs)
    unusable = np.isnan(costs).any(axis=1)
    if unusable.all():
        return headline

    before, dropped_at = to_numpy(decision.costs_before), to_numpy(decision.dropped_at)
    rows: list[tuple[str, ...]] = [
        ("objective", "before", "after", "target", "tolerance", "kept", "")
    ]
    for level, objective in enumerate(decision.objectives):
        has_target = objective.target is not None
        rows.append(
            (
                objective.name,
                f"{before[decision.index, level]:.4g}",
                f"{costs[decision.index, level]:.4g}",
                f"{objective.target:.4g}" if has_target else "-",
                f"{objective.tolerance:.4g}",
                str((dropped_at > level).sum()),
                ("met" if decision.satisfied[level] else "MISSED") if has_target else "",
            )
        )
    lines = [headline, *_aligned(rows), _describe_edit(decision)]
    if unusable.any():
        lines.append(f"Left out for NaN: candidates {np.flatnonzero(unusable).tolist()}.")
    return "\n".join(lines)


def describe_fault(decision: Decision[Any]) -> str | None:
    """Why one robot's chosen candidate must not be executed; None if it may be."""
    costs = to_numpy(decision.costs)
    is_nan = np.isnan(costs)
    if is_nan[decision.index].any():
        levels = is_nan.all(axis=0) if is_nan.all(axis=0).any() else is_nan.any(axis=0)
        names = ", ".join(repr(decision.objectives[level].name) for level in np.flatnonzero(levels))
        if np.isfinite(to_numpy(decision.candidates)).all(axis=(1, 2)).any():
            return f"every candidate has a NaN cost, in {names}. Check that cost and its context."
        return (
            f"every candidate holds NaN or an infinity, so {names} cannot be scored. "
            "Check the policy and its observation."
        )
    misses = [
        f"the hard objective {objective.name!r} is {costs[decision.index, level]:.4g}, above its "
        f"target {objective.target:.4g} by more than its tolerance {objective.tolerance:.4g}"
        for level, objective in enumerate(decision.objectives)
        if objective.hard and not decision.satisfied[level]
    ]
    return f"for the best candidate, {' and '.join(misses)}." if misses else None


def _describe_edit(decision: Decision[Any]) -> str:
    after, before = (to_numpy(p[decision.index]) for p in (decision.paths, decision.paths_before))
    moved = _lengths(after - before).max()
    if moved == 0:
        return "The plan was not edited."
    old, new = (_lengths(np.diff(path, axis=0)).sum(axis=0).max() for path in (before, after))
    return f"The plan moved by up to {moved:.3g}, and its length went from {old:.3g} to {new:.3g}."


def _lengths(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.abs(vectors) if vectors.ndim == 1 else np.linalg.norm(vectors, axis=-1)


def _aligned(rows: list[tuple[str, ...]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for name, *numbers, verdict in rows:
        cells = [cell.rjust(width) for cell, width in zip(numbers, widths[1:-1], strict=True)]
        lines.append("  ".join(["", name.ljust(widths[0]), *cells, verdict]).rstrip())
    return lines
