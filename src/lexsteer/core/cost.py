"""What the loop needs from a cost, and the base of those that are kernels."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
import torch
from numba import types
from numba.extending import overload
from torch import Tensor

from lexsteer.core.arrays import Array, Floats, Indices, to_numpy, to_tensor, working_dtype
from lexsteer.core.bridge import Pullback, through_kernel
from lexsteer.core.context import Context, Part
from lexsteer.core.decoder import Output
from lexsteer.core.errors import InputError
from lexsteer.core.kernels import OPTIONS, inline, inner, lean_kernel, share_of

Scorer: TypeAlias = Callable[[Indices], None]
"""Fills a level's costs, guides and gradients for the live candidates."""

Score: TypeAlias = Callable[..., tuple[float, float]]
"""A cost for one candidate: `score(points, times, target, gradient, *arguments)`.

`points` is `(P, W)`, and `times` `(P,)`. It returns the cost and its guide, and adds the guide's
gradient to `gradient` `(P, W)`. With an infinite `target`, that is the cost's own gradient.
An array among the arguments has lost its first axis, which counted robots or candidates.
"""


class Ranked(Protocol):
    """What a cost may know of another objective."""

    @property
    def name(self) -> str: ...
    @property
    def hard(self) -> bool: ...
    @property
    def cost(self) -> Callable[..., Any]: ...


class Blame(NamedTuple):
    """Where a cost is worst. Whatever is not known is None or empty."""

    row: int | None = None  # of the waypoint that the robot is on its way to, from 0
    link: str = ""
    obstacle: str = ""
    member: str = ""  # of a cost that combines others


@dataclass
class Level:
    """One objective in one call: what its cost reads, and where the results go."""

    owner: str
    context: Context
    output: Output
    first: int  # the first row of the output that it scores, and one past the last
    last: int
    times: Floats | None  # (M, robots or 1, 1 + T'), if the decoder has a rate or a speed
    target: float  # minus infinity if there is none
    costs: Floats  # (M, L), of which this level fills the column `number`
    guides: Floats
    gradients: Floats  # like the output's values
    # Those `gradients`, and any by the other outputs that its members read
    by_output: dict[str, Floats] = field(default_factory=dict)
    members: Sequence[Level] = ()  # one for each member of its cost
    number: int = 0
    is_guided: bool = True
    hard_limit: float | None = None  # above it, the action is not executed
    stands_until: Floats | None = None  # (robots or 1,): till then, it stays at the last row
    speed: Floats | None = None  # (robots or 1,), if the times follow from this output's length
    device: torch.device | None = None
    compile: bool = False
    starts_inside: Floats | None = None  # (M,)
    worst: Indices | None = None  # (M, 4): where a region cost is worst; see `costs.tracks`

    def note_starts_inside(self) -> Floats:
        """Room `(M, 1)` for a kernel to say by how much the robot's present position misses."""
        self.starts_inside = np.zeros(len(self.costs))
        return self.starts_inside.reshape(-1, 1)

    def name_point(self, number: int) -> str:
        """How messages refer to one of the points that make up a waypoint; empty if it is alone."""
        if (body := self.output.body) is not None:
            return "" if body.is_framed else f"the link {body.links[number]!r}"
        return f"point {number} of the body" if len(self.output.shape) == 2 else ""

    def new_scratch(self, *leading: int) -> Floats:
        """Room `(1, *leading, R)` for a kernel, with R no less than the rows that it is given."""
        return np.empty((1, *leading, self.output.values.shape[1]))

    @property
    def pace(self) -> Floats:
        """`(robots or 1,)`: the seconds that each unit of the output's length adds to the times."""
        return np.zeros(1) if self.speed is None else 1 / self.speed

    @property
    def arcs(self) -> tuple[Any, ...]:
        """The fields of the output's `Arcs`, which are None if it moves straight between rows."""
        body = self.output.body
        return (None,) * 5 if body is None else tuple(body.arcs)

    @property
    def has_lead_in(self) -> bool:
        """Whether the row before the first is known."""
        return self.first > 1 or self.output.knows_present

    @property
    def starts_at_robot(self) -> bool:
        """Whether that row is where the robot is now."""
        return self.first == 1 and self.output.knows_present

    def need_times(self) -> Floats:
        """The times, for a cost that cannot do without them."""
        if self.times is None:
            raise InputError(
                f"{self.owner} needs the time of each waypoint. Give the decoder the control rate "
                "as rate=, or a path tracker's speed as speed=."
            )
        if self.times.shape[1] != self.output.values.shape[1]:
            raise InputError(
                f"{self.owner} needs times, so its output needs a row for each waypoint."
            )
        return self.times

    @property
    def dimensions(self) -> int:
        """D, for a cost on a path `(T, D)`."""
        if len(self.output.shape) != 1:
            raise InputError(
                f"{self.owner} needs a path (T, D), but each of its waypoints has shape "
                f"{self.output.shape}. Put it on another of the decoder's outputs."
            )
        return self.output.shape[0]


