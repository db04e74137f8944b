"""Standing still when no candidate is fit. It is scored like any candidate."""

import numpy as np

from lexsteer.core.arrays import Flags, Floats
from lexsteer.core.cascade import Choice, choose
from lexsteer.core.decoder import Request
from lexsteer.core.errors import InputError
from lexsteer.core.loop import Refined, refine
from lexsteer.core.problem import Problem, Setup, Task
from lexsteer.core.rule import Rule


def hold_unfit(setup: Setup, task: Task, rule: Rule, refined: Refined, choice: Choice) -> Flags:
    """Put the stand-still action in place of each unfit choice, in `refined` and in `choice`.

    A robot moves after all if standing still would miss a higher hard objective. Returns which
    robots `(B,)` hold.
    """
    robots, levels = choice.satisfied.shape
    rows = choice.rows
    chunks = _still_chunks(setup, task, refined.candidates, rows)
    problem = Problem(setup, task._replace(candidates=chunks, is_final=False), steers=False)
    still, _ = refine(problem, rule, 0)
    verdict = choose(setup.order, still.costs, None, still.moved, None, robots)

    misses_higher = (verdict.first_miss >= 0) & (verdict.first_miss < choice.first_miss)
    holds: Flags = (choice.first_miss < levels) & ~misses_higher
    for name in ("candidates", "paths", "costs", "starts_inside"):
        getattr(refined, name)[rows[holds]] = getattr(still, name)[holds]
    refined.edits[rows[holds]] = (still.candidates - task.candidates[rows])[holds]
    refined.clipped[rows[holds]] = 0.0
    choice.satisfied[holds] = verdict.satisfied[holds]
    return holds


def _still_chunks(setup: Setup, task: Task, candidates: Floats, rows: np.ndarray) -> Floats:
    """Each robot's stand-still action `(B, T, A)`, after the rows that it has already begun."""
    by_robot = candidates.reshape(len(rows), -1, *candidates.shape[1:])
    frozen = min(task.frozen_rows, candidates.shape[1])
    # If the choice's own frozen rows are not numbers, another candidate's say where they lead.
    is_known = np.isfinite(by_robot[:, :, :frozen]).all(axis=(2, 3)).reshape(len(rows), -1)
    other = by_robot[np.arange(len(rows)), is_known.argmax(axis=1)]
    chunks = np.where(is_known.ravel()[rows, None, None], candidates[rows], other)
    chunks[~np.isfinite(chunks)] = np.nan
    request = Request(chunks, task.context, (), True, False, task.kind.device)
    decoding, chunks = setup.decoder.bind(request), np.nan_to_num(chunks)
    still = decoding.hold(chunks.copy(), frozen)
    if not is_known.any(axis=1).all():
        still = np.where(is_known.any(axis=1).reshape(-1, 1, 1), still, decoding.hold(chunks, 0))
    if not np.isfinite(still).all():
        raise InputError("The stand-still action is not finite. Check the decoder's hold function.")
    return still
