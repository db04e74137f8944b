"""Route guidance: the best way to the goal over all that the robot knows so far."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lexsteer.engine import checks
from lexsteer.engine.errors import InputError, UnreachableError
from lexsteer.engine.objective import Objective
from lexsteer.fields.risk import RiskField
from lexsteer.navigation.canvas import Block
from lexsteer.navigation.objectives import PROGRESS_TOLERANCE, ValueAtEnd
from lexsteer.navigation.poses import Floats, checked_point
from lexsteer.navigation.prices import (
    PRIORITY,
    Area,
    PreferencePrices,
    clearances,
    driving_prices,
)
from lexsteer.navigation.search import CostToGo, cost_to_go
from lexsteer.navigation.terrain import TerrainMap

MAX_PREFERENCES = 3
MAX_SEARCH_CELLS = 4_000_000
_BEYOND_REACH = 2.0  # how far the searched area extends past what the sensor can have seen
_GRAIN = 16  # cells by which that area grows
_LOOK_AHEAD = 6.0
_LEAST_LOOK_AHEAD = 1.2
_SHORTCUT_SLACK = 0.3
_WORST_SETBACK = 20.0


@dataclass(frozen=True, eq=False)
class Route:
    """The best known way, in the world's frame.

    Attributes:
        path: `(K, 2)`, from the robot to the goal.
        subgoal: `(2,)`: the furthest point of its next 6 m that a straight line reaches as cheaply.
    """

    path: Floats
    subgoal: Floats


class RouteGuide:
    """Plans in the steerer's order: no step, then the least of each preference, then distance.

    Unknown ground is taken to be drivable, so the route changes as the robot sees more.

    Args:
        terrain: What the robot has seen.
        preferences: Up to three `RiskField`s, such as lawn, highest priority first.
        radius: How near the robot's centre may come to a step or a preference's region.
        arrival: If the goal itself is blocked, a place this near to it will do.
        coarseness: The side of the planner's cells, in the terrain's cells.

    Attributes:
        progress: The steerer's last level: the cost still to go from where a candidate ends, in
            metres. Every plan updates it in place.
    """

    def __init__(
        self,
        terrain: TerrainMap,
        preferences: Sequence[RiskField] = (),
        *,
        radius: float = 0.45,
        arrival: float = 1.0,
        coarseness: int = 2,
    ) -> None:
        self.terrain = checks.instance(terrain, "terrain", TerrainMap, "TerrainMap()")
        for field in checks.instance(preferences, "preferences", Sequence, "[lawn]"):
            checks.instance(field, "A preference", RiskField, "ls.fields.RiskField.ramp(mask)")
        if len(preferences) > MAX_PREFERENCES:
            raise InputError(f"A route can rank {MAX_PREFERENCES} preferences. Merge the lowest.")
        self.radius = checks.positive(radius, "radius")
        self.arrival = checks.non_negative(arrival, "arrival")
        self.coarseness = checks.whole_number(coarseness, "coarseness", least=1)
        self.resolution = self.coarseness * terrain.resolution
        self._preferences = PreferencePrices(tuple(preferences), self.radius)
        self._near = int(np.ceil(terrain.reach / self.resolution))
        self._remaining = RiskField(np.zeros((2 * self._near,) * 2), self.resolution)
        self.progress = Objective(
            "progress", ValueAtEnd(self._remaining), tolerance=PROGRESS_TOLERANCE, guide=False
        )
        self._goal, self._last_cost = np.full(2, np.inf), np.inf
        self._extent = np.zeros((2, 2))  # the corners around the goal, and the way to it so far

    def plan(self, position: object, goal: object) -> Route:
        """The route from `position` to `goal`, both `(x, y)` in the world.

        Raises:
            UnreachableError: Steps or obstacles that were seen close off every way.
        """
        start, goal = checked_point(position, "position"), checked_point(goal, "goal")
        if np.linalg.norm(goal - self._goal) > self.terrain.reach:
            self._goal, self._extent = goal, np.array([goal, goal])
        self._extend_to([start, goal])
        try:
            return self._plan(start, goal)
        except UnreachableError:
            # The way round may lie through ground that was seen on an earlier errand.
            if not self._extend_to(list(self.terrain.visited)):
                raise
        return self._plan(start, goal)

    def _extend_to(self, points: list[Floats]) -> bool:
        """Widen the searched area, and tell whether that was needed."""
        before, every = self._extent, np.vstack([self._extent, *points])
        self._extent = np.array([every.min(0), every.max(0)])
        return not np.array_equal(before, self._extent)

    def _plan(self, start: Floats, goal: Floats) -> Route:
        area = self._area()
        fine = Block(*(self.coarseness * number for number in area.block))
        clearance = clearances(self.terrain.risks(fine) == 1, self.coarseness, self.resolution)
        prices = driving_prices(clearance, self.radius) + self._preferences.over(area)

        # A robot that is already too near a step may leave, but not come nearer.
        here, around = area.cells_of(start), self._around(area, start, 2 * self.radius)
        is_way_out = np.isinf(prices[around]) & (clearance[around] >= max(clearance[here], 1e-9))
        prices[around] = np.where(
            is_way_out, PRIORITY / clearance[around].clip(min=1e-9), prices[around]
        )

        # The last plan's cost nearly always bounds this one's, which spares most of the search.
        end = self._goal_cell(area, prices, goal)
        ways = cost_to_go(prices, end, self._last_cost + _WORST_SETBACK / self.resolution)
        if np.isinf(ways.costs[here]) and self._last_cost < np.inf:
            ways = cost_to_go(prices, end)
        self._last_cost = ways.costs[here]
        if np.isinf(ways.costs[here]):
            raise UnreachableError(
                f"Steps or obstacles close off every way from {_text(start)} to {_text(goal)} "
                f"for a robot of radius {self.radius:g} m. Clear a way, or choose another goal."
            )
        cells = ways.way_from(*here)
        path = np.vstack([start, area.centres(cells[1:] if len(cells) > 1 else cells)])
        self._update_progress(area, ways, here)
        return Route(path, _subgoal(path, area, prices))

    def _area(self) -> Area:
        margin = (self.terrain.reach + _BEYOND_REACH) * np.array([[-1], [1]])
        low, high = (self._extent + margin)[:, ::-1] / (_GRAIN * self.resolution)
        if np.prod(high - low) * _GRAIN**2 > MAX_SEARCH_CELLS:
            raise InputError(
                f"The goal {_text(self._goal)} is so far away that the route would search over "
                f"{MAX_SEARCH_CELLS:,} cells. Check its frame, or go there by nearer goals."
            )
        corners = _GRAIN * np.array([np.floor(low), np.ceil(high)], dtype=np.intp)
        return Area(Block.between(*corners), self.resolution)

    def _around(self, area: Area, point: Floats, distance: float) -> tuple[slice, slice]:
        first, last = area.cells_of(point - distance), area.cells_of(point + distance)
        return slice(first[0], last[0] + 1), slice(first[1], last[1] + 1)

    def _goal_cell(self, area: Area, prices: Floats, goal: Floats) -> tuple[int, int]:
        """The free cell that is nearest to the goal."""
        rows, columns = self._around(area, goal, self.arrival)
        free = np.argwhere(np.isfinite(prices[rows, columns])) + np.array(
            [rows.start, columns.start]
        )
        distances = np.linalg.norm(area.centres(free) - goal, axis=1)
        if not (distances <= max(self.arrival, self.resolution)).any():
            raise UnreachableError(
                f"There is no room for the robot within {self.arrival:g} m of the goal "
                f"{_text(goal)}. Choose another goal, or a larger `arrival`."
            )
        row, column = free[distances.argmin()]
        return row, column

    def _update_progress(self, area: Area, ways: CostToGo, here: tuple[int, int]) -> None:
        """The costs to go around the robot. Blocked places count as a long way back."""
        row, column = here[0] - self._near, here[1] - self._near
        costs = ways.costs[row : row + 2 * self._near, column : column + 2 * self._near]
        metres = self.resolution * (costs - costs.min())
        worst = self.resolution * (ways.costs[here] - costs.min()) + _WORST_SETBACK
        origin = area.origin + self.resolution * np.array([column, row])
        self._remaining.update(metres.clip(max=worst), origin=origin)


def _subgoal(path: Floats, area: Area, prices: Floats) -> Floats:
    """The furthest near point of `path` to which a straight line costs no more than the path."""
    steps = np.linalg.norm(np.diff(path, axis=0), axis=1)
    count = 1 + int(np.searchsorted(steps.cumsum()[:-1], _LOOK_AHEAD))
    points, steps = path[1 : count + 1], steps[:count]
    along_path = (steps * prices[area.cells_of(points)]).cumsum()
    lines = np.linspace(path[0], points, 2 * count + 1)[1:]
    straight = np.linalg.norm(points - path[0], axis=1) * prices[area.cells_of(lines)].mean(axis=0)
    serves = (straight <= along_path + _SHORTCUT_SLACK) | (steps.cumsum() <= _LEAST_LOOK_AHEAD)
    subgoal: Floats = points[np.flatnonzero(serves).max(initial=0)]
    return subgoal


def _text(point: Floats) -> str:
    return f"({point[0]:.1f}, {point[1]:.1f})"
