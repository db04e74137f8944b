"""A decoder for arms that are commanded in joint space."""

from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lexsteer.core import checks
from lexsteer.core.arrays import Array, Floats, Numbers, read_floats, to_numpy
from lexsteer.core.context import STATE, Argument
from lexsteer.core.decoder import Decoder, Decoding, Request
from lexsteer.core.errors import InputError
from lexsteer.decoders.arm_decoding import ArmDecoding, Model
from lexsteer.decoders.bodies import note_decoding
from lexsteer.decoders.joints import Joints
from lexsteer.decoders.rest import rest_arguments
from lexsteer.fields.sensors import checked_rigid
from lexsteer.geometry.arm import Arm
from lexsteer.geometry.urdf import Robot, read_urdf

_DRIVABLE = ("revolute", "continuous", "prismatic")


class Kinematics(Decoder):
    """Each row holds joint values. Outputs are in the frame of the URDF's root, or in `base`'s.

    They are "path" `(T, 3)` of the tip, its "rotation" `(T, 3, 3)`, the centres `(T, K, 3)` of the
    "spheres", the "body", which is those and the tip, and the "joints" `(T, J)` in radians or
    metres. Joints move steadily from row to row, and continuous ones take the short way.

    Joints stay within the URDF's limits. One that is a little beyond may stay there.

    Args:
        urdf: The file's path.
        joints: The joint that each channel drives, in order. None marks a channel that is no
            joint; so are any after the last.
        tip: The link whose origin makes the path.
        spheres: For each link, rows of `(x, y, z, radius)` in its frame that cover it. Cover what
            the hand holds too.
        scale: Radians for each unit of action: one number, or one for each of `joints`.
        offset: What a zero action stands for, in radians: a value, or for a delta a change.
        delta: Whether each row is a change from the one before; or the joints for which it is.
        frozen: Joints that are never edited or limited. By default, those that move neither the
            tip nor a sphere. Name a gripper here if its fingers have spheres.
        fixed: Values of the URDF's joints that no channel drives.
        max_joint_step: How far any joint may move in one iteration, in radians.
        base: `(4, 4)`, from the root's frame to the workspace.
        state: The present position of each of `joints`: the context's "state" by default. Deltas
            and holding need it, and with it costs also look at the way to the first waypoint.
        state_scale: Radians for each unit of the state, and `state_offset` what its zero stands
            for. By default, the state is in the units of absolute actions. Deltas that are neither
            radians nor degrees need it.
        limits: `(low, high)` in the actions' own units, each a number or one for each of `joints`.
        rest: As in `Reading`, for channels that are no joint.
        rate: As in `Reading`, like `speed` and `look_ahead`.
    """

    def __init__(
        self,
        urdf: str | PathLike[str],
        *,
        joints: Sequence[str | None],
        tip: str,
        spheres: Mapping[str, Numbers] | None = None,
        scale: Numbers = 1.0,
        offset: Numbers = 0.0,
        delta: bool | Collection[str] = False,
        frozen: Collection[str] | None = None,
        fixed: Mapping[str, float] | None = None,
        max_joint_step: float = 0.1,
        base: Numbers | None = None,
        state: Argument | None = STATE,
        state_scale: Numbers | None = None,
        state_offset: Numbers | None = None,
        limits: tuple[Numbers, Numbers] | None = None,
        rest: Mapping[int, Argument] | None = None,
        rate: Argument | None = None,
        speed: Argument | None = None,
        look_ahead: Argument | None = None,
    ) -> None:
        robot, listed = read_urdf(urdf), _listed(joints, "joints")
        drivable = [name for name, joint in robot.joints.items() if joint.kind in _DRIVABLE]
        self.joints = _checked_names(
            [name for name in listed if name is not None], "joints", drivable
        )
        if not self.joints:
            raise InputError(f"joints must name some of {drivable}.")
        checks.one_of(tip, "tip", robot.links)
        rows = _checked_spheres(robot, spheres)
        links = [tip, *(link for link, _ in rows)]
        placement = np.eye(4) if base is None else checked_rigid(base, "base")
        arm = Arm(
            robot, self.joints, _checked_fixed(robot, fixed, self.joints, links), links, placement
        )

        moving = {self.joints[source] for source in arm.joints["source"][1:]}
        unused = [name for name in self.joints if name not in moving]
        self.frozen = _checked_names(unused if frozen is None else frozen, "frozen", self.joints)
        if not arm.place(tip)[0] or moving <= set(self.frozen):
            raise InputError(f"No free joint moves the tip {tip!r}. Check tip and frozen.")
        summed = (self.joints if delta else ()) if isinstance(delta, bool) else delta
        self.delta = _checked_names(summed, "delta", self.joints)
        self.max_joint_step = checks.positive(max_joint_step, "max_joint_step")
        units = {
            "scale": scale,
            "offset": offset,
            "state_scale": state_scale,
            "state_offset": state_offset,
        }
        driven = Joints(robot, listed, self.delta, self.frozen, units)
        self._model = Model.of(arm, driven, tip, rows, self.max_joint_step)
        super().__init__(
            limits=limits,
            rate=rate,
            speed=speed,
            look_ahead=look_ahead,
            state=state,
            **rest_arguments(rest),
        )
        self.bounds(len(listed))  # This refuses limits of another length now.

    @property
    def output_names(self) -> tuple[str, ...]:
        return (*self._model.points, "joints")

    def bind(self, request: Request) -> Decoding:
        return ArmDecoding(self, self._model, request)

    def spheres_at(self, state: Array) -> Tensor:
        """The arm's spheres `(K, 4)` for a `state`: what a `Volume` must leave out."""
        if "spheres" not in self._model.points:
            raise InputError("This decoder has no spheres. Give it some, to cover the arm.")
        values, kind = read_floats(state, "state")
        self.check("state", values[None], "state")
        spheres = self._model.spheres_at(self._model.driven.present(values[None]))
        return torch.from_numpy(spheres).to(kind.device, kind.precise.dtype)

    def _note_alone(self, decoding: Decoding) -> None:
        note_decoding(self, decoding)


