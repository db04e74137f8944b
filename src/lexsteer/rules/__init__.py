"""How the gradients of the levels combine into a step."""

from lexsteer.core.order import ACCEPTED, BREAKS_ORDER, NO_GAIN, UNUSABLE
from lexsteer.core.rule import Rule, Search
from lexsteer.rules.dynamic_barrier import DynamicBarrier
from lexsteer.rules.scale_free import ScaleFree
from lexsteer.rules.weighted_sum import WeightedSum

__all__ = [
    "ACCEPTED",
    "BREAKS_ORDER",
    "NO_GAIN",
    "UNUSABLE",
    "DynamicBarrier",
    "Rule",
    "ScaleFree",
    "Search",
    "WeightedSum",
]
