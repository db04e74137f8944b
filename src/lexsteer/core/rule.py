"""What the loop asks of a rule, and what it shows it. A rule does not decide what is safe."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from lexsteer.core.arrays import Flags, Floats, Indices
from lexsteer.core.order import Order


class Point(NamedTuple):
    """M candidates, and what is known about them. There are L levels, of which G are guided."""

    actions: Floats  # (M, T, A), before rounding to the output's dtype
    path: Floats  # (M, 1 + T', W), of the rounded actions, like all that follows
    costs: Floats  # (M, L)
    guides: Floats  # (M, L): the values that the gradients belong to
    gram: Floats  # (M, G, G): the dot products among the gradients, as the edit restricts them
    directions: Floats  # (M, G, ...): the edit for each gradient
    moves: Floats  # (M, G, ...): how far each direction moves every waypoint
    turn: Floats  # (M, G): the cosine between each gradient and the one before


@dataclass
class Search:
    """Where the refinement stands.

    Attributes:
        live: The candidates that are still being refined. Other rows mean nothing.
        point: The last trial, from which the next step sets out, whatever its verdict.
        longest: `(M,)`: how far one step may move a waypoint.
        dimensions: How many numbers of `point.moves` make one waypoint.
        has_guide: `(G,)`: whether a level is steered by something other than its own gradient.
        verdicts: `(M,)`: what the order check said of the trial; see `core.order`.
        memory: Whatever else the rule carries between iterations.
    """

    order: Order
    live: Indices
    point: Point
    longest: Floats
    dimensions: int
    has_guide: Flags
    verdicts: Indices
    memory: Any = None


class Rule(ABC):
    """Proposes how the gradients of the levels combine into a step."""

    checks_order: ClassVar[bool] = True
    """Whether only trials that pass the order check count. The baselines keep every step."""
    rounds: ClassVar[int] = 8
    """The most rounds, unless the steerer says. The baselines are plain descent."""

    def check(self, guided_names: list[str]) -> None:  # noqa: B027
        """Refuse settings that do not fit the guided objectives."""

    def begin(self, search: Search) -> None:  # noqa: B027
        """Set up `search.memory`, before the first step."""

    @abstractmethod
    def weights(self, search: Search) -> Floats:
        """`(M, G)`: the step is minus the gradients' sum with these weights, before any limit.

        A candidate whose weights are all zero is finished.
        """

    def learn(self, search: Search) -> None:  # noqa: B027
        """Look at the last trial and its verdicts, before the next step."""
