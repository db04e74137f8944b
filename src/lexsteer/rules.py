"""How the gradients of the levels combine into a step."""

from lexsteer.engine.rules.dynamic_barrier import DynamicBarrier
from lexsteer.engine.rules.rule import Rule
from lexsteer.engine.rules.scale_free import ScaleFree
from lexsteer.engine.rules.weighted_sum import WeightedSum

__all__ = ["DynamicBarrier", "Rule", "ScaleFree", "WeightedSum"]
