"""The paper's priorities for navigation, with its tolerances."""

from typing import Any

from lexsteer.core.arrays import Floats, Record
from lexsteer.core.context import FromContext
from lexsteer.core.cost import KernelCost, Level, Score
from lexsteer.core.kernels import inner
from lexsteer.core.objective import Objective
from lexsteer.costs import FootprintRisk
from lexsteer.costs.maps import grid_of
from lexsteer.fields.grid import Stack
from lexsteer.fields.risk import RiskField
from lexsteer.geometry.grids import Cells, in_plane, to_cells, to_workspace

PROGRESS_TOLERANCE = 1.5


def paper_objectives(
    feasibility: RiskField | Stack | FromContext, preference: RiskField | Stack | FromContext
) -> list[Objective]:
    """Feasibility above preference, each the footprint's risk on an `ls.fields.RiskField`.

    The preference has no discount: with one, the best plan puts off a lawn that it must cross, at
    every replan, and the robot never gets there.
    """
    return [
        Objective("feasibility", FootprintRisk(feasibility), tolerance=0.1),
        Objective("preference", FootprintRisk(preference, discount=1.0), tolerance=0.05),
    ]


class ValueAtEnd(KernelCost):
    """A field's value at the last waypoint."""

    def __init__(self, field: RiskField) -> None:
        self.field = field
        super().__init__()

    def prepare(self, level: Level) -> tuple[Score, tuple[Any, ...]]:
        grid = grid_of(self.field, (RiskField,), lambda own: own.recipe, level, level.dimensions)
        return _value_at_end, grid


@inner
def _value_at_end(
    points: Floats, times: Floats, target: float, gradient: Floats, cells: Cells, frame: Record
) -> tuple[float, float]:
    value, slope = in_plane(cells, frame, to_cells(frame, points[-1, 0], points[-1, 1], 0.0), 0)
    gradient[-1, 0], gradient[-1, 1], _ = to_workspace(frame, slope)
    return value, value
