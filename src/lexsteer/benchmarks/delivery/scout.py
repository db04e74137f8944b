"""A skid-steer the size of an AgileX Scout 2.0, in a town, with MuJoCo's contact physics."""

from collections.abc import Iterable

import mujoco
import numpy as np

from lexsteer.benchmarks.delivery.town import Array, Kind, Patch, Town

WHEEL_RADIUS = 0.16459
TRACK = 0.58306
WHEELS = np.array([(x, y) for y in (TRACK / 2, -TRACK / 2) for x in (0.249, -0.249)])
"""Where each wheel is on the robot: the left two, then the right."""
TOWN_GROUP = np.array([1, 0, 0, 0, 0, 0], dtype=np.uint8)
"""The geoms that rays can hit: all but the robot's."""

_TIMESTEP = 0.005
_STEPS_PER_SERVO_UPDATE = 10
# Skidding eats most of the turn that the wheels' speeds ask for, so a gyro closes the loop.
_TURN_FEEDFORWARD = 1.5
_TURN_PROPORTIONAL = 1.0
_TURN_INTEGRAL = 12.0
_MAX_TURN_TRIM = 1.5
_WHEEL = """
<body pos="{x} {y} 0"><joint name="{name}" axis="0 1 0" armature="0.05"/>
  <geom type="sphere" size="{radius}" mass="3" group="1"/></body>"""
_MOTOR = '<velocity joint="{name}" kv="60" forcerange="-40 40"/>'
_MODEL = """
<mujoco>
  <option timestep="{timestep}" integrator="implicitfast" cone="elliptic"/>
  <default><geom friction="0.9"/></default>
  <worldbody>
    <geom type="plane" size="0 0 1"/>{town}
    <body name="base"><freejoint/>
      <geom type="box" size="0.4625 0.19 0.105" pos="0 0 0.075" mass="50" group="1"/>{wheels}
    </body>
  </worldbody>
  <actuator>{motors}</actuator>
</mujoco>"""


class Scout:
    """The robot at rest at `start` `(x, y, yaw)`. Its frame has x forward, y left and z up."""

    def __init__(self, town: Town, start: Iterable[float]) -> None:
        solids = [patch for patch in town.patches if not _is_paint(patch, town)]
        wheels = [
            {"name": f"wheel{number}", "x": x, "y": y, "radius": WHEEL_RADIUS}
            for number, (x, y) in enumerate(WHEELS)
        ]
        self.model = mujoco.MjModel.from_xml_string(
            _MODEL.format(
                timestep=_TIMESTEP,
                town="".join(map(_box, solids)),
                wheels="".join(map(_WHEEL.format_map, wheels)),
                motors="".join(map(_MOTOR.format_map, wheels)),
            )
        )
        self.data = mujoco.MjData(self.model)
        self._is_tall = np.zeros(self.model.ngeom, dtype=bool)
        self._is_tall[1 : 1 + len(solids)] = [patch.kind >= Kind.HOUSE for patch in solids]
        self._turn_trim = 0.0
        x, y, yaw = start
        ground = town.survey(np.array([[x, y]])).heights[0]
        self.data.qpos[:7] = x, y, ground + WHEEL_RADIUS, np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)
        mujoco.mj_forward(self.model, self.data)

    @property
    def transform(self) -> Array:
        """`(4, 4)`, from the robot's frame to the town's. Its origin is on the ground below it."""
        base = self.data.body("base")
        transform = np.eye(4)
        transform[:3, :3] = base.xmat.reshape(3, 3)
        transform[:3, 3] = base.xpos - WHEEL_RADIUS * transform[:3, 2]
        return transform

    @property
    def pose(self) -> Array:
        """`(x, y, yaw)`."""
        transform = self.transform
        return np.array([*transform[:2, 3], np.arctan2(transform[1, 0], transform[0, 0])])

    @property
    def touches_obstacle(self) -> bool:
        """Whether it is in contact with a house, a fence or a post."""
        return bool(self._is_tall[self.data.contact.geom].any())

    def drive(self, speed: float, turn_rate: float, seconds: float) -> None:
        """Hold a command, in m/s and rad/s."""
        period = _TIMESTEP * _STEPS_PER_SERVO_UPDATE
        for _ in range(round(seconds / period)):
            error = turn_rate - self.data.qvel[5]
            trim = self._turn_trim + _TURN_INTEGRAL * period * error
            self._turn_trim = min(max(trim, -_MAX_TURN_TRIM), _MAX_TURN_TRIM)
            turn = _TURN_FEEDFORWARD * turn_rate + _TURN_PROPORTIONAL * error + self._turn_trim
            self.data.ctrl = (speed - turn * WHEELS[:, 1]) / WHEEL_RADIUS
            mujoco.mj_step(self.model, self.data, _STEPS_PER_SERVO_UPDATE)


def _is_paint(patch: Patch, town: Town) -> bool:
    """Whether a patch lies flush on an earlier one, where it would only double the contacts."""
    return any(
        (other.height, other.slope) == (patch.height, patch.slope)
        and np.less_equal(other.low, patch.low).all()
        and np.greater_equal(other.high, patch.high).all()
        for other in town.patches[: town.patches.index(patch)]
    )


def _box(patch: Patch) -> str:
    """A geom whose top is the patch's, and which reaches below the road."""
    slope = np.array(patch.slope)
    normal = np.append(-slope, 1) / np.hypot(np.linalg.norm(slope), 1)
    size = np.append(
        np.subtract(patch.high, patch.low) / 2 * np.hypot(slope, 1), patch.height / 2 + 0.2
    )
    centre = np.append(np.add(patch.low, patch.high) / 2, patch.height) - size[2] * normal
    numbers = (" ".join(map(str, vector)) for vector in (size, centre, normal))
    return '<geom type="box" size="{}" pos="{}" zaxis="{}"/>'.format(*numbers)
