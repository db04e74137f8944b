"""Parts for mobile robots that follow a point-goal policy."""

from lexsteer.navigation.goals import reencode_goal, to_workspace
from lexsteer.navigation.objectives import paper_objectives

__all__ = ["paper_objectives", "reencode_goal", "to_workspace"]
