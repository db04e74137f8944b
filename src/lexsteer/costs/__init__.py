"""Ready costs, in workspace units. Any tensor argument may be an `ls.FromContext`."""

from lexsteer.costs.clearance import Clearance
from lexsteer.costs.shape import GoalDistance, PathLength, Smoothness
from lexsteer.engine.cost import Cost, WorstCase

__all__ = ["Clearance", "Cost", "GoalDistance", "PathLength", "Smoothness", "WorstCase"]
