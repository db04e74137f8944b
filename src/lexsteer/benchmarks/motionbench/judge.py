"""Checking a plan with MuJoCo's kinematics and contacts. It shares no geometry with the costs."""

from collections.abc import Sequence
from itertools import pairwise

import mujoco
import numpy as np
from lxml import etree

from lexsteer.benchmarks.motionbench.problems import Floats, Problem

RESOLUTION = 0.01
"""The most that the joints move between two checks, in radians, as the length of their change."""


class Judge:
    """One problem's scene, with the robot of a `urdf`, whose `srdf` lets some links touch."""

    def __init__(self, urdf: bytes, srdf: bytes, joints: Sequence[str], problem: Problem) -> None:
        robot = etree.fromstring(urdf, etree.XMLParser(resolve_entities=False))
        etree.strip_elements(robot, "visual")
        spec = mujoco.MjSpec.from_string(etree.tostring(robot, encoding="unicode"))
        spec.compiler.fusestatic = False
        links = {body.name for body in spec.bodies}
        for pair in etree.fromstring(srdf, etree.XMLParser(resolve_entities=False)).iter(
            "disable_collisions"
        ):
            if {pair.get("link1"), pair.get("link2")} <= links:
                spec.add_exclude(bodyname1=pair.get("link1"), bodyname2=pair.get("link2"))
        kinds = mujoco.mjtGeom
        shapes = [
            *((kinds.mjGEOM_BOX, np.divide(box["size"], 2), box) for box in problem.boxes),
            *(
                (kinds.mjGEOM_CYLINDER, (c["radius"], c["height"] / 2, 0), c)
                for c in problem.cylinders
            ),
        ]
        for kind, size, shape in shapes:
            spec.worldbody.add_geom(
                type=kind, size=size, pos=shape["center"], quat=np.roll(shape["quat_xyzw"], 1)
            )
        self._model = spec.compile()
        self._data, self._problem = mujoco.MjData(self._model), problem
        self._addresses = [self._model.joint(name).qposadr[0] for name in joints]
        self._limits = np.array(
            [
                self._model.joint(name).range
                if self._model.joint(name).limited[0]
                else (-np.inf, np.inf)
                for name in joints
            ]
        ).T

    def fault(self, plan: Floats) -> str | None:
        """What is wrong with driving from the start through the rows of `plan`; None if nothing."""
        if not np.allclose(plan[-1], self._problem.goal, rtol=0, atol=1e-6):
            return "not at the goal"
        if ((plan < self._limits[0] - 1e-9) | (plan > self._limits[1] + 1e-9)).any():
            return "beyond a joint's limit"
        for first, last in pairwise([self._problem.start, *plan]):
            checks = 1 + int(np.ceil(np.linalg.norm(last - first) / RESOLUTION))
            for joints in np.linspace(first, last, checks):
                if fault := self.contact_at(joints):
                    return fault
        return None

    def contact_at(self, joints: Floats) -> str | None:
        """What the robot touches in this pose, if anything."""
        self._data.qpos[self._addresses] = joints
        mujoco.mj_kinematics(self._model, self._data)
        mujoco.mj_collision(self._model, self._data)
        if not self._data.ncon or not (is_deep := self._data.contact.dist < 0).any():
            return None
        bodies = self._model.geom_bodyid[self._data.contact.geom[is_deep]]
        return "hits the scene" if (bodies == 0).any() else "hits itself"
