"""What a refinement has made of the candidates."""

from typing import NamedTuple

import numpy as np

from lexsteer.core.arrays import Floats, Indices
from lexsteer.core.decoder import waypoints_of
from lexsteer.core.kernels import lean_kernel
from lexsteer.core.problem import Problem
from lexsteer.core.steps import Kept, flat


class Refined(NamedTuple):
    """A flat batch of M candidates after refinement. A non-finite one has NaN costs and paths."""

    candidates: Floats  # (M, T, A), already rounded to the input's dtype
    paths: Floats  # (M, T', ...)
    paths_before: Floats
    costs: Floats  # (M, L)
    costs_before: Floats
    multipliers: Floats  # (M, L): the weight of each gradient in the last step
    edits: Floats  # (M, T, A): what the refinement added
    clipped: Floats  # (M, A): the most that the limits took off each channel before that
    starts_inside: Floats  # (M, L): how far the robot is within each region now
    moved: Floats  # (M,): the greatest change of any coordinate of the path


def results_of(problem: Problem, best: Kept, multipliers: Floats) -> Refined:
    """What the problem's candidates have become, at their `best` points."""
    start, proposed, decoding = problem.start, problem.task.candidates, problem.decoding
    refined = Refined(
        proposed.copy(),
        waypoints_of(problem.path, best.path),
        waypoints_of(problem.path, start.path),
        best.costs,
        start.costs,
        multipliers,
        np.zeros(proposed.shape),
        np.zeros(proposed.shape[::2]),
        np.zeros(start.costs.shape),
        np.zeros(len(proposed)),
    )
    _write_changes(
        problem.rounded_start,
        problem.stepper.rounded(best.actions),
        decoding.rows.start,
        decoding.channels,
        flat(start.path),
        flat(best.path),
        *(refined.candidates, refined.edits, refined.clipped, refined.moved),
    )
    for level in problem.levels:
        if level.starts_inside is not None:
            refined.starts_inside[:, level.number] = level.starts_inside
    if problem.broken is not None:
        for array in refined:
            array[problem.broken] = np.nan
        refined.candidates[problem.broken] = proposed[problem.broken]
    return refined


@lean_kernel
def _write_changes(
    start: Floats,
    result: Floats,
    first_row: int,
    channels: Indices,
    path_before: Floats,
    path: Floats,
    candidates: Floats,
    edits: Floats,
    clipped: Floats,
    moved: Floats,
) -> None:
    """Put the `result` for what the decoder reads into the `candidates`, and say what changed."""
    for m in range(len(start)):
        for column, channel in enumerate(channels):
            most = 0.0
            for row in range(start.shape[1]):
                own = (np.uint64(m), np.uint64(first_row + row), np.uint64(channel))
                most = max(most, abs(start[m, row, column] - candidates[own]))
                candidates[own], edits[own] = (
                    result[m, row, column],
                    result[m, row, column] - start[m, row, column],
                )
            clipped[m, channel] = most
        most = 0.0
        for index in range(path.shape[1]):
            most = max(most, abs(path[m, index] - path_before[m, index]))
        moved[m] = most
