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
    """A built-in cost, and its guide if it has one, times a factor."""

    takes_lead_in = True

    def __init__(self, cost: ls.costs.Cost, factor: float) -> None:
        super().__init__(**cost.sources, factor=factor)
        self.cost = cost
        self.target = None if cost.target is None else factor * cost.target

    def cost_and_guide(
        self, path: Tensor, /, target: Tensor, factor: Tensor, **arguments: Any
    ) -> tuple[Tensor, Tensor]:
        if isinstance(self.cost, ls.costs.GuidedCost):
            cost, guide = self.cost.cost_and_guide(path, target=target / factor, **arguments)
        else:
            cost = guide = self.cost.compute(path, **arguments)
        return factor * cost, factor * guide
