"""The paper's navigation cost: the risk under the robot's footprint, along the horizon."""

from functools import lru_cache

import torch
from torch import Tensor

from lexsteer.core import checks, ops
from lexsteer.core.context import Arguments, Context
from lexsteer.core.cost import SlopedCost
from lexsteer.core.errors import InputError
from lexsteer.core.host import on_host
from lexsteer.costs.maps import bind_map, check_map, grid_in
from lexsteer.fields.lookup import bilinear
from lexsteer.fields.risk import Footprint, RiskField


class FootprintRisk(SlopedCost):
    """The sum over waypoints t of `discount`^t times the risk under the footprint. Its target is 0.

    That risk is the mean of the worst share of a disc around the waypoint. It is worked out for
    the whole field when that is updated, so a look-up is as quick as for a point. Waypoints
    should be less than the disc's diameter apart, or risk between them goes unseen.

    Args:
        map: An `ls.fields.RiskField`, a stack of them, or an `ls.FromContext`.
        radius: The disc's radius.
        worst: The share of the disc that counts.
        discount: Far waypoints count less, since they will be planned again. At the default, a
            risk of 1 at any of the first 22 waypoints exceeds the paper's tolerance of 0.1.
    """

    def __init__(
        self, map: object, *, radius: float = 0.4, worst: float = 0.2, discount: float = 0.9
    ) -> None:
        check_map(map, RiskField, "FootprintRisk")
        self.map = map
        self.radius = checks.non_negative(radius, "radius")
        self.worst = checks.positive(worst, "worst")
        self.discount = checks.positive(discount, "discount")
        if self.worst > 1 or self.discount > 1:
            raise InputError("worst and discount are shares: above 0, and at most 1.")
        super().__init__()

    def bind(self, owner: str, context: Context) -> Arguments:
        arguments = super().bind(owner, context)
        bind_map(
            arguments,
            self.map,
            RiskField,
            lambda field: Footprint(self.radius, self.worst, field.outside),
            context,
        )
        return arguments

    def compute(self, path: Tensor, /, **arguments: Tensor) -> Tensor:
        risks = grid_in(arguments, path.shape[-1]).tracked(path)
        return (risks * self._weights(path)).sum(-1)

    def cost_guide_and_gradient(
        self, path: Tensor, /, target: Tensor, **arguments: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        grid = grid_in(arguments, path.shape[-1])
        return _risk(grid.cells, grid.frame, path, self._weights(path), target)

    def _weights(self, path: Tensor) -> Tensor:
        make = _discounts if torch.compiler.is_compiling() else _kept_discounts
        return make(self.discount, path.shape[-2], path.dtype, path.device)


def _discounts(discount: float, steps: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    return torch.tensor([discount**step for step in range(steps)], dtype=dtype, device=device)


_kept_discounts = lru_cache(maxsize=256)(torch.inference_mode(False)(_discounts))


@on_host
def _risk(
    cells: Tensor, frame: Tensor, path: Tensor, weights: Tensor, target: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    x, y = path[..., 0], path[..., 1]
    layers, (by_x, by_y) = bilinear(cells, frame, x, y, layer=1, is_flat_outside=True)
    cost, guide = ops.weighted_total(layers, weights)
    others = [ops.zeros_like(x) for _ in range(2, path.shape[-1])]
    gradient = ops.finite_or_zero(ops.columns([by_x * weights, by_y * weights, *others]))
    # The guide is the greater. Within the target it takes the cost's value, to stay within too.
    return cost, ops.where(cost <= target, cost, guide), gradient
