"""Checking the rest of a chunk again, while its first rows are executed and the world changes."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lexsteer import fields
from lexsteer.adapters.base import PREVIOUS_PATH, chosen
from lexsteer.core.arrays import to_numpy, to_tensor
from lexsteer.core.context import PerRobot, per_robot
from lexsteer.core.decision import Decision, Refinement
from lexsteer.core.errors import CostError, InputError
from lexsteer.core.objective import Objective
from lexsteer.steerer import Steerer

_POSE = ("origin", "heading", "orientation", "state")
_ROUNDING = 1e-4  # By this share, a miss that was accepted may seem to grow.


def has_hard_objective(steerer: Steerer) -> bool:
    """Whether a queued action can ever be refused."""
    return any(objective.hard for objective in steerer.objectives)


class QueuedChunk:
    """A decision whose action is executed row by row.

    Args:
        context: The one that it was made in, without the adapter's "previous_path".
        previous: That path, `(T', D)` or `(B, T', D)`, or None.
        rows: How many of the action's first rows are executed; the others look ahead.
        anchors: The decoder's.
    """

    def __init__(
        self,
        decision: Decision[Any],
        context: Mapping[str, Any],
        previous: Any,
        rows: int,
        anchors: Sequence[str],
    ) -> None:
        self.decision, self.rows = decision, rows
        self._context, self._previous = context, previous
        # Copies, since a caller may write the next state into the same arrays.
        self._leaves = [
            leaf.clone() if isinstance(leaf, Tensor) else leaf for leaf in _leaves(context)
        ]
        self._pose = copy.deepcopy(
            {key: context[key] for key in (*_POSE, *anchors) if key in context}
        )
        self._is_anchored = any(key in context for key in anchors)
        self._path = to_numpy(chosen(decision, decision.paths))
        self._row_axis = 0 if decision.robots is None else 1
        self._waypoints = self._path.shape[self._row_axis]
        self._rows_add_up = False  # as displacements do; known once the robot has strayed

    def misses(
        self, steerer: Steerer, context: Mapping[str, Any], executed: int
    ) -> NDArray[np.bool_]:
        """For each robot, `()` or `(B,)`: whether the rows after `executed` miss a hard objective.

        A miss that the decision accepted counts only once it has grown by over the tolerance.
        """
        missed = np.zeros(self._path.shape[: self._row_axis], dtype=bool)
        if not has_hard_objective(steerer):
            return missed
        if self._is_unchanged(context):
            # It still describes the chunk's start. Maps inside the costs may have changed.
            executed = 0
        scored = self._score_rest(steerer, context, executed)
        if executed and (self._is_anchored or self._is_in_an_old_frame(steerer, context, scored)):
            executed = 0
            scored = self._score_rest(steerer, {**context, **self._pose}, executed)
        costs = to_numpy(scored.costs)[..., 0, :]
        for level, objective in enumerate(steerer.objectives):
            if objective.hard and not self._is_over(objective, executed):
                missed |= ~(costs[..., level] <= self._most_allowed(objective))
        return missed

    def warm_up(self, steerer: Steerer) -> None:
        """Score some shorter chunks, since `torch.compile` treats their lengths as new shapes."""
        if has_hard_objective(steerer):
            for executed in sorted({0, 1, 2, self.rows - 1} & set(range(self.rows))):
                self._score_rest(steerer, self._context, executed)

    def _score_rest(
        self, steerer: Steerer, context: Mapping[str, Any], executed: int
    ) -> Refinement[Any]:
        total = self.decision.action.shape[-2]
        if executed:
            steerer = self._with_later_steps(steerer, executed)
            # A decoder that read only the first rows must not move on to those that it left out.
            end = max(min(self._waypoints, total), self.rows)
            with suppress(InputError, CostError):
                scored = self._score(steerer, context, executed, end)
                if scored.paths.shape[self._row_axis + 1] >= self.rows - executed:
                    return scored
        # Some costs and decoders need a whole chunk. A fault in the context raises from here too.
        return self._score(steerer, context, executed, executed + total)

    def _score(
        self, steerer: Steerer, context: Mapping[str, Any], first: int, end: int
    ) -> Refinement[Any]:
        """Score the rows from `first` to `end`. Beyond the chunk, its last row is repeated."""
        action = self.decision.action
        rest = _rows(action, -2, first, end - first)[..., None, :, :]
        previous = self._previous
        if previous is not None:
            dropped = action.shape[-2] - (end - first) if first else 0
            count = max(previous.shape[self._row_axis] - min(first, dropped), 1)
            previous = _rows(previous, self._row_axis, first, count)
            previous = per_robot(previous) if self._row_axis else previous
        return steerer.refine(rest, context={PREVIOUS_PATH: previous, **context}, iterations=0)

    def _with_later_steps(self, steerer: Steerer, executed: int) -> Steerer:
        """A steerer whose objectives' `steps` count from the first row that is left."""
        if all(objective.steps is None for objective in steerer.objectives):
            return steerer
        objectives = []
        for objective in steerer.objectives:
            steps = None
            if objective.steps is not None and not self._is_over(objective, executed):
                start, stop, _ = objective.steps.indices(self._waypoints)
                # A slice from the start guards what runs next, so it moves on with the queue.
                queued = min(stop, self.rows - executed) if start == 0 else 0
                steps = slice(max(start - executed, 0), max(stop - executed, queued))
            objectives.append(replace(objective, steps=steps))
        return Steerer(objectives, decoder=steerer.decoder)

    def _is_over(self, objective: Objective, executed: int) -> bool:
        start, stop, _ = (objective.steps or slice(None)).indices(self._waypoints)
        return start > 0 and stop <= executed

    def _most_allowed(self, objective: Objective) -> Any:
        assert objective.target is not None
        allowed = objective.target + objective.tolerance
        for level, own in enumerate(self.decision.objectives):
            if own is objective:  # The steerer may have been replaced.
                cost = to_numpy(chosen(self.decision, self.decision.costs))[..., level]
                accepted = cost + objective.tolerance + _ROUNDING * np.abs(cost)
                return np.where(cost > allowed, accepted, allowed)
        return allowed

    def _is_unchanged(self, context: Mapping[str, Any]) -> bool:
        leaves = list(_leaves(context))
        return len(leaves) == len(self._leaves) and all(map(_same, leaves, self._leaves))

    def _is_in_an_old_frame(
        self, steerer: Steerer, context: Mapping[str, Any], scored: Refinement[Any]
    ) -> bool:
        """Whether the rows are waypoints relative to the pose at which the chunk was planned.

        The path then ends elsewhere once the robot has moved, although no row affects a later one.
        """
        axis = self._row_axis
        planned = self._path.take(-1, axis)

        def ends(paths: Any) -> Any:
            return np.take(to_numpy(paths), -1, axis + 1).swapaxes(0, axis)

        if not self._pose or self._rows_add_up or np.array_equal(ends(scored.paths)[0], planned):
            return False
        probes = torch.stack([to_tensor(self.decision.action, "action")] * 2, dim=-3)
        probes[..., 0, :] += probes.new_tensor([[-1.0], [1.0]])
        probed = steerer.refine(probes, context={PREVIOUS_PATH: None, **context}, iterations=0)
        first, second = ends(probed.paths)
        self._rows_add_up = not np.array_equal(first, second)
        return not self._rows_add_up and not np.allclose(first, planned, rtol=0, atol=1e-9)


def _rows(array: Any, axis: int, first: int, count: int) -> Any:
    """`count` rows from `first` on, along `axis`. The last one is repeated to fill them up."""
    picked = np.arange(first, first + count).clip(max=array.shape[axis] - 1).tolist()
    return array[(slice(None),) * (axis % array.ndim) + (picked,)]


def _leaves(value: Any) -> Iterator[object]:
    """What a context consists of. A map's cells are replaced whenever it is updated."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield key
            yield from _leaves(item)
    elif isinstance(value, PerRobot):
        yield from _leaves(value.value)
    elif isinstance(value, fields.Stack):
        yield from (member.cells for member in value.maps)
    elif isinstance(value, fields.Field):
        yield value.cells
    elif value is None or isinstance(value, str):
        yield value
    else:
        try:
            yield to_tensor(value, "A context entry")
        except InputError:
            yield object()  # It may have changed within, so it equals nothing.


def _same(first: object, second: object) -> bool:
    if isinstance(first, Tensor) and isinstance(second, Tensor):
        is_alike = (first.dtype, first.device) == (second.dtype, second.device)
        return is_alike and torch.equal(first, second)
    return (
        first == second if isinstance(first, str) and isinstance(second, str) else first is second
    )
