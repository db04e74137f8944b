"""The paper's priorities for navigation, with its tolerances."""

from torch import Tensor

from lexsteer.core.context import Arguments, Context
from lexsteer.core.cost import Cost
from lexsteer.core.objective import Objective
from lexsteer.costs import FootprintRisk
from lexsteer.costs.maps import bind_map, grid_in
from lexsteer.fields.risk import RiskField

PROGRESS_TOLERANCE = 1.5


def paper_objectives(feasibility: object, preference: object) -> list[Objective]:
    """Feasibility above preference, each the footprint's risk on an `ls.fields.RiskField`.

    The preference has no discount: with one, the best plan puts off a lawn that it must cross, at
    every replan, and the robot never gets there.
    """
    return [
        Objective("feasibility", FootprintRisk(feasibility), tolerance=0.1),
        Objective("preference", FootprintRisk(preference, discount=1.0), tolerance=0.05),
    ]


class ValueAtEnd(Cost):
    """A field's value at the last waypoint."""

    def __init__(self, field: RiskField) -> None:
        super().__init__()
        self.field = field

    def bind(self, owner: str, context: Context) -> Arguments:
        arguments = super().bind(owner, context)
        bind_map(arguments, self.field, RiskField, lambda field: field.recipe, context)
        return arguments

    def compute(self, path: Tensor, /, **arguments: Tensor) -> Tensor:
        return grid_in(arguments, path.shape[-1]).tracked(path[..., -1, :])
