"""Ready costs, in workspace units. Any tensor argument may be an `ls.FromContext`."""

from lexsteer.costs.clearance import Clearance
from lexsteer.costs.coverage import DistanceOn
from lexsteer.costs.path import GoalDistance, PathLength, Smoothness
from lexsteer.engine.cost import Cost, GuidedCost, joint_guide

__all__ = [
    "Clearance",
    "Cost",
    "DistanceOn",
    "GoalDistance",
    "GuidedCost",
    "PathLength",
    "Smoothness",
    "joint_guide",
]
