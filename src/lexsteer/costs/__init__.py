"""Ready costs, in workspace units. Any numeric argument may be an `ls.FromContext`."""

from lexsteer.costs.clearance import Clearance, KeepIn, KeepOut
from lexsteer.costs.combined import Sum, Worst
from lexsteer.costs.coverage import DistanceOn
from lexsteer.costs.footprint import FootprintRisk
from lexsteer.costs.functions import Cost, Function, GuidedCost, joint_guide
from lexsteer.costs.kernel import Kernel
from lexsteer.costs.motion import AccelerationLimit, JointSpeed, SpeedLimit, SpeedLimitNear
from lexsteer.costs.path import GoalDistance, PathLength, Smoothness
from lexsteer.costs.reference import Consistency, FollowPath
from lexsteer.costs.upright import Upright

__all__ = [
    "AccelerationLimit",
    "Clearance",
    "Consistency",
    "Cost",
    "DistanceOn",
    "FollowPath",
    "FootprintRisk",
    "Function",
    "GoalDistance",
    "GuidedCost",
    "JointSpeed",
    "KeepIn",
    "KeepOut",
    "Kernel",
    "PathLength",
    "Smoothness",
    "SpeedLimit",
    "SpeedLimitNear",
    "Sum",
    "Upright",
    "Worst",
    "joint_guide",
]
