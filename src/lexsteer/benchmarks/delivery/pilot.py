"""The robot's software: the library's navigation parts around the policy, and the tracker."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

import lexsteer as ls
from lexsteer.adapters import navdp
from lexsteer.benchmarks import Controller, Settings
from lexsteer.benchmarks.delivery import policy, tracker
from lexsteer.benchmarks.delivery.town import Array
from lexsteer.navigation.poses import in_world

_LEAST_TURN_TIME = 0.6
_HALF_WIDTH = 0.35


class Pilot:
    """Drives by one method's `settings`. It knows the lawn map, its own pose, and its scans."""

    def __init__(
        self,
        settings: Settings,
        network: policy.DeliveryPolicy,
        lawn: ls.fields.RiskField,
        *,
        compile: bool,
    ) -> None:
        self.settings = settings
        self.terrain = terrain = ls.navigation.TerrainMap()
        guide = ls.navigation.RouteGuide(terrain, [lawn]) if settings.get("route") else None
        progress = navdp.PROGRESS if guide is None else guide.progress
        objectives = [*ls.navigation.paper_objectives(terrain.field, lawn), progress]
        # The escape goes by the objectives, of which the unsteered policy knows nothing.
        escapes = settings.get("escapes", settings["rule"] != "unsteered")
        self.navigator = ls.navigation.Navigator(
            self._propose,
            terrain,
            guide,
            objectives=objectives,
            radius=_HALF_WIDTH,
            escapes=escapes,
        )
        self.command = ls.navigation.Command("stop")
        self._unchecked: Array | None = None
        if settings["rule"] == "no-policy":
            return
        self.controller = Controller(
            settings,
            objectives,
            candidates=policy.CANDIDATES,
            decoder=navdp.DECODER,
            edit=ls.edits.Spline(7),
            max_step=0.15,
            compile=compile,
        )
        self.steered = navdp.steer_policy(network, self.controller.steerer)

    @torch.inference_mode()
    def replan(self, points: NDArray[np.float32], transform: Array, door: Array) -> None:
        """Replace `command`, for a scan in the robot's frame."""
        self._ranges = policy.ranges_of(points)
        self._unchecked = None
        self.command = self.navigator.step(points, transform, door)
        if self._unchecked is not None:
            route = self.command.route
            path = in_world(transform, np.vstack([[0, 0], self._unchecked[:, :2]]))
            self.command = ls.navigation.Command("follow", route.path[:30] if route else path)

    def control(self, pose: Array) -> Array:
        """The `(speed, turn rate)` that carries out `command`, at `(x, y, yaw)`."""
        command = self.command
        if command.kind == "stop":
            return np.zeros(2)
        if command.heading is not None:
            turn = np.angle(np.exp(1j * (command.heading - pose[2]))) / _LEAST_TURN_TIME
            return np.array([0, turn.clip(-tracker.TURN_RATE, tracker.TURN_RATE)])
        if command.kind == "reverse":
            return tracker.track(command.path, pose + np.array([0, 0, np.pi])) * (-1, 1)
        return tracker.track(command.path, pose)

    def _propose(self, goal: Array, context: dict[str, Any]) -> Array:
        """The path for the navigator. The two methods that do not steer also skip its checks."""
        if self.settings["rule"] == "no-policy":
            self._unchecked = goal[None]
            return self._unchecked
        self.steered.context = context
        count = self.settings.get("candidates", policy.CANDIDATES)
        paths, values, _, _ = self.steered.predict_pointgoal_action(
            np.append(goal, 0)[None], None, self._ranges[None], count
        )
        assert self.steered.decision is not None
        is_unsteered = self.settings["rule"] == "unsteered"  # NavDP goes by its critic alone.
        index = values[0].argmax() if is_unsteered else self.controller.pick(self.steered.decision)
        path: Array = paths[0, int(index)]
        self._unchecked = path if is_unsteered else None
        return path