def _listed(names: object, role: str) -> list[Any]:
    if isinstance(names, str) or not isinstance(names, Collection):
        raise InputError(f"{role} must be a list of joints' names, but is {names!r}.")
    return list(names)


def _checked_names(names: object, role: str, known: Collection[str]) -> list[str]:
    listed = _listed(names, role)
    for name in listed:
        checks.one_of(name, f"Each of {role}", known)
        if listed.count(name) > 1:
            raise InputError(f"{role} lists {name!r} twice. Name each joint once.")
    return listed


def _checked_fixed(
    robot: Robot, fixed: object, driven: list[str], links: list[str]
) -> dict[str, float]:
    given = checks.instance(fixed or {}, "fixed", Mapping, '{"joint": 0.0}')
    others = [
        name for name, joint in robot.joints.items() if joint.kind != "fixed" and name not in driven
    ]
    values = {
        name: checks.finite_number(given[name], f"fixed[{name!r}]")
        for name in _checked_names(given, "fixed", others)
    }
    for name in {name for link in links for name in robot.way_to(link)}:
        if robot.joints[name].kind in ("floating", "planar") and values.get(name) != 0:
            raise InputError(
                f"The {robot.joints[name].kind} joint {name!r} carries the tip or a sphere. "
                f"Hold it at its origin with fixed={{{name!r}: 0.0}}, and place the arm with base."
            )
    return values


def _checked_spheres(robot: Robot, spheres: object) -> list[tuple[str, Floats]]:
    rows = []
    for link, given in checks.instance(
        spheres or {}, "spheres", Mapping, '{"link": [[0, 0, 0, 0.04]]}'
    ).items():
        checks.one_of(link, "A link in spheres", robot.links)
        table = np.atleast_2d(to_numpy(given, f"The spheres of {link!r}"))
        if table.shape[1:] != (4,) or not np.isfinite(table).all() or (table[:, 3] < 0).any():
            raise InputError(
                f"The spheres of {link!r} must be rows of (x, y, z, radius): {given!r}."
            )
        rows += [(link, row) for row in table]
    return rows
