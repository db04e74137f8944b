"""What is asked of the toy policy: wall > lawn > path length."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

import lexsteer as ls
from lexsteer.benchmarks.toy import policy

NAMES = ("wall", "lawn", "length")
MAX_STEP = 0.3
DECODER = ls.decoders.Absolute(policy.PATH_SCALE, offset=policy.PATH_MEAN)
# The policy's last waypoint is its arrival at the goal, which no cost here looks after.
EDIT = ls.edits.Spline(9, pin_end=True)

_COSTS = (
    ls.costs.Clearance(boxes=ls.FromContext("walls"), radius=0.05),
    ls.costs.DistanceOn(boxes=ls.FromContext("lawns")),
    ls.costs.PathLength(),
)
_TOLERANCES = (0.01, 0.02, 0.0)


def objectives(units: Sequence[float] = (1.0, 1.0, 1.0)) -> list[ls.Objective]:
    """The three levels, with each cost and its tolerance multiplied by its entry in `units`."""
    return [
        ls.Objective(
            name, cost if unit == 1 else _InOtherUnits(cost, unit), tolerance=tolerance * unit
        )
        for name, cost, tolerance, unit in zip(NAMES, _COSTS, _TOLERANCES, units, strict=True)
    ]


class _InOtherUnits(ls.costs.GuidedCost):
    """A built-in cost, and its guide, times a factor."""

    takes_lead_in = True

    def __init__(self, cost: Any, factor: float) -> None:
        self.cost, self.factor = cost, factor
        self.target = None if cost.target is None else factor * cost.target
        super().__init__(walls=ls.FromContext("walls"), lawns=ls.FromContext("lawns"))

    def cost_and_guide(
        self, path: Tensor, /, target: Tensor, **arguments: Any
    ) -> tuple[Tensor, Tensor]:
        cost, guide = self.cost.cost_and_guide(path, target / self.factor, **arguments)
        return self.factor * cost, self.factor * guide
