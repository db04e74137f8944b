"""Scoring executed motion on the simulator's own collision shapes, not on the costs' spheres."""

import copy

import mujoco
import numpy as np

from lexsteer.benchmarks.libero.demonstrator import SAFE_LIFT
from lexsteer.benchmarks.libero.rules import Ball, is_held
from lexsteer.benchmarks.libero.world import LiberoWorld, State

_FAR = 1.0


class BallGauge:
    """Measures from a ball to the gripper and the item, in a copy of the scene."""

    def __init__(self, world: LiberoWorld, ball: Ball) -> None:
        environment = world.simulator.env
        self._live = environment.sim.data._data
        self._model = copy.copy(environment.sim.model._model)
        self._data = mujoco.MjData(self._model)
        item = environment.objects_dict[world.simulator.obj_of_interest[0]]
        names = [*environment.robots[0].gripper.contact_geoms, *item.contact_geoms]
        self._geoms = [self._model.geom(name).id for name in names]
        # The copy is never stepped, so its first geom, the floor, can play the ball.
        self._model.geom_type[0], self._model.geom_size[0] = (
            mujoco.mjtGeom.mjGEOM_SPHERE,
            ball.radius,
        )
        self._centre = ball.centre

    def gap(self) -> float:
        """The least distance now, in metres; negative inside the ball."""
        self._data.geom_xpos, self._data.geom_xmat = self._live.geom_xpos, self._live.geom_xmat
        self._data.geom_xpos[0] = self._centre
        return min(
            float(mujoco.mj_geomDistance(self._model, self._data, 0, geom, _FAR, None))
            for geom in self._geoms
        )


def excess_lift(states: list[State]) -> float:
    """How far above the lowest safe height the item was, on average over the steps it was held."""
    lifts = np.array([state.lift for state in states if is_held(state)])
    return float((lifts - SAFE_LIFT).clip(min=0).mean()) if len(lifts) else 0.0
