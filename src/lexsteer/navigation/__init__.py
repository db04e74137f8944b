"""Parts for mobile robots that follow a point-goal policy."""

from lexsteer.navigation.goals import reencode_goal, to_workspace
from lexsteer.navigation.navigator import Command, Navigator
from lexsteer.navigation.objectives import paper_objectives
from lexsteer.navigation.route import Route, RouteGuide
from lexsteer.navigation.search import CostToGo, cost_to_go
from lexsteer.navigation.terrain import TerrainMap

__all__ = [
    "Command",
    "CostToGo",
    "Navigator",
    "Route",
    "RouteGuide",
    "TerrainMap",
    "cost_to_go",
    "paper_objectives",
    "reencode_goal",
    "to_workspace",
]
