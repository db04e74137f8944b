"""The paper's navigation cost: the risk under the robot's footprint, along the horizon."""

import math
from typing import Any

import numpy as np

from lexsteer.core import checks
from lexsteer.core.arrays import Floats, Record
from lexsteer.core.context import FromContext
from lexsteer.core.cost import KernelCost, Level, Score
from lexsteer.core.errors import InputError
from lexsteer.core.kernels import inner
from lexsteer.costs.maps import check_map, grid_of
from lexsteer.fields.grid import Stack
from lexsteer.fields.risk import Footprint, RiskField
from lexsteer.geometry.grids import (
    Cells,
    cells_outside,
    in_plane,
    interpolate,
    locate,
    to_cells,
    to_workspace,
)
from lexsteer.geometry.triples import Triple, between

_RISK, _GUIDE = range(2)  # the layers of a `Footprint`


class FootprintRisk(KernelCost):
    """The sum over waypoints t of `discount`^t times the risk under the footprint. Its target is 0.

    That risk is the mean of the worst share of a disc around the waypoint. It is worked out for
    the whole field when that is updated, so a look-up is as quick as for a point. Where a waypoint
    is further than `radius` from the one before, it counts with the worst risk on the way there.
    If the objective is hard, a robot that stands on a risk may leave it, as for `Clearance`.

    Args:
        map: An `ls.fields.RiskField`, a stack of them, or an `ls.FromContext`.
        radius: The disc's radius.
        worst: The share of the disc that counts.
        discount: Far waypoints count less, since they will be planned again. At the default, a
            risk of 1 at any of the first 22 waypoints exceeds the paper's tolerance of 0.1.
    """

    target: float | None = 0.0
    takes_lead_in = has_guide = True

    def __init__(
        self,
        map: RiskField | Stack | FromContext,
        *,
        radius: float = 0.4,
        worst: float = 0.2,
        discount: float = 0.9,
    ) -> None:
        check_map(map, (RiskField,), "FootprintRisk")
        self.map = map
        self.radius = checks.non_negative(radius, "radius")
        self.worst = checks.positive(worst, "worst")
        self.discount = checks.positive(discount, "discount")
        if self.worst > 1 or self.discount > 1:
            raise InputError("worst and discount are shares: above 0, and at most 1.")
        super().__init__()

    def prepare(self, level: Level) -> tuple[Score, tuple[Any, ...]]:
        grid = grid_of(self.map, (RiskField,), self._recipe, level, level.dimensions)
        excuses_start = level.starts_at_robot and level.hard_limit is not None
        settings = (self.radius, self.discount, int(level.has_lead_in), excuses_start)
        return _risk, (*grid, level.note_starts_inside(), *settings)

    def _recipe(self, field: RiskField) -> Footprint:
        return Footprint(self.radius, self.worst, field.outside)


@inner
def _risk(
    points: Floats,
    times: Floats,
    target: float,
    gradient: Floats,
    cells: Cells,
    frame: Record,
    starts_inside: Floats,
    radius: float,
    discount: float,
    first: int,
    is_leaving: bool,
) -> tuple[float, float]:
    layer = _GUIDE if target < np.inf else _RISK
    spacing = max(radius / frame["resolution"], 0.5)
    last = robot = to_cells(frame, points[0, 0], points[0, 1], 0.0)
    if is_leaving:
        starts_inside[0] = in_plane(cells, frame, robot, _RISK)[0]
    cost, guide, weight = 0.0, 0.0, 1.0
    for row in range(max(first, 0), len(points)):  # Numba then knows that no index is negative.
        place = to_cells(frame, points[row, 0], points[row, 1], 0.0)
        way_back, back, spot = between(last, place, -1.0), 0.0, locate(frame, place)
        risk = interpolate(cells, frame, spot, _RISK)[0]
        if is_leaving or way_back[0] ** 2 + way_back[1] ** 2 > spacing**2:
            is_still_on_risk = risk > 0
            risk, back = _worst_on_the_way(
                cells, frame, place, way_back, spacing, is_leaving, robot
            )
            is_leaving &= is_still_on_risk
            spot = locate(frame, between(place, way_back, back))
        if risk > 0:
            value, slope = interpolate(cells, frame, spot, layer)
            cost, guide = cost + weight * risk, guide + weight * value
            x, y, _ = to_workspace(frame, slope)
            gradient[row, 0] += weight * (1 - back) * x
            gradient[row, 1] += weight * (1 - back) * y
            if back > 0:
                gradient[row - 1, 0] += weight * back * x
                gradient[row - 1, 1] += weight * back * y
        last, weight = place, weight * discount
    # The guide is the greater. Within the target it takes the cost's value, to stay within too.
    return cost, cost if cost <= target else guide


@inner
def _worst_on_the_way(
    cells: Cells,
    frame: Record,
    place: Triple,
    way_back: Triple,
    spacing: float,
    is_leaving: bool,
    robot: Triple,
) -> tuple[float, float]:
    """The worst risk from a waypoint back to the one before, and how far back that is."""
    length = math.sqrt(way_back[0] ** 2 + way_back[1] ** 2)
    stride = 1 / np.ceil(length / spacing) if length > spacing else 1.0
    depth_at_start = in_plane(cells, frame, robot, _GUIDE)[0] if is_leaving else -np.inf
    worst, back, share = 0.0, 0.0, 0.0
    while share < 1 - 1e-9:
        here = between(place, way_back, share)
        risk = in_plane(cells, frame, here, _RISK)[0]
        if is_leaving and (
            here == robot or in_plane(cells, frame, here, _GUIDE)[0] < depth_at_start
        ):
            risk = 0.0
        if risk > worst:
            worst, back = risk, share
        # Off the grid the risk is the same everywhere.
        share += max(stride, cells_outside(frame, here) / length, 1e-15) if stride < 1 else 1.0
    return worst, back