class BaseCost(Part, ABC):
    """Maps paths `(..., T, D)` to costs `(...)`; lower is better.

    Attributes:
        target: The value that is good enough, if there is one.
        reads: The decoder's output that it is meant for.
        takes_lead_in: Whether it looks at the point just before its first waypoint.
        takes_frames: Whether a body may come as its joints' frames.
        has_guide: Whether it is steered by something other than its own gradient.
        members: The costs that it combines, if any. Each gets a level of its own.
    """

    target: float | None = None
    reads = "path"
    takes_lead_in = False
    takes_frames = False
    has_guide = False
    members: tuple[BaseCost, ...] = ()

    @property
    def leaves(self) -> tuple[BaseCost, ...]:
        """The costs that it consists of, at any depth; just itself if it has no members."""
        if not self.members:
            return (self,)
        return tuple(leaf for member in self.members for leaf in member.leaves)

    @abstractmethod
    def scorer(self, level: Level) -> Scorer:
        """Check what `level` offers, and set to work on it."""

    @abstractmethod
    def __call__(self, path: Array, /, lead_in: Array | None = None, **context: Any) -> Tensor:
        """The cost outside a steerer. Keywords stand for context entries."""

    def blame(self, level: Level, m: int) -> Blame:
        """Where candidate m's cost was worst when it was last scored, going by its gradient."""
        points = level.output.shape[0] if len(level.output.shape) == 2 else 1
        slopes = np.abs(np.nan_to_num(level.gradients[m, 1:]))
        slopes = slopes.reshape(len(slopes), points, -1).sum(axis=2)
        if not slopes.any():
            return Blame()
        row, point = divmod(int(slopes.argmax()), points)
        return Blame(row, level.name_point(point))

    def check_rank(self, below: Sequence[Ranked]) -> str | None:
        """Why this cost must not outrank one of the objectives `below`; None if it may."""
        return None


def leaves_of(cost: Callable[..., Any]) -> tuple[Callable[..., Any], ...]:
    """As `BaseCost.leaves`, for any cost."""
    return cost.leaves if isinstance(cost, BaseCost) else (cost,)


class KernelCost(BaseCost):
    """A cost that is a kernel, and works out its own gradient."""

    waypoint_axes = 1
    """How many axes one waypoint has, in a direct call."""

    def __init_subclass__(cls) -> None:
        if ignored := sorted(vars(cls).keys() & {"compute", "cost_and_guide", "__call__"}):
            raise InputError(
                f"{cls.__name__} overrides {ignored[0]}, but a steerer runs a built-in cost's "
                "kernel. Subclass ls.costs.Cost or GuidedCost, and call the built-in cost there."
            )

    @abstractmethod
    def prepare(self, level: Level) -> tuple[Score, tuple[Any, ...]]:
        """The function for one candidate, and its arguments. Check every shape here."""

    def batched(self, score: Score) -> Callable[..., None]:
        """The kernel that applies `score` to many candidates."""
        return _cached_batch(score)

    def scorer(self, level: Level, aim: float | None = None) -> Scorer:
        score, arguments = self.prepare(level)
        batch, values, times = self.batched(score), level.output.values, level.times
        if times is None or times.shape[1] != values.shape[1]:
            times = np.zeros((1, values.shape[1]))
        first = level.first - (self.takes_lead_in and level.has_lead_in)
        target = level.target if aim is None else aim
        results = (level.number, level.costs, level.guides, level.gradients)
        bound = (values, times, first, level.last, target, *results, *arguments)
        return lambda live: batch(live, *bound)

    def __call__(self, path: Array, /, lead_in: Array | None = None, **context: Any) -> Tensor:
        return self._alone(path, lead_in, None, context)[0]

    def cost_and_guide(
        self, path: Array, /, target: float | Tensor, lead_in: Array | None = None, **context: Any
    ) -> tuple[Tensor, Tensor]:
        """As `GuidedCost.cost_and_guide`, for building on this cost. Only the guide has a slope."""
        cost, guide = self._alone(path, lead_in, float(target), context)
        return cost.detach(), guide

    def _alone(
        self, path: Array, lead_in: Array | None, target: float | None, context: dict[str, Any]
    ) -> tuple[Tensor, ...]:
        rows = path if isinstance(path, Tensor) else to_tensor(path, "The path")
        rows, axes = rows.to(working_dtype(rows.dtype)), 1 + self.waypoint_axes
        has_lead_in = lead_in is not None and self.takes_lead_in and rows.ndim >= axes
        if has_lead_in:
            point = lead_in if isinstance(lead_in, Tensor) else to_tensor(lead_in, "lead_in")
            rows = torch.cat([point.to(rows).expand_as(rows.narrow(-axes, 0, 1)), rows], -axes)
        run = partial(self._score_alone, has_lead_in, target, context)
        return through_kernel(run, rows, axes=axes)

    def _score_alone(
        self, has_lead_in: bool, target: float | None, context: dict[str, Any], points: Floats
    ) -> tuple[list[Floats], Pullback]:
        count, rows, *shape = points.shape
        skipped = int(not has_lead_in)
        values = np.zeros((count, rows + skipped, int(np.prod(shape))))
        values[:, skipped:] = points.reshape(values[:, skipped:].shape)
        own_target = -np.inf if self.target is None else self.target
        level = Level(
            type(self).__name__,
            Context(context, None),
            Output(values, tuple(shape), has_lead_in),
            1,
            values.shape[1],
            _given_times(context.get("times"), *values.shape[:2]),
            own_target if target is None else target,
            np.empty((count, 1)),
            np.empty((count, 1)),
            np.zeros_like(values),
        )
        self.scorer(level, np.inf if target is None else None)(np.arange(count))

        def pull_back(gradients: list[Floats]) -> Floats:
            return gradients[target is not None].reshape(-1, 1, 1) * level.gradients[:, skipped:]

        return [level.costs[:, 0], level.guides[:, 0]], pull_back


