"""How the gradients of the levels combine into a step."""

from lexsteer.core.rules.dynamic_barrier import DynamicBarrier
from lexsteer.core.rules.rule import Rule
from lexsteer.core.rules.scale_free import ScaleFree
from lexsteer.core.rules.weighted_sum import WeightedSum

__all__ = ["DynamicBarrier", "Rule", "ScaleFree", "WeightedSum"]
