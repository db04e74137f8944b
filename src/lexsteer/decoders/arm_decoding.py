"""`Kinematics` at work on one call: from actions to joints, and from joints to points."""

from collections.abc import Collection

import numpy as np
from typing_extensions import Self

from lexsteer.core.arrays import Floats, Indices
from lexsteer.core.decoder import OWNER, Decoder, Output, Request
from lexsteer.core.errors import InputError
from lexsteer.decoders.arm_model import ArmModel
from lexsteer.decoders.channels import Channels, read_channels, write_channels
from lexsteer.decoders.framed import FramedDecoding
from lexsteer.decoders.joints import LOOSE, stop_at_limits, unwrap
from lexsteer.decoders.rest import Rest
from lexsteer.geometry import forward


class ArmDecoding(FramedDecoding):
    """See `Decoding`."""

    jumps_in = "joints"

    def __init__(self, decoder: Decoder, model: ArmModel, request: Request) -> None:
        count, rows, channels = request.candidates.shape
        self._model, driven = model, model.driven
        if channels < driven.listed:
            raise InputError(f"joints lists {driven.listed} channels, but actions have {channels}.")
        state = decoder.read("state", request.context, OWNER)
        if state is None and (driven.is_change.any() or request.must_hold):
            needs = "Deltas need" if driven.is_delta.any() else "Relative actions need"
            raise InputError(
                f"{needs if driven.is_change.any() else 'Holding needs'} the joints' "
                'present position. Pass context={"state": joint_positions}.'
            )
        self._rest = Rest(decoder, request.context, channels, driven.channels, request.must_hold)
        super().__init__(request, range(rows), driven.channels)
        self.is_relative = bool(driven.is_delta[driven.is_free].all())
        self.is_summed = driven.is_delta

        self._present = present = (
            np.zeros((1, len(driven.axes))) if state is None else driven.present(state)
        )
        axes = driven.axes[None].repeat(len(present), axis=0)
        axes["origin"] = present * driven.is_change
        no_lag = np.zeros((0, axes.shape[1]))
        self._channels = Channels(axes, np.zeros(1), no_lag, no_lag[None])
        # No gradient reaches a frozen channel.
        self._free_channels = self._channels._replace(axes=axes.copy())
        self._free_channels.axes["scale"] *= driven.is_free
        # A joint that is a little beyond its limit may stay there.
        self._limits = driven.limits[None].copy()
        if state is not None:
            self._limits = np.stack(
                [np.minimum(driven.limits[0], present), np.maximum(driven.limits[1], present)],
                axis=1,
            )
        self.bounds = self._bounds(decoder)

        self._actions, self._joints = (
            self.actions[:, None],
            np.zeros((count, 1 + rows, axes.shape[1])),
        )
        self._joints[:, 0] = present.repeat(count // len(present), axis=0)
        self._by_joints, self._first_known = np.zeros_like(self._joints), int(state is None)
        self._values = np.zeros((count, 1 + rows, len(model.joints)))
        self._follow(request, model.joints, model.load, self._values, state is not None)
        self.outputs["joints"] = Output(
            self._joints, (axes.shape[1],), state is not None, None, driven.speeds
        )

        if request.is_new:
            self._read_joints(np.arange(count))
            by_robot = self._joints[:, 1:].reshape(len(present), -1, axes.shape[1])
            looseness = np.where(driven.is_change | (not request.is_final), LOOSE, 1.0)
            driven.refuse_implausible(by_robot, "actions", looseness)

    @property
    def offered(self) -> Collection[str]:
        return self._model.output_names

    def project(self, live: Indices, actions: Floats) -> None:
        if self._model.driven.is_delta.any():
            stop_at_limits(live, self._channels.axes, self._limits, actions)

    def decode(self, live: Indices) -> None:
        model = self._model
        self._read_joints(live)
        forward.pose_joints(live, self._joints, model.joints, self._values, self.frames)
        forward.bound_bends(live, self._values, model.joints, self.bends)
        self._place_points(live)

    def pull_back(self, live: Indices, name: str, gradient: Floats, into: Floats) -> None:
        if name != "joints":
            by_frames, gradient = self._by_frames(live, name, gradient), self._by_joints
            forward.pull_back_frames(live, self.frames, self._model.joints, by_frames, gradient)
        write_channels(live, gradient, True, into, *self._free_channels)

    def new_moves(self, outputs: list[str], longest: Floats) -> Floats:
        count, rows, joints = self._joints.shape
        self._changes = np.zeros((count, len(outputs), rows, joints))
        # max_step alone cannot bound a wrist's roll, so each joint's change counts as a waypoint.
        self._longest = longest
        return np.zeros((count, len(outputs), rows * (len(self._points["path"].links) + joints), 3))

    def movement(self, live: Indices, directions: Floats, moves: Floats) -> None:
        read_channels(live, directions, True, self._changes, *self._channels)
        model, path = self._model, self.outputs["path"].values
        forward.move_tips(
            live,
            self.frames,
            model.joints,
            self._points["path"].leaves[0],
            path,
            self._changes,
            self._longest / model.max_joint_step,
            moves,
        )

    def restated(self, earlier: Self) -> Floats:
        driven = self._model.driven
        moved = (self._present - earlier._present) * (driven.is_change & ~driven.is_delta)
        return np.asarray(earlier.actions - (moved / driven.axes["scale"])[:, None])

    def hold(self, chunks: Floats, frozen_rows: int) -> Floats:
        axes = self._model.driven.axes
        still = (self._present * ~self._model.driven.is_change - axes["offset"]) / axes["scale"]
        read = {
            self.channels[index]: (still[:, index], not axis["is_summed"])
            for index, axis in enumerate(axes)
        }
        return self._rest.apply(chunks, frozen_rows, read)

    def _read_joints(self, live: Indices) -> None:
        read_channels(live, self._actions, False, self._joints[:, None], *self._channels)
        if len(wrapping := self._model.driven.wrapping):
            unwrap(live, wrapping, self._first_known, self._joints)

    def _bounds(self, decoder: Decoder) -> Floats:
        driven, axes = self._model.driven, self._model.driven.axes
        reach = self._limits - (self._present * driven.is_change)[:, None]
        ends = np.sort((reach - axes["offset"]) / axes["scale"], axis=1)
        ends = np.where(driven.is_delta, [[-np.inf], [np.inf]], ends)
        if (limits := decoder.bounds(driven.listed)) is not None:
            return ends.clip(*limits[:, self.channels])
        return ends
