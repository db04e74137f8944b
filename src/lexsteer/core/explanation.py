"""Decisions in words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lexsteer.core.arrays import Floats
from lexsteer.core.objective import Objective
from lexsteer.text import printable


class Evidence(NamedTuple):
    """One robot's decision, with `Decision`'s fields as float64 arrays."""

    objectives: Sequence[Objective]
    chosen: int
    held: bool
    cause: str
    candidates: Floats
    paths: Floats
    paths_before: Floats
    costs: Floats
    costs_before: Floats
    satisfied: Floats
    dropped_at: Floats
    edits: Floats | None
    clipped: Floats | None
    starts_inside: Floats | None
    moving_costs: Floats | None


def explain(evidence: Evidence) -> str:
    """A headline, a table of the levels, and every change to the plan."""
    objectives, chosen = evidence.objectives, evidence.chosen
    fault = describe_fault(evidence)
    outcome = "Holding still" if evidence.held else "No candidate is fit to execute"
    lines = [
        f"{outcome}: {fault}" if fault else f"Chose candidate {chosen} of {len(evidence.costs)}."
    ]
    unusable = np.isnan(evidence.costs).any(axis=1)
    if unusable.all():
        return lines[0]

    after = "holding" if evidence.held else "after"
    rows: list[tuple[str, ...]] = [
        ("objective", "before", after, "target", "tolerance", "kept", "")
    ]
    for level, objective in enumerate(objectives):
        has_target = objective.target is not None
        rows.append(
            (
                printable(objective.name),
                f"{evidence.costs_before[chosen, level]:.4g}",
                f"{evidence.costs[chosen, level]:.4g}",
                f"{objective.target:.4g}" if has_target else "-",
                f"{objective.tolerance:.4g}",
                str((evidence.dropped_at > level).sum()),
                ("met" if evidence.satisfied[level] else "MISSED") if has_target else "",
            )
        )
    lines += _aligned(rows)
    if evidence.starts_inside is not None:
        lines += [
            f"The robot already misses {objective.name!r} by {depth:.3g}. It may leave, but not "
            "go deeper."
            for objective, depth in zip(objectives, evidence.starts_inside[chosen], strict=True)
            if depth > 0
        ]
    if not evidence.held:
        lines += _describe_changes(evidence)
    if unusable.any():
        lines.append(f"Left out for NaN: candidates {np.flatnonzero(unusable).tolist()}.")
    return "\n".join(lines)


def describe_fault(evidence: Evidence) -> str | None:
    """Why the best candidate is not fit to execute; None if it is."""
    objectives, costs = evidence.objectives, evidence.costs.copy()
    if evidence.held and evidence.moving_costs is not None:
        costs[evidence.chosen] = evidence.moving_costs
    is_nan = np.isnan(costs)
    if is_nan[evidence.chosen].any():
        levels = is_nan.all(axis=0) if is_nan.all(axis=0).any() else is_nan.any(axis=0)
        names = ", ".join(repr(objectives[level].name) for level in np.flatnonzero(levels).tolist())
        if np.isfinite(evidence.paths_before).reshape(len(costs), -1).all(axis=1).any():
            return f"every candidate has a NaN cost, in {names}. Check that cost and its context."
        return (
            f"every candidate or its path holds NaN or an infinity, so {names} cannot be scored. "
            "Check the policy, its observation and the decoder."
        )
    misses = [
        f"the hard objective {objective.name!r} is {cost:.4g}, above its target "
        f"{objective.target:.4g} by more than its tolerance {objective.tolerance:.4g}"
        for objective, cost, is_met in zip(
            objectives, costs[evidence.chosen], evidence.satisfied, strict=True
        )
        if objective.hard
        and objective.target is not None
        and (cost > objective.target + objective.tolerance if evidence.held else not is_met)
    ]
    if not misses:
        return "the best candidate misses a hard objective." if evidence.held else None
    return f"for the best candidate, {' and '.join(misses)}. {evidence.cause}".rstrip()


def _describe_changes(evidence: Evidence) -> list[str]:
    lines, chosen = [], evidence.chosen
    if evidence.clipped is not None and evidence.clipped[chosen].any():
        lines.append(f"The limits clipped {_by_channel(evidence.clipped[chosen])}.")
    after, before = evidence.paths[chosen], evidence.paths_before[chosen]
    if moved := _lengths(after - before).max():
        old, new = (_lengths(np.diff(path, axis=0)).sum(axis=0).max() for path in (before, after))
        lines.append(
            f"The plan moved by up to {moved:.3g}, and its length went from {old:.3g} to {new:.3g}."
        )
    if evidence.edits is not None and evidence.edits[chosen].any():
        lines.append(f"The edit changed {_by_channel(np.abs(evidence.edits[chosen]).max(axis=0))}.")
    return lines or ["The plan was not edited."]


def _by_channel(sizes: Floats) -> str:
    return ", ".join(f"channel {k} by up to {sizes[k]:.3g}" for k in np.flatnonzero(sizes))


def _lengths(vectors: Floats) -> Floats:
    return np.abs(vectors) if vectors.ndim == 1 else np.linalg.norm(vectors, axis=-1)


def _aligned(rows: list[tuple[str, ...]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for name, *numbers, verdict in rows:
        cells = [cell.rjust(width) for cell, width in zip(numbers, widths[1:-1], strict=True)]
        lines.append("  ".join(["", name.ljust(widths[0]), *cells, verdict]).rstrip())
    return lines
