"""From joint values to the places of an arm's tip and of the spheres around it.

The library's kinematics are sampled once, and kept as a product of exponentials: each joint moves
all that it carries by I + f(q) A + g(q) B. That is several times as quick, and runs under vmap.
"""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import torch
from torch import Tensor

from lexsteer.core import checks
from lexsteer.core.arrays import to_tensor
from lexsteer.core.errors import InputError
from lexsteer.core.ops import matmul
from lexsteer.decoders.urdf import Robot
from lexsteer.fields.sensors import checked_rigid


class Arm:
    """Forward kinematics for the joints `driven`, with the others `fixed` or mimicking.

    Attributes:
        tensors: What `poses` needs, in float64; pass them back on the input's device.
    """

    def __init__(
        self,
        robot: Robot,
        driven: Sequence[str],
        fixed: Mapping[str, float],
        tip: str,
        spheres: Mapping[str, Any],
        base: object,
    ) -> None:
        for link in spheres:
            checks.one_of(link, "A link in spheres", robot.links)
        if loose := sorted(robot.movers([tip, *spheres]) - {*driven, *fixed}):
            raise InputError(
                f"The joints {loose} move the tip or a sphere, but no channel drives them. List "
                f"them in joints, or give their values, as in fixed={{{loose[0]!r}: 0.0}}."
            )
        names = list(dict.fromkeys(name for link in (tip, *spheres) for name in robot.way_to(link)))

        def carrier(link: str) -> int:
            """The number, from 1, of the last joint on the way to `link`; 0 is the base."""
            return 1 + names.index(way[-1]) if (way := robot.way_to(link)) else 0

        self._parents = [carrier(robot.joints[name].parent) for name in names]
        self._tip = carrier(tip)
        placement = torch.eye(4, dtype=torch.float64)
        if base is not None:
            placement = torch.from_numpy(checked_rigid(base, "base"))
        rows = [(link, row) for link in spheres for row in _checked_spheres(link, spheres[link])]
        self._groups = [
            (k, len(list(own))) for k, own in groupby(carrier(link) for link, _ in rows)
        ]
        centres = [
            placement @ robot.pose(link) @ placement.new_tensor([*row[:3], 1]) for link, row in rows
        ]
        self.tensors: dict[str, Any] = {
            **_values_of(robot, names, driven, fixed),
            "slides": [robot.joints[name].kind == "prismatic" for name in names],
            "screws": [placement @ _screw(robot, name) @ placement.inverse() for name in names],
            "tip": placement @ robot.pose(tip),
            "centres": centres,
            "radii": [row[3] for _, row in rows],
        }

    def poses(self, joints: Tensor, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """For `joints` `(..., T, J)`: the tip's "path" and "rotation", and any "spheres"."""
        # Poses come last until the end, since sums over a short last axis are slow.
        values = matmul(tensors["spread"].T, joints.flatten(0, -2).T) + tensors["rest"][:, None]
        first = torch.where(tensors["slides"][:, None] > 0, values, values.sin())
        identity = torch.eye(3, 4, dtype=joints.dtype, device=joints.device)[..., None]
        by_first, by_second = tensors["screws"][:, :, :3, :, None].unbind(1)
        own = (identity + by_first * first[:, None, None]).addcmul(
            by_second, 1 - values.cos()[:, None, None]
        )
        motions = [identity.expand(-1, -1, values.shape[1])]
        for parent, motion in zip(self._parents, own.unbind(), strict=True):
            motions.append(_compose(motions[parent], motion) if parent else motion)

        def by_pose(columns: Tensor) -> Tensor:
            return columns.movedim(-1, 0).reshape(*joints.shape[:-1], *columns.shape[:-1])

        tip = matmul(tensors["tip"].T, motions[self._tip])
        poses = {"path": by_pose(tip[:, 3]), "rotation": by_pose(tip[:, :3])}
        if self._groups:
            centres = tensors["centres"].split([count for _, count in self._groups])
            placed = [
                matmul(own, motions[k]) for (k, _), own in zip(self._groups, centres, strict=True)
            ]
            poses["spheres"] = by_pose(torch.cat(placed, dim=1).transpose(0, 1))
        return poses


def _compose(outer: Tensor, inner: Tensor) -> Tensor:
    """The product of two rigid motions, each as the top rows `(3, 4, n)` of n matrices."""
    turned = (outer[:, :3, None] * inner).sum(1)
    return torch.cat([turned[:, :3], turned[:, 3:] + outer[:, 3:]], dim=1)


def _screw(robot: Robot, name: str) -> Tensor:
    """A and B `(2, 4, 4)` of one joint, with f = sin and g = 1 - cos; or f = q if it slides."""
    joint, identity = robot.joints[name], torch.eye(4, dtype=torch.float64)

    def motion(value: float) -> Tensor:
        return robot.pose(joint.child, {name: value}) @ robot.pose(joint.child).inverse() - identity

    if joint.kind == "prismatic":
        return torch.stack([motion(1.0), 0 * identity])
    half_turn = motion(torch.pi) / 2
    return torch.stack([motion(torch.pi / 2) - half_turn, half_turn])


def _values_of(
    robot: Robot, names: list[str], driven: Sequence[str], fixed: Mapping[str, float]
) -> dict[str, Tensor]:
    """The values of the joints `names` are the driven ones times "spread", plus "rest"."""
    spread = torch.zeros(len(driven), len(names), dtype=torch.float64)
    rest = torch.zeros(len(names), dtype=torch.float64)
    for column, name in enumerate(names):
        joint = robot.joints[name]
        leader, gain, shift = name, 1.0, 0.0
        if joint.leader is not None and name not in driven and name not in fixed:
            leader, gain, shift = joint.leader, joint.multiplier, joint.offset
        if leader in driven:
            spread[driven.index(leader), column] = gain
        rest[column] = shift + gain * fixed.get(leader, 0.0)
    return {"spread": spread, "rest": rest}


def _checked_spheres(link: str, rows: object) -> list[list[float]]:
    table = torch.atleast_2d(to_tensor(rows, f"The spheres of {link!r}")).double()
    if table.shape[1:] != (4,) or not table.isfinite().all() or (table[:, 3] < 0).any():
        raise InputError(f"The spheres of {link!r} must be rows of (x, y, z, radius): {rows!r}.")
    checked: list[list[float]] = table.tolist()
    return checked
