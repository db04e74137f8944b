"""One step of a mobile robot's loop: from a scan and a goal to what the robot should do."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from lexsteer.core import checks
from lexsteer.core.arrays import Array, to_numpy, to_tensor
from lexsteer.core.errors import InputError, SensorError, UnreachableError, ViolationError
from lexsteer.navigation.poses import (
    Floats,
    checked_point,
    checked_transform,
    in_world,
    place_and_heading,
    seen_from,
)
from lexsteer.navigation.route import Route, RouteGuide
from lexsteer.navigation.terrain import TerrainMap

Propose = Callable[[Floats, dict[str, Any]], Array]

# The robot turns on the spot when the sub-goal is further round than the first bearing, and goes
# on turning until it is within the second.
_STARTS_TURNING, _STOPS_TURNING = np.radians(60), np.radians(25)
_BACKING_BEARINGS = np.radians([180, 160, -160, 140, -140])
_BACKING_DISTANCES = np.linspace(0, 0.6, 4)


@dataclass(frozen=True, eq=False)
class Command:
    """What to do until the next step.

    Attributes:
        kind: "follow" or "reverse" along `path`, "turn" on the spot to `heading`, or "stop".
        path: `(T, 2)` in the world, from the robot on. It is empty for a turn or a stop.
        heading: The yaw to turn to, in radians; None unless turning.
        reason: Why the robot does not follow the policy, in words; empty if it does.
        route: The route that was planned, with route guidance.
    """

    kind: Literal["follow", "turn", "reverse", "stop"]
    path: Floats = field(default_factory=lambda: np.empty((0, 2)))
    heading: float | None = None
    reason: str = ""
    route: Route | None = None


class Navigator:
    """Maps each scan, and asks a steered point-goal policy for a path. Lengths are in metres.

    Args:
        propose: The steered policy. It gets a goal `(2,)` in the robot's frame and a context for
            the steerer, with "origin", "heading" and the true "goal" in the world's, and the
            "terrain" field. It returns a path `(T, 2 or more)` in the robot's frame.
        terrain: Every scan is added to it.
        guide: With one, the policy gets the route's sub-goal in place of the goal, and the robot
            turns or backs out whenever that is not ahead of it.
        turning_radius: The room that a turn on the spot needs: half the robot's diagonal.
    """

    def __init__(
        self,
        propose: Propose,
        terrain: TerrainMap,
        guide: RouteGuide | None = None,
        *,
        turning_radius: float = 0.55,
    ) -> None:
        self.propose = checks.instance(propose, "propose", Callable, "a function of goal, context")
        self.terrain = checks.instance(terrain, "terrain", TerrainMap, "TerrainMap()")
        self.guide = checks.instance(guide, "guide", RouteGuide | None, "RouteGuide(terrain)")
        if guide is not None and guide.terrain is not terrain:
            raise InputError("The guide plans on another TerrainMap. Give both the same one.")
        self.turning_radius = checks.positive(turning_radius, "turning_radius")
        self._is_turning = False

    def step(self, points: Array, pose: object, goal: object) -> Command:
        """Decide, for a scan and a pose as in `TerrainMap.add_scan`, and a goal `(x, y)`.

        An unusable scan or pose, an unreachable goal, or a missed hard objective gives a stop.
        """
        goal = checked_point(goal, "goal")
        try:
            transform = checked_transform(pose)
            self.terrain.add_scan(points, transform)
            if self.guide is None:
                return self._follow(transform, goal, None)
            route = self.guide.plan(transform[:2, 3], goal)
            if np.linalg.norm(route.path[-1] - route.path[0]) < self.guide.resolution:
                return Command("stop", reason="The robot is at the route's end.", route=route)
            return self._manoeuvre(transform, route) or self._follow(transform, goal, route)
        except (SensorError, UnreachableError, ViolationError) as error:
            return Command("stop", reason=str(error))

    def _follow(self, transform: Floats, goal: Floats, route: Route | None) -> Command:
        place, heading = place_and_heading(transform)
        aim = seen_from(transform, goal if route is None else route.subgoal)
        if aim[0] < 0:  # Clipped, a goal behind would seem to be reached. Beside, it draws a turn.
            aim = np.array([0, np.copysign(np.hypot(*aim), aim[1])])
        proposed = self.propose(
            aim, {"origin": place, "heading": heading, "goal": goal, "terrain": self.terrain.field}
        )
        path = to_numpy(to_tensor(proposed, "The proposed path"))
        if path.ndim != 2 or path.shape[1] < 2 or not len(path):
            raise InputError(f"propose must return one path (T, 2), but returned {path.shape}.")
        if not np.isfinite(path).all():
            return Command("stop", reason="The policy's path is not finite.", route=route)
        return Command("follow", np.vstack([place, in_world(transform, path[:, :2])]), route=route)

    def _manoeuvre(self, transform: Floats, route: Route) -> Command | None:
        """A turn or a way back, if the policy cannot be asked for the sub-goal."""
        place, heading = place_and_heading(transform)
        ahead, left = seen_from(transform, route.subgoal)
        bearing = float(np.arctan2(left, ahead))
        self._is_turning = abs(bearing) > (_STOPS_TURNING if self._is_turning else _STARTS_TURNING)
        if not self._is_turning:
            return None
        reason = f"The route leads {np.degrees(abs(bearing)):.0f} degrees off the robot's heading"
        room = self.terrain.clearance(place)
        if room < self.turning_radius:
            cramped = f"{reason}, and there is no room to turn."
            if abs(bearing) > np.pi - _STARTS_TURNING:
                return Command("reverse", route.path, reason=cramped, route=route)
            directions = np.column_stack([np.cos(_BACKING_BEARINGS), np.sin(_BACKING_BEARINGS)])
            ways = in_world(transform, directions[:, None] * _BACKING_DISTANCES[:, None])
            rooms = self.terrain.clearance(ways[:, 1:]).min(axis=1)
            if rooms.max() > room:
                return Command("reverse", ways[rooms.argmax()], reason=cramped, route=route)
            if ahead > 0:
                return None
        return Command("turn", heading=heading + bearing, reason=f"{reason}.", route=route)
