"""The arm in MuJoCo, with a pillar, a person's moving hand, and a depth camera. Units are SI."""

from pathlib import Path

import mujoco
import numpy as np

URDF = Path(__file__).with_name("arm.urdf")
RATE = 10
HAND_RADIUS = 0.035
INTRINSICS = (80.0, 80.0, 47.5, 35.5)
_STIFFNESS, _DAMPING = 30.0, 0.7
_IMAGE = (72, 96)
_TILT = np.radians(40)
CAMERA_POSE = np.array(  # In front of the arm, looking back and down at it.
    [
        [0, np.sin(_TILT), -np.cos(_TILT), 0.72],
        [1, 0, 0, 0],
        [0, -np.cos(_TILT), -np.sin(_TILT), 0.52],
        [0, 0, 0, 1],
    ]
)


def joints_for(pan, reach, height):
    """The joints that put the upright cup at a bearing, a distance and a height."""
    x, z = reach - 0.12, height - 0.09
    elbow = np.arccos((x**2 + z**2 - 0.14**2 - 0.15**2) / (2 * 0.14 * 0.15))
    lift = -np.arctan2(z, x) - np.arctan2(0.15 * np.sin(elbow), 0.14 + 0.15 * np.cos(elbow))
    return np.array([pan, lift, elbow, -lift - elbow, 0, 0.3])


def draw_task(rng):
    """The start's joints and the goal's: the cup goes from one side to the other."""
    side = rng.choice([-1, 1])
    ends = [(sign * rng.uniform(0.8, 1.1), rng.uniform(0.28, 0.36)) for sign in (side, -side)]
    return [joints_for(*end, rng.uniform(0.08, 0.14)) for end in ends]


class World:
    """One seeded episode. Commands are joint positions, and `touched` is by MuJoCo's contacts."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        start, self.goal_joints = draw_task(rng)
        spec = mujoco.MjSpec.from_file(str(URDF))
        spec.compiler.fusestatic = False
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        for body in spec.bodies:
            body.gravcomp = 1
        for geom in spec.geoms:  # The arm collides with the world, but not with itself.
            geom.conaffinity = 0
        for joint in spec.joints:
            joint.armature = 0.002
            motor = spec.add_actuator(target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
            motor.set_to_position(kp=_STIFFNESS, kv=_DAMPING)
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(2, 2, 1))
        bearing, distance = rng.uniform(-0.2, 0.2), rng.uniform(0.28, 0.40)
        pillar = (distance * np.cos(bearing), distance * np.sin(bearing), 0)
        size = (0.02, 0.02, rng.uniform(0.08, 0.18))
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, pos=pillar, size=size)
        spec.worldbody.add_body(mocap=True).add_geom(size=(HAND_RADIUS, 0, 0))
        self.model = spec.compile()
        self.data = mujoco.MjData(self.model)

        # The hand comes down through the cup's usual way, at about the time that the cup does.
        share = rng.uniform(0.55, 0.75)
        self.goal, meeting = map(
            self._tip_at, (self.goal_joints, start + share * (self.goal_joints - start))
        )
        self.hand_velocity = np.array([*rng.uniform(-0.02, 0.02, 2), -rng.uniform(0.08, 0.14)])
        self._hand_start = meeting - (3.2 * share + rng.normal(0, 0.4)) * self.hand_velocity
        self.data.mocap_pos[0] = self._hand_start
        self.trail = [self._tip_at(start)]
        self.touched, self.worst_tilt = False, 0.0

    @property
    def joints(self):
        return self.data.qpos.copy()

    @property
    def hand(self):
        return self.data.mocap_pos[0].copy()

    @property
    def has_arrived(self):
        return np.linalg.norm(self.trail[-1] - self.goal) < 0.02

    def step(self, command):
        """Move to `command` over one control period."""
        steps = round(1 / RATE / self.model.opt.timestep)
        # The servos lag by kv / kp seconds, so the set-point runs that far ahead.
        lead = _DAMPING / _STIFFNESS * RATE * (command - self.joints)
        for control in np.linspace(self.joints, command, steps + 1)[1:]:
            self.data.ctrl = control + lead
            self.data.mocap_pos[0] = self._hand_start + self.data.time * self.hand_velocity
            mujoco.mj_step(self.model, self.data)
            self.touched |= self.data.ncon > 0
        tip = self.data.body("tip")
        self.trail.append(tip.xpos.copy())
        self.worst_tilt = max(self.worst_tilt, np.arccos(min(tip.xmat[8], 1)))

    def depth(self):
        """The camera's image, by ray casting. It shows the arm too, and has zeros for no return."""
        fx, fy, cx, cy = INTRINSICS
        rows, columns = np.indices(_IMAGE).reshape(2, -1)
        rays = np.column_stack([(columns - cx) / fx, (rows - cy) / fy, np.ones(len(rows))])
        lengths = np.linalg.norm(rays, axis=1)
        directions = (rays / lengths[:, None] @ CAMERA_POSE[:3, :3].T).ravel()
        ranges, geoms = np.empty(len(rays)), np.empty(len(rays), dtype=np.int32)
        source = CAMERA_POSE[:3, 3].copy()
        mujoco.mj_multiRay(
            self.model,
            self.data,
            source,
            directions,
            None,
            True,
            -1,
            geoms,
            ranges,
            None,
            len(rays),
            3,
        )
        return (ranges.clip(min=0) / lengths).reshape(_IMAGE)

    def _tip_at(self, joints):
        self.data.qpos = joints
        mujoco.mj_forward(self.model, self.data)
        return self.data.body("tip").xpos.copy()
