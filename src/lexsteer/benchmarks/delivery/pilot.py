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

_LEAST_TURN_TIME = 0.6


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
        self.navigator = ls.navigation.Navigator(self._propose, terrain, guide)
        self.command = ls.navigation.Command("stop")
        if settings["rule"] == "no-policy":
            return
        progress = navdp.PROGRESS if guide is None else guide.progress
        self.controller = Controller(
            settings,
            [*ls.navigation.paper_objectives(terrain.field, lawn), progress],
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
        self.command = self.navigator.step(points, transform, door)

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
        follows_route = self.settings["rule"] == "no-policy" and command.route
        return tracker.track(follows_route.path[:30] if follows_route else command.path, pose)

    def _propose(self, goal: Array, context: dict[str, Any]) -> Array:
        if self.settings["rule"] == "no-policy":
            return goal[None]
        self.steered.context = context
        paths, values, _, _ = self.steered.predict_pointgoal_action(
            np.append(goal, 0)[None], None, self._ranges[None], policy.CANDIDATES
        )
        assert self.steered.decision is not None
        is_unsteered = self.settings["rule"] == "unsteered"  # NavDP goes by its critic alone.
        index = values[0].argmax() if is_unsteered else self.controller.pick(self.steered.decision)
        path: Array = paths[0, int(index)]
        return path
