"""A robot's body as spheres, and how closely they fit it."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from lexsteer.bodies.covering import Cover
from lexsteer.bodies.solids import Solid, cover_of
from lexsteer.core.arrays import Floats
from lexsteer.core.errors import InputError
from lexsteer.geometry.urdf import Robot
from lexsteer.text import printable

_LONGEST_SWEEP = 0.25  # in metres; it is enough for a gripper's fingers
_POSES = 256


@dataclass(frozen=True, eq=False)
class BodyFit:
    """The spheres that stand for a robot. Print it for a table.

    Attributes:
        spheres: For each link, rows `(K, 4)` of `(x, y, z, radius)` in its frame.
        spare: For each link whose geometry was read, how far its spheres stick out, in metres.
        swept: For each link that no channel drives, the joint over whose whole range it is covered.
        solids: For each link, the geometry that was read.
    """

    spheres: Mapping[str, Floats]
    spare: Mapping[str, float] = field(default_factory=dict)
    swept: Mapping[str, str] = field(default_factory=dict)
    solids: Mapping[str, list[Solid]] = field(default_factory=dict, repr=False)

    def __str__(self) -> str:
        names = {link: printable(link) for link in self.spheres}
        width = max(map(len, ["link", *names.values()]))
        lines = [f"{'link':<{width}}  spheres  to spare"]
        for link, rows in self.spheres.items():
            spare = f"{1000 * self.spare[link]:.1f} mm" if link in self.spare else "unknown"
            note = (
                f"  over the range of {printable(self.swept[link])}" if link in self.swept else ""
            )
            lines.append(f"{names[link]:<{width}}  {len(rows):>7}  {spare:>8}{note}")
        return "\n".join(lines)


def fit_body(
    robot: Robot, solids: Mapping[str, list[Solid]], known: Collection[str], spare: float
) -> tuple[BodyFit, dict[str, float]]:
    """Cover each link's `solids`, if the joints in `known` have values.

    A finger whose joint has none is covered wherever it could be. Its spheres are then in its
    frame for the value of that joint that comes second in the result.
    """
    spheres, spares, swept, assumed = {}, {}, {}, {}
    for link, own in solids.items():
        way = robot.way_to(link)
        moving = [name for name in way if robot.joints[name].kind != "fixed"]
        loose = [name for name in moving if not {name, robot.joints[name].leader} & set(known)]
        covering = cover_of(own, spare)
        if loose:
            leader = robot.joints[loose[0]].leader or loose[0]
            below = way[way.index(loose[0]) :]
            covering = _swept(robot, link, below, leader, covering, spare)
            swept[link], assumed[leader] = leader, _range_of(robot, leader)[0]
        spheres[link], spares[link] = covering
    return BodyFit(spheres, spares, swept, solids), assumed


def _range_of(robot: Robot, name: str) -> tuple[float, float]:
    joint = robot.joints[name]
    turns_freely = joint.kind != "prismatic" and joint.high - joint.low == math.inf
    return (-math.pi, math.pi) if turns_freely else (joint.low, joint.high)


def _swept(
    robot: Robot, link: str, way: list[str], leader: str, covering: Cover, spare: float
) -> Cover:
    """`covering` at every value of `leader`, which is all that may move the joints on the `way`."""
    joints, (low, high) = [robot.joints[name] for name in way], _range_of(robot, leader)
    movers = {
        joint.leader or name
        for name, joint in zip(way, joints, strict=True)
        if joint.kind != "fixed"
    }
    spheres = covering.spheres
    is_simple = movers == {leader} and robot.joints[leader].kind not in ("floating", "planar")
    if is_simple and high - low < math.inf:
        poses = np.tile(np.eye(4), (_POSES, 1, 1))
        for joint in joints:
            poses = poses @ joint.poses(
                joint.offset + joint.multiplier * np.linspace(low, high, _POSES)
            )
        poses = np.linalg.inv(poses[0]) @ poses
        tracks = np.einsum("pij,kj->kpi", poses[:, :3, :3], spheres[:, :3]) + poses[:, :3, 3]
        steps = np.linalg.norm(np.diff(tracks, axis=1), axis=2)
        if steps.sum(axis=1).max() <= _LONGEST_SWEEP:
            copies = [_along(*pair, spare) for pair in zip(tracks, spheres[:, 3], strict=True)]
            grown = max(
                own[:, 3].max() - radius for own, radius in zip(copies, spheres[:, 3], strict=True)
            )
            return Cover(np.concatenate(copies), covering.spare + float(grown))
    raise InputError(
        f"The joints {sorted(movers)} move the link {link!r}, but no channel drives them. List "
        f"them in joints, or give their values, as in fixed={{{leader!r}: 0.0}}."
    )


def _along(track: Floats, radius: float, spare: float) -> Floats:
    """Few spheres that hold one of `radius`, wherever it is on a `track` `(P, 3)`."""
    for count in range(1, _POSES):
        knots = track[np.linspace(0, _POSES - 1, count + 1).round().astype(int)]
        # Two spheres hold all between them, if the track keeps near the line that joins them.
        line = np.stack(
            [
                np.interp(np.arange(_POSES), np.linspace(0, _POSES - 1, count + 1).round(), x)
                for x in knots.T
            ],
            axis=1,
        )
        stray = np.linalg.norm(track - line, axis=1).max()
        gap = np.linalg.norm(np.diff(knots, axis=0), axis=1).max()
        grown = math.hypot(radius + stray, gap / 2)
        if grown - radius <= spare / 4:
            break
    return np.insert(np.unique(knots, axis=0), 3, grown, axis=1)
