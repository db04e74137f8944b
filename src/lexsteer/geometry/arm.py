"""An arm as kernels see it: a tree of joints that turn about or slide along z, with spheres."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lexsteer.core.arrays import Floats, Records
from lexsteer.core.errors import InputError
from lexsteer.core.kernels import inline, inner
from lexsteer.geometry.urdf import Joint, Robot

JOINT = np.dtype(
    [
        ("mount", np.float64, (3, 4)),  # its frame at zero, in its parent's
        ("gain", np.float64),  # its value is shift + gain * that of the driven joint `source`
        ("shift", np.float64),
        ("source", np.int64),
        ("parent", np.int64),
        ("slides", np.int64),
    ]
)
"""Joint 0 is the base, which never moves."""

SPHERE = np.dtype([("centre", np.float64, (3,)), ("radius", np.float64), ("carrier", np.int64)])
_LONGEST_SLIDE = 10.0  # for a joint without limits


class Arcs(NamedTuple):
    """How K spheres move between rows: along the curves that their joints' steady motion makes.

    Without `joints`, `spheres` and `values`, only a bound on those curves is known.
    """

    joints: Records | None  # (1, J)
    spheres: Records | None  # (1, K)
    levers: Floats  # (1, K, J): see `Arm.levers`
    values: Floats | None  # (M, 1 + T, J): every joint's value at each row
    # On the way to a row, a sphere leaves the straight line by at most its levers times these.
    bends: Floats  # (M, 1 + T, J); row 0 has each joint's greatest


class Arm:
    """The joints that move some `links`, when those named `driven` move and the rest are `fixed`.

    Attributes:
        joints: `(J,)` of `JOINT`, parents before children.
    """

    def __init__(
        self,
        robot: Robot,
        driven: Sequence[str],
        fixed: Mapping[str, float],
        links: Sequence[str],
        base: Floats,
    ) -> None:
        used = {name for link in links for name in robot.way_to(link)}
        # Each link's frame, in that of the last moving joint above it.
        self._places = {robot.root: (0, np.eye(4))}
        self._travel, rows, loose = [0.0], [(base[:3], 0.0, 0.0, 0, 0, False)], set()
        for name, joint in robot.joints.items():
            if name not in used:
                continue
            leader, gain, shift = name, 1.0, 0.0
            if joint.leader is not None and name not in driven and name not in fixed:
                leader, gain, shift = joint.leader, joint.multiplier, joint.offset
            carrier, above = self._places[joint.parent]
            upright, slides = _z_onto(joint.axis), joint.kind == "prismatic"
            mount = above @ joint.origin @ upright
            if joint.kind != "fixed" and leader in driven:
                self._places[joint.child] = (len(rows), upright.T)
                rows.append((mount[:3], gain, shift, driven.index(leader), carrier, slides))
                self._travel.append(abs(shift) + abs(gain) * _travel_of(robot.joints[leader]))
                continue
            if joint.kind != "fixed" and leader not in fixed:
                loose.add(leader)
            value = 0.0 if joint.kind == "fixed" else shift + gain * fixed.get(leader, 0.0)
            self._places[joint.child] = (carrier, mount @ _motion(value, slides) @ upright.T)
        if loose:
            raise InputError(
                f"The joints {sorted(loose)} move the tip or a sphere, but no channel drives them. "
                f"List them in joints, or give their values, as in fixed={{{min(loose)!r}: 0.0}}."
            )
        self.joints: Records = np.array(rows, JOINT)

    def place(self, link: str) -> tuple[int, Floats]:
        """The joint that carries `link`, and the link's frame `(4, 4)` in that joint's."""
        return self._places[link]

    def spheres(self, rows: Sequence[tuple[str, Floats]]) -> Records:
        """A table of `SPHERE`, from each one's link and its `(x, y, z, radius)` there."""
        placed = [(*self.place(link), row) for link, row in rows]
        return np.array(
            [
                (frame[:3, :3] @ row[:3] + frame[:3, 3], row[3], joint)
                for joint, frame, row in placed
            ],
            SPHERE,
        )

    def turning(self, joint: int) -> Floats:
        """`(J,)`: 1 for `joint` and those above it, unless they slide: a direction's levers."""
        levers = np.zeros(len(self.joints))
        while joint:
            levers[joint], joint = not self.joints[joint]["slides"], self.joints[joint]["parent"]
        return levers

    def levers(self, spheres: Records) -> Floats:
        """`(K, J)`: the most that each sphere moves for one radian or metre of each joint."""
        levers = np.zeros((len(spheres), len(self.joints)))
        for row, (centre, _, joint) in enumerate(spheres.tolist()):
            lever, reach = np.hypot(*centre[:2]), np.linalg.norm(centre)
            while joint:
                own = self.joints[joint]
                levers[row, joint] = 1.0 if own["slides"] else lever
                reach += np.linalg.norm(own["mount"][:, 3]) + own["slides"] * self._travel[joint]
                lever, joint = reach, own["parent"]
        return levers


@inline
def bulge_to(row: int, sphere: int, levers: Floats | None, bends: Any) -> float:
    """How far the sphere can leave the straight way to `row`; for row 0, to any row."""
    bulge = 0.0
    if levers is not None:
        for joint in range(levers.shape[1]):
            bulge += levers[sphere, joint] * bends[row, joint]
    return bulge


@inner
def carried_between(
    joints: Records,
    carrier: int,
    point: tuple[float, float, float],
    weight: float,
    values: Floats,
    row: int,
    share: float,
) -> tuple[float, float, float]:
    """Where a `point` on a joint is, when the joints are `share` of the way to a `row` of `values`.

    With a `weight` of 0 it is a direction, which only turns.
    """
    (x, y, z), number = point, carrier
    while True:
        joint, before = joints[number], values[row - 1, number]
        value = before + share * (values[row, number] - before)
        if joint["slides"]:
            z += weight * value
        else:
            cos, sin = np.cos(value), np.sin(value)
            x, y = cos * x - sin * y, sin * x + cos * y
        mount = joint["mount"]
        x, y, z = (
            mount[0, 0] * x + mount[0, 1] * y + mount[0, 2] * z + weight * mount[0, 3],
            mount[1, 0] * x + mount[1, 1] * y + mount[1, 2] * z + weight * mount[1, 3],
            mount[2, 0] * x + mount[2, 1] * y + mount[2, 2] * z + weight * mount[2, 3],
        )
        if number == 0:
            return x, y, z
        number = joint["parent"]


def _travel_of(joint: Joint) -> float:
    """The most that a joint's value can be from zero, allowing for a state beyond its limits."""
    furthest = 2 * max(abs(joint.low), abs(joint.high))
    return furthest if furthest < np.inf else _LONGEST_SLIDE


def _z_onto(axis: Floats) -> Floats:
    """A rotation `(4, 4)` that takes z to the unit vector `axis`."""
    side = np.cross(np.eye(3)[np.abs(axis).argmin()], axis)
    side /= np.linalg.norm(side)
    rotation = np.eye(4)
    rotation[:3, :3] = np.column_stack([side, np.cross(axis, side), axis])
    return rotation


def _motion(value: float, slides: bool) -> Floats:
    motion = np.eye(4)
    if slides:
        motion[2, 3] = value
    else:
        motion[:2, :2] = [[np.cos(value), -np.sin(value)], [np.sin(value), np.cos(value)]]
    return motion
