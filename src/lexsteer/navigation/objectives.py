"""The paper's priorities for navigation, with its tolerances."""

from lexsteer.costs import FootprintRisk
from lexsteer.engine.objective import Objective


def paper_objectives(feasibility: object, preference: object) -> list[Objective]:
    """Feasibility above preference, each the footprint's risk on an `ls.fields.RiskField`."""
    return [
        Objective("feasibility", FootprintRisk(feasibility), tolerance=0.1),
        Objective("preference", FootprintRisk(preference), tolerance=0.05),
    ]