def _given_times(times: object, count: int, rows: int) -> Floats | None:
    if times is None:
        return None
    given = np.atleast_1d(to_numpy(times, "times"))
    if given.shape[-1] != rows - 1 or given.size not in (rows - 1, count * (rows - 1)):
        raise InputError(f"times must have one number for each waypoint: {given.shape}.")
    return np.pad(given.reshape(-1, rows - 1), ((0, 0), (1, 0)))


def batch_of(score: Score) -> Callable[..., None]:
    """The loop that applies `score` to the live candidates, ready to be made a kernel."""

    def batch(
        live: Indices,
        values: Floats,
        times: Floats,
        first: int,
        last: int,
        target: float,
        level: int,
        costs: Floats,
        guides: Floats,
        gradients: Floats,
        *arguments: Any,
    ) -> None:
        count, begin, end = len(values), first * values.shape[2], last * values.shape[2]
        numbers, slopes = values.reshape(count, -1), gradients.reshape(count, -1)
        for m in live:
            cost = guide = np.nan
            if _prepare(numbers[m, begin:end], slopes[m, begin:end]):
                points, gradient = values[m, first:last], gradients[m, first:last]
                clock = times[share_of(m, count, len(times)), first:last]
                cost, guide = score(points, clock, target, gradient, *_own(arguments, m, count))
            costs[m, level], guides[m, level] = cost, guide

    # Numba names its cache files after this.
    batch.__qualname__ = f"{score.__module__}.{score.__name__}"
    return batch


@cache
def _cached_batch(score: Score) -> Callable[..., None]:
    return lean_kernel(batch_of(score))


@inline
def _prepare(points: Floats, gradient: Floats) -> bool:
    """Clear the gradient, and tell whether all points are finite: no comparison catches a NaN."""
    is_finite = True
    for index in range(len(points)):
        gradient[index] = 0.0
        is_finite &= abs(points[index]) < np.inf
    return is_finite


def _own(arguments: tuple[Any, ...], m: int, count: int) -> tuple[Any, ...]:
    """Candidate m's row of each array, whether it has one for each candidate, each robot or all."""
    return tuple(
        a[share_of(m, count, len(a))] if isinstance(a, np.ndarray) else a for a in arguments
    )


@overload(_own, jit_options=OPTIONS, strict=False, inline="always")
def _own_in_kernels(arguments: Any, m: Any, count: Any) -> Any:
    # A kernel cannot loop over a tuple of mixed types, so the loop is written out for it.
    items = [
        f"a[{k}][share_of(m, count, len(a[{k}]))]," if isinstance(kind, types.Array) else f"a[{k}],"
        for k, kind in enumerate(arguments)
    ]
    return eval(f"lambda a, m, count: ({' '.join(items)})")


@inner
def guide_of_worst(shortfalls: Floats, target: float) -> float:
    """A guide for the worst of `shortfalls` `(K,)`, which it replaces with its slopes by them.

    It is the kernels' `ls.costs.joint_guide`.
    """
    squares = 0.0
    for index in range(len(shortfalls)):
        over = shortfalls[index] - target if shortfalls[index] > target else 0.0
        squares += over * over
    excess: float = np.sqrt(squares)
    if excess > 0:
        inverse = 1 / excess
        for index in range(len(shortfalls)):
            is_over = shortfalls[index] > target
            shortfalls[index] = (shortfalls[index] - target) * inverse if is_over else 0.0
        return target + excess
    guide, worst = -np.inf, 0
    for index in range(len(shortfalls)):
        if shortfalls[index] > guide:
            guide, worst = shortfalls[index], index
        shortfalls[index] = 0.0
    shortfalls[worst] = guide > -np.inf
    return guide
