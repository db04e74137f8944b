"""A decoder for arms that are commanded in joint space."""

from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from typing import Any

import torch
from torch import Tensor

from lexsteer.core import checks
from lexsteer.core.arrays import Array, to_tensor
from lexsteer.core.context import Arguments, FromContext
from lexsteer.core.decoder import Decoder
from lexsteer.core.errors import InputError
from lexsteer.decoders.arm import Arm
from lexsteer.decoders.urdf import Robot

_STATE = FromContext("state", required=False)
# A joint's usual value may be this far beyond its limit, in radians or metres, before the units
# are taken to be wrong. Half-finished samples stay well within it.
_IMPLAUSIBLE = 2.0


class Kinematics(Decoder):
    """Each row holds joint values. Outputs are in the frame of the URDF's root, or in `base`'s.

    They are "path" `(T, 3)` of the tip, its "rotation" `(T, 3, 3)`, the centres `(T, K, 3)` of the
    "spheres", and the "joints" `(T, J)` in radians or metres. Joints stay within the URDF's limits.

    Args:
        urdf: The file's path.
        joints: The joint that each channel drives, in order. None marks a channel that is no
            joint; so are any after the last.
        tip: The link whose origin makes the path.
        spheres: For each link, rows of `(x, y, z, radius)` in its frame that cover it. Cover what
            the hand holds too.
        scale: Radians for each unit of action: one number, or one for each of `joints`.
        offset: The joint values of a zero action, in radians.
        delta: Whether each row is a change from the one before; or the joints for which it is.
        frozen: Joints that are never edited or limited. By default, those that do not move the
            tip, such as a gripper's.
        fixed: Values of the URDF's joints that no channel drives.
        max_joint_step: How far any joint may move in one iteration, in radians.
        base: `(4, 4)`, from the root's frame to the workspace.
        state: The present position of each of `joints`, in the units of absolute actions: the
            context's "state" by default. Deltas and holding need it, and with it costs also
            look at the way to the first waypoint.
        rate: The control rate, or `speed` for a tracker's at the tip, as in `Deltas`.
    """

    def __init__(
        self,
        urdf: str | PathLike[str],
        *,
        joints: Sequence[str | None],
        tip: str,
        spheres: Mapping[str, Any] | None = None,
        scale: object = 1.0,
        offset: object = 0.0,
        delta: bool | Collection[str] = False,
        frozen: Collection[str] | None = None,
        fixed: Mapping[str, float] | None = None,
        max_joint_step: float = 0.1,
        base: object = None,
        state: object = _STATE,
        rate: object = None,
        speed: object = None,
    ) -> None:
        robot = Robot(urdf)
        self.joints = _checked_names(
            [n for n in _listed(joints, "joints") if n is not None], "joints", robot.joints
        )
        if not self.joints:
            raise InputError(f"joints must name some of {list(robot.joints)}.")
        self._channels, self._listed = [joints.index(name) for name in self.joints], len(joints)
        fixed = checks.instance(fixed or {}, "fixed", Mapping, '{"joint": 0.0}')
        _checked_names(list(fixed), "fixed", [n for n in robot.joints if n not in self.joints])
        fixed = {name: checks.finite_number(fixed[name], f"fixed[{name!r}]") for name in fixed}
        spheres = checks.instance(spheres or {}, "spheres", Mapping, '{"link": [[0, 0, 0, 0.04]]}')
        checks.one_of(tip, "tip", robot.links)
        if frozen is None:
            frozen = [name for name in self.joints if name not in robot.movers([tip])]
        self.frozen = _checked_names(frozen, "frozen", self.joints)
        if not robot.way_to(tip) or len(self.frozen) == len(self.joints):
            raise InputError(f"No free joint moves the tip {tip!r}. Check tip and frozen.")
        self._arm = Arm(robot, self.joints, fixed, tip, spheres, base)
        summed = (self.joints if delta else ()) if isinstance(delta, bool) else delta
        self.delta = _checked_names(summed, "delta", self.joints)
        self.max_joint_step = checks.positive(max_joint_step, "max_joint_step")

        scales, offsets = (
            self._for_each_joint(*pair) for pair in ((scale, "scale"), (offset, "offset"))
        )
        if not scales.all():
            raise InputError("scale must not be zero. Put None in joints to ignore a channel.")
        self._limits = torch.tensor(
            [robot.joints[name][3:5] for name in self.joints], dtype=torch.float64
        ).T
        super().__init__(
            rate=rate,
            speed=speed,
            state=state,
            scale=scales,
            offset=offsets,
            is_free=[name not in self.frozen for name in self.joints],
            is_delta=[name in self.delta for name in self.joints],
            joint_limits=self._limits.clamp(-1e30, 1e30),
            **self._arm.tensors,
        )

    def spheres_at(self, state: Array) -> Tensor:
        """The arm's spheres `(K, 4)` for a `state`: what a `Volume` must leave out."""
        like, tensors = self._bind_alone(state, {"state": state})
        arguments = Arguments("Kinematics", tensors, {})
        self.check(torch.Size([1, self._listed]), arguments, must_hold=True)
        self._check_plausible(self._present_joints(like[None, None], **tensors), "state")
        if not len(tensors["radii"]):
            raise InputError("This decoder has no spheres. Give it some, to cover the arm.")
        centres = self.present(like[None, None], arguments)["spheres"][0, 0]
        return torch.cat([centres, tensors["radii"][:, None]], dim=1)

    def __call__(self, actions: Array, /, **context: Any) -> Any:
        rows, tensors = self._bind_alone(actions, context)
        arguments, chunks = Arguments("Kinematics", tensors, {}), rows.reshape(-1, *rows.shape[-2:])
        self.check(rows.shape[-2:], arguments, must_hold=False)
        self.check_actions(chunks.detach(), arguments)
        return super().__call__(rows, **context)

    def check(self, chunk_shape: torch.Size, arguments: Arguments, *, must_hold: bool) -> None:
        if chunk_shape[1] < self._listed:
            raise InputError(
                f"joints lists {self._listed} channels, but actions have {chunk_shape[1]}."
            )
        shape = arguments.shape("state")
        if shape is None and (self.delta or must_hold):
            raise InputError(
                f"{'Deltas need' if self.delta else 'Holding needs'} the joints' present position. "
                'Pass context={"state": joint_positions}.'
            )
        if shape is not None and (len(shape) != 1 or shape[0] < self._listed):
            raise InputError(
                f"state must have one number for each of the {self._listed} joints, but has shape "
                f"{shape}. For a batch, pass ls.per_robot(states)."
            )

    def check_actions(self, actions: Tensor, arguments: Arguments) -> None:
        if arguments.shape("state") is not None:
            present = arguments.call(self._present_joints, actions)
            if not present.isfinite().all():
                raise InputError("The state is not finite. Check the joints' sensors.")
            self._check_plausible(present, "state")
        self._check_plausible(arguments.call(self._joint_values, actions), "actions")

    def compute(self, actions: Tensor, /, **arguments: Any) -> dict[str, Tensor]:
        return self._outputs(self._joint_values(actions, **arguments), arguments)

    def present(self, like: Tensor, arguments: Arguments) -> dict[str, Tensor]:
        if arguments.shape("state") is None:
            return {}
        return self._outputs(arguments.call(self._present_joints, like), arguments.shared)

    def body_radii(self, output: str, arguments: Arguments) -> Tensor | None:
        return arguments.shared["radii"] if output == "spheres" else None

    def bounds(self, rows: int, channels: int) -> Tensor:
        bounds = torch.tensor([[-torch.inf], [torch.inf]], dtype=torch.float64).repeat(1, channels)
        scale, offset = self.sources["scale"], self.sources["offset"]
        assert isinstance(scale, Tensor) and isinstance(offset, Tensor)  # noqa: PT018
        ends = ((self._limits - offset) / scale).sort(dim=0).values
        for index, name in enumerate(self.joints):
            if name not in self.frozen and name not in self.delta:
                bounds[:, self._channels[index]] = ends[:, index]
        return bounds[:, None].expand(2, rows, channels)

    def project(self, actions: Tensor, arguments: Arguments) -> Tensor:
        result: Tensor = (
            arguments.call(self._sums_within_limits, actions) if self.delta else actions
        )
        return result

    def step_size(self, offset: Tensor, arguments: Arguments) -> Tensor:
        change = self._summed(
            offset[..., self._channels] * arguments.shared["scale"], arguments.shared
        )
        return change.abs().amax((1, 2)) / self.max_joint_step

    def hold(self, actions: Tensor, /, **arguments: Any) -> Tensor:
        still = arguments["state"][self._channels] * (1 - arguments["is_delta"])
        return self._written(
            actions, still.expand(*actions.shape[:-1], -1), arguments["is_free"] > 0
        )

    def _outputs(self, joints: Tensor, tensors: Mapping[str, Any]) -> dict[str, Tensor]:
        return self._arm.poses(joints, tensors) | {"joints": joints}

    def _joint_values(self, actions: Tensor, /, **arguments: Any) -> Tensor:
        """`(..., T, J)`, in radians. No gradient reaches a frozen channel."""
        read = actions[..., self._channels]
        read = torch.where(arguments["is_free"] > 0, read, read.detach())
        if self.delta:
            read = (
                self._summed(read, arguments)
                + arguments["is_delta"] * arguments["state"][self._channels]
            )
        values: Tensor = read * arguments["scale"] + arguments["offset"]
        return values

    def _present_joints(self, like: Tensor, /, **arguments: Any) -> Tensor:
        now: Tensor = arguments["state"][self._channels] * arguments["scale"] + arguments["offset"]
        return now.expand(len(like), 1, -1)

    def _summed(self, rows: Tensor, arguments: Mapping[str, Any]) -> Tensor:
        return torch.where(arguments["is_delta"] > 0, rows.cumsum(-2), rows) if self.delta else rows

    def _sums_within_limits(self, actions: Tensor, /, **arguments: Any) -> Tensor:
        """Deltas whose running sums stop at the limits, or at the state if that is beyond them."""
        values, now = (
            self._joint_values(actions, **arguments),
            self._present_joints(actions, **arguments)[0],
        )
        low, high = arguments["joint_limits"]
        excess = values - values.clamp(low.minimum(now), high.maximum(now))
        cuts = (
            excess.diff(dim=-2, prepend=torch.zeros_like(excess[..., :1, :])) / arguments["scale"]
        )
        is_cut = (cuts != 0) & (arguments["is_delta"] * arguments["is_free"] > 0)
        return self._written(actions, actions[..., self._channels] - cuts, is_cut)

    def _written(self, actions: Tensor, values: Tensor, where: Tensor) -> Tensor:
        """`actions` with `values` `(..., T, J)` in the joints' channels, `where` that holds."""
        new = torch.where(where, values, actions[..., self._channels]).unbind(-1)
        columns = dict(enumerate(actions.unbind(-1))) | dict(zip(self._channels, new, strict=True))
        return torch.stack(list(columns.values()), dim=-1)

    def _check_plausible(self, values: Tensor, what: str) -> None:
        # PyTorch's median reads past the end of an expanded tensor.
        usual = values.flatten(0, -2).contiguous().nanmedian(0).values.tolist()
        for name, value, (low, high) in zip(
            self.joints, usual, self._limits.T.tolist(), strict=True
        ):
            if name not in self.frozen and (
                value < low - _IMPLAUSIBLE or value > high + _IMPLAUSIBLE
            ):
                raise InputError(
                    f"In the {what}, {name!r} is at {value:.4g}, far outside its limits of "
                    f"{low:.3g} to {high:.3g}. If that is in degrees, pass scale=math.pi / 180."
                )

    def _for_each_joint(self, value: object, name: str) -> Tensor:
        if isinstance(value, FromContext):
            raise InputError(f"{name} sets the joints' limits, so it must be numbers.")
        numbers = to_tensor(value, name).double().cpu().reshape(-1)
        if len(numbers) not in (1, self._listed):
            raise InputError(
                f"{name} must be one number, or one for each of {self._listed} joints."
            )
        return numbers.expand(self._listed)[self._channels]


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
