"""One call's objectives, decoder and edit, bound to a flat batch of M candidates."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lexsteer.core import checks
from lexsteer.core.arrays import Flags, Floats, Indices, Kind
from lexsteer.core.context import Context
from lexsteer.core.cost import BaseCost, Level
from lexsteer.core.decoder import AS_FRAMES, Clock, Decoder, Request
from lexsteer.core.edit import Edit, Layout, block_at_limits, find_directions
from lexsteer.core.errors import InputError
from lexsteer.core.functions import TorchScorer
from lexsteer.core.objective import Objective
from lexsteer.core.order import Order
from lexsteer.core.pins import PinnedEnd
from lexsteer.core.rule import Point
from lexsteer.core.step_size import steps_from_size
from lexsteer.core.steps import Kept, Stepper, flat, furthest_of


class Setup(NamedTuple):
    """What a steerer brings to every call."""

    objectives: Sequence[Objective]
    costs: Sequence[BaseCost]
    reads: frozenset[str]  # the decoder's outputs that they ask for
    order: Order
    has_guide: Flags  # (G,)
    decoder: Decoder
    edit: Edit
    max_step: float | None
    max_deviation: float | None
    must_hold: bool
    compile: bool
    uses_torch: bool  # whether a cost or the decoder is a user's PyTorch function


class Task(NamedTuple):
    """What one call brings."""

    candidates: Floats  # (M, T, A), each robot's in turn
    kind: Kind
    context: Context
    frozen_rows: int = 0
    limits: Floats | None = None  # (robots or 1, 2, A): where edits must stay
    is_final: bool = True
    is_new: bool = True  # as in `Request`

    def of_robots(self, own: slice | Indices, candidates: Floats) -> "Task":
        """The task of some of the robots, with other `candidates`."""
        limits = self.limits if self.limits is None or len(self.limits) == 1 else self.limits[own]
        return self._replace(
            candidates=candidates, context=self.context.of_robots(own), limits=limits
        )


class Problem:
    """Decodes, scores and moves candidates. Methods deal with those whose numbers are `live`.

    Making one checks the whole call, and scores the start. Without `steers`, nothing can move.

    Attributes:
        point: The candidates as they are now.
        start: As they were given, within the action limits; `rounded_start` are those actions as
            they would be returned.
        stepper: Moves them, and decodes them again.
        broken: `(M,)`, if any candidates are not finite. They are scored as zeros, which upsets no
            cost.
    """

    def __init__(self, setup: Setup, task: Task, *, steers: bool) -> None:
        self.setup, self.task, count = setup, task, len(task.candidates)
        options = (setup.must_hold, task.is_final, task.kind.device, setup.compile, task.is_new)
        self.decoding = setup.decoder.bind(
            Request(task.candidates, task.context, setup.reads, *options)
        )
        self.everyone, self.broken = np.arange(count), None
        if np.count_nonzero(is_finite := np.isfinite(task.candidates)) < is_finite.size:
            self.broken = ~is_finite.all(axis=(1, 2))
        self.stepper = Stepper(
            self.decoding,
            task.kind.dtype,
            task.limits,
            setup.max_deviation,
            is_finite=self.broken is None,
        )
        self.path = self.decoding.outputs["path"]
        self._clock = Clock(setup.decoder, task.context, self.path)

        guided = setup.order.guided.tolist() if steers else []
        self._lay_out_edit([self._output_name(setup.objectives[k], setup.costs[k]) for k in guided])
        # An edit that shapes the path takes the costs' gradients as they are.
        direct = dict(zip(guided, self._gradients, strict=True)) if self.subspace.on_path else {}
        self.levels = [
            self._level(number, cost, direct.get(number), number in guided)
            for number, cost in enumerate(setup.costs)
        ]
        self._scorers = [
            cost.scorer(level) for cost, level in zip(setup.costs, self.levels, strict=True)
        ]
        if setup.uses_torch:
            own = [scorer for scorer in self._scorers if isinstance(scorer, TorchScorer)]
            self._scorers = [each for each in self._scorers if not isinstance(each, TorchScorer)]
            self._scorers[:0] = [TorchScorer.joining(own)] if own else []
        task.context.refuse_unread(needs_pose=self.decoding.needs_pose)
        # For any other, they must first go back through the decoder.
        self._pulled = [
            (name, gradients, self._gradients[row], index > 0)
            for row, level in enumerate(() if self.subspace.on_path else guided)
            for index, (name, gradients) in enumerate(self.levels[level].by_output.items())
        ]

        self.score(self.everyone)
        if self.broken is not None:
            self.point.costs[self.broken] = np.nan
        self.start = Kept(*self.point[:3]).copy()
        self.rounded_start = self.decoding.actions.copy()
        if guided:
            self._size_steps([self.levels[level] for level in guided])

    def score(self, live: Indices) -> None:
        """Work out the costs of what was decoded, and their gradients."""
        self._clock.update(live)
        for scorer in self._scorers:
            scorer(live)

    def drop_gradients(self) -> None:
        """Say that no more directions will be asked for, which spares a backward pass."""
        if isinstance(self._scorers[0], TorchScorer):
            self._scorers[0].drop_gradients()

    def find_directions(self, live: Indices) -> None:
        """Turn the gradients into the directions that the edit allows."""
        for name, gradients, into, is_further in self._pulled:
            earlier = into[live] if is_further else None
            self.decoding.pull_back(live, name, gradients, into)
            if earlier is not None:
                into[live] += earlier
        if self._blocking:
            block_at_limits(live, *self._blocking)
        self._restrict(live)

    def aim(self, live: Indices, moves: Floats, lengths: Floats) -> None:
        """Set `offsets` to edits much like `moves` `(M, 1 + T', W)` of the output `jumps_in`.

        Each moves its furthest waypoint by its entry in `lengths`. They are found as a gradient's
        direction is, so they keep the edit's pins, and leave alone what does not move the path.
        """
        self._gradients[:], self._blocked[:] = 0.0, False
        if self.subspace.on_path:
            self._gradients[0] = moves
        else:
            # Rows that are changes get summed twice: on the way back, and then by the decoder.
            if self.decoding.is_relative:
                moves = -np.diff(moves, n=2, axis=1, prepend=0.0, append=moves[:, -1:])
            self.decoding.pull_back(live, self.decoding.jumps_in, moves, self._gradients[0])
        self._restrict(live)
        furthest = furthest_of(self.point.moves[:, 0], self.stepper.dimensions)
        factors = lengths / np.where(furthest > 0, furthest, np.inf)
        np.multiply(factors[:, None, None], self.point.directions[:, 0], out=self.offsets)

    def _restrict(self, live: Indices) -> None:
        if self._pin is not None:
            self._pin.restrict(self._gradients)
        find_directions(live, *self._directing)
        if self._pulled:
            self.decoding.movement(live, self.point.directions, self.point.moves)

    def _size_steps(self, guided: list[Level]) -> None:
        stepper, max_step = self.stepper, self.setup.max_step
        stepper.size_steps(max_step or steps_from_size(self.path, stepper.dimensions, guided))
        self._freedom[:] = self.setup.edit.freedom(self.layout, self.path.values, stepper.max_steps)

    def _lay_out_edit(self, guided_outputs: list[str]) -> None:
        """Make room for gradients and directions, and gather the arguments of their kernels."""
        decoding, stepper, path, order = self.decoding, self.stepper, self.path, self.setup.order
        (count, rows, _), levels = decoding.actions.shape, len(guided_outputs)
        frozen = min(max(self.task.frozen_rows - decoding.rows.start, 0), rows)
        dimensions = stepper.dimensions if decoding.is_invertible else None
        known = (path.knows_present, decoding.is_relative, decoding.is_summed is not None)
        self.layout = Layout(rows, frozen, dimensions, *known)
        self.subspace = edit = self.setup.edit.subspace(self.layout)
        shape = (path.values if edit.on_path else decoding.actions).shape[1:]

        self._pin = None
        if levels and edit.pins_end and frozen < rows:
            self._pin = stepper.pin = PinnedEnd.of(decoding, edit, frozen, stepper.actions)

        self.offsets = np.zeros((count, *shape))
        self._gradients, directions = (
            np.zeros((levels, count, *shape)),
            np.zeros((count, levels, *shape)),
        )
        moves = directions if edit.on_path else decoding.new_moves(guided_outputs, stepper.longest)
        costs, guides = np.empty((count, len(order.targets))), np.empty((count, len(order.targets)))
        gram, turn = np.zeros((count, levels, levels)), np.zeros((count, levels))
        self.point = Point(
            stepper.actions, path.values, costs, guides, gram, directions, moves, turn
        )

        size, is_blocking = self.offsets[0].size, stepper.is_limited and not edit.on_path
        gradients, blocked = (
            self._gradients.reshape(levels, count, size),
            np.zeros((count, (size + 1) * is_blocking), np.bool_),
        )
        self._blocked, self._freedom = blocked, np.empty(count)
        limits = (flat(stepper.actions), stepper.bounds)
        self._blocking = (
            (gradients, *limits, costs, order.targets, order.guided, blocked) if is_blocking else ()
        )
        self._directing: tuple[Any, ...] = (
            gradients,
            flat(path.values),
            int(not path.knows_present),
            edit.free.repeat(shape[1]),
            self._freedom,
            edit.pieces,
            edit.basis,
            edit.perpendicular,
            blocked,
            *np.empty((2, shape[1], len(edit.pieces) + 2)),
            np.zeros(size),
            directions.reshape(count, levels, size),
            gram,
            turn,
        )

    def _output_name(self, objective: Objective, cost: BaseCost) -> str:
        leaf = cost.leaves[0]
        on = objective.on or leaf.reads
        if leaf.takes_frames and on + AS_FRAMES in self.decoding.outputs:
            return on + AS_FRAMES
        if on in self.decoding.outputs:
            return on
        if on != "body":
            checks.one_of(on, f"{objective.label}: `on`", self.decoding.offered)
        return "path"

    def _level(self, number: int, cost: BaseCost, gradients: Floats | None, guides: bool) -> Level:
        """The level of objective `number`, for its `cost` or for one that is a member of that."""
        objective = self.setup.objectives[number]
        name = self._output_name(objective, cost)
        output = self.decoding.outputs[name]
        horizon = output.values.shape[1] - 1
        first, last, _ = (objective.steps or slice(None)).indices(horizon)
        if first >= last:
            raise InputError(
                f"{objective.label}: steps={objective.steps} leaves none of the {horizon} "
                "waypoints. Choose a slice within the horizon."
            )
        gradients = np.zeros(output.values.shape) if gradients is None else gradients
        members, by_output = [], {name: gradients}
        for member in cost.members:
            members.append(self._level(number, member, None, guides))
            by_output = {k: np.zeros_like(v) for k, v in members[-1].by_output.items()} | by_output
        target = -np.inf if objective.target is None else objective.target
        return Level(
            objective.label,
            self.task.context,
            output,
            first=1 + first,
            last=1 + last,
            times=self._clock.times,
            target=target,
            costs=self.point.costs,
            guides=self.point.guides,
            gradients=gradients,
            by_output=by_output,
            members=members,
            number=number,
            is_guided=guides,
            hard_limit=target + objective.tolerance if objective.hard else None,
            stands_until=self._clock.stands_until if last == horizon else None,
            speed=self._clock.speed if output is self.path else None,
            device=self.task.kind.device,
            compile=self.setup.compile,
        )
