"""`Kinematics` at work on one call: from actions to joints, and from joints to points."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from lexsteer.core.arrays import Floats, Indices, Records
from lexsteer.core.decoder import OWNER, Body, Decoder, Decoding, Output, Request
from lexsteer.core.errors import InputError
from lexsteer.decoders.channels import Channels, read_channels, write_channels
from lexsteer.decoders.joints import LOOSE, Joints, stop_at_limits, unwrap
from lexsteer.decoders.rest import Rest
from lexsteer.geometry import forward
from lexsteer.geometry.arm import Arcs, Arm


class Points(NamedTuple):
    """What one of an arm's outputs follows."""

    spheres: Records  # (K,)
    levers: Floats  # (K, J)
    shape: tuple[int, ...]
    links: tuple[str, ...] = ()  # that carry the spheres
    weight: float = 1.0  # 0 for directions, which only turn


class Model(NamedTuple):
    """All that stays the same from call to call."""

    joints: Records
    driven: Joints
    points: dict[str, Points]
    max_joint_step: float

    @classmethod
    def of(
        cls,
        arm: Arm,
        driven: Joints,
        tip: str,
        rows: Sequence[tuple[str, Floats]],
        max_joint_step: float,
    ) -> "Model":
        """`rows` are each sphere's link, and its `(x, y, z, radius)` there."""
        body, axes = arm.spheres([*rows, (tip, np.zeros(4))]), arm.spheres([(tip, np.zeros(4))] * 3)
        axes["centre"] = arm.place(tip)[1][:3, :3].T
        tables = {"path": body[-1:]} | ({"spheres": body[:-1], "body": body} if rows else {})
        links = (*(link for link, _ in rows), tip)
        points = {
            name: Points(table, arm.levers(table), (3,), (tip,))
            if name == "path"
            else Points(table, arm.levers(table), (len(table), 3), links[: len(table)])
            for name, table in tables.items()
        }
        turns = np.tile(arm.turning(axes[0]["carrier"]), (3, 1))
        points["rotation"] = Points(axes, turns, (3, 3), weight=0.0)
        return cls(arm.joints, driven, points, max_joint_step)

    def spheres_at(self, values: Floats) -> Floats:
        """`(K, 4)` for the driven joints' `values` `(1, J)`."""
        spheres, live = self.points["spheres"].spheres, np.arange(1)
        frames, centres = (
            np.empty((1, 1, len(self.joints), 3, 4)),
            np.empty((1, 1, 3 * len(spheres))),
        )
        forward.pose_joints(
            live, values[None].copy(), self.joints, np.empty(frames.shape[:3]), frames
        )
        forward.place_spheres(live, frames, spheres, 1.0, centres)
        return np.column_stack([centres.reshape(-1, 3), spheres["radius"]])


class ArmDecoding(Decoding):
    """See `Decoding`."""

    def __init__(self, decoder: Decoder, model: Model, request: Request) -> None:
        count, rows, channels = request.candidates.shape
        self._model, driven = model, model.driven
        if channels < driven.listed:
            raise InputError(f"joints lists {driven.listed} channels, but actions have {channels}.")
        state = decoder.read("state", request.context, OWNER)
        if state is None and (driven.is_delta.any() or request.must_hold):
            raise InputError(
                f"{'Deltas need' if driven.is_delta.any() else 'Holding needs'} the joints' "
                'present position. Pass context={"state": joint_positions}.'
            )
        self._rest = Rest(decoder, request.context, channels, driven.channels, request.must_hold)
        super().__init__(request, range(rows), driven.channels)
        self.is_relative = bool(driven.is_delta[driven.is_free].all())

        self._present = present = (
            np.zeros((1, len(driven.axes))) if state is None else driven.present(state)
        )
        axes = driven.axes[None].repeat(len(present), axis=0)
        axes["origin"] = present * driven.is_delta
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
        self._bends, self._frames = (
            np.zeros_like(self._values),
            np.empty((*self._values.shape, 3, 4)),
        )
        self.outputs = {"joints": Output(self._joints, (axes.shape[1],), state is not None)}
        for name, points in model.points.items():
            if name == "path" or name in request.outputs:
                self.outputs[name] = self._output(points, state is not None)

        self._read_joints(np.arange(count))
        by_robot = self._joints[:, 1:].reshape(len(present), -1, axes.shape[1])
        driven.refuse_implausible(
            by_robot, "actions", np.where(driven.is_delta | (not request.is_final), LOOSE, 1.0)
        )

    @property
    def offered(self) -> Collection[str]:
        return [*self._model.points, "joints"]

    def project(self, live: Indices, actions: Floats) -> None:
        if self._model.driven.is_delta.any():
            stop_at_limits(live, self._channels.axes, self._limits, actions)

    def decode(self, live: Indices) -> None:
        model = self._model
        self._read_joints(live)
        forward.pose_joints(live, self._joints, model.joints, self._values, self._frames)
        forward.bound_bends(live, self._values, model.joints, self._bends)
        for name, points in model.points.items():
            if (output := self.outputs.get(name)) is None:
                continue
            forward.place_spheres(live, self._frames, points.spheres, points.weight, output.values)
            if not points.weight:
                output.values[live] = _transposed(output.values[live])

    def pull_back(self, live: Indices, name: str, gradient: Floats, into: Floats) -> None:
        if name != "joints":
            (spheres, *_, weight), values = self._model.points[name], self.outputs[name].values
            if not weight:
                values, gradient = _transposed(values), _transposed(gradient)
            model = self._model
            forward.pull_back_spheres(
                live, self._frames, model.joints, spheres, weight, values, gradient, self._by_joints
            )
            gradient = self._by_joints
        write_channels(live, gradient, True, into, *self._free_channels)

    def new_moves(self, outputs: list[str], longest: Floats) -> Floats:
        count, rows, joints = self._joints.shape
        self._changes = np.zeros((count, len(outputs), rows, joints))
        # max_step alone cannot bound a wrist's roll, so each joint's change counts as a waypoint.
        self._longest = longest
        return np.zeros((count, len(outputs), rows * (1 + joints), 3))

    def movement(self, live: Indices, directions: Floats, moves: Floats) -> None:
        read_channels(live, directions, True, self._changes, *self._channels)
        model, path = self._model, self.outputs["path"].values
        carrier = int(model.points["path"].spheres["carrier"][0])
        forward.move_tip(
            live,
            self._frames,
            model.joints,
            carrier,
            path,
            self._changes,
            self._longest / model.max_joint_step,
            moves,
        )

    def hold(self, chunks: Floats, frozen_rows: int) -> Floats:
        axes = self._model.driven.axes
        still = (self._present * (1 - axes["is_summed"]) - axes["offset"]) / axes["scale"]
        read = {
            self.channels[index]: (still[:, index], not axis["is_summed"])
            for index, axis in enumerate(axes)
        }
        return self._rest.apply(chunks, frozen_rows, read)

    def _read_joints(self, live: Indices) -> None:
        read_channels(live, self._actions, False, self._joints[:, None], *self._channels)
        if len(wrapping := self._model.driven.wrapping):
            unwrap(live, wrapping, self._first_known, self._joints)

    def _output(self, points: Points, knows_present: bool) -> Output:
        tables = (self._model.joints[None], points.spheres[None], points.levers[None])
        arcs = Arcs(*tables, self._values, self._bends)
        body = Body(points.spheres["radius"].copy(), arcs, points.links)
        leading = self._values.shape[:2]
        return Output(
            np.zeros((*leading, 3 * len(points.spheres))), points.shape, knows_present, body
        )

    def _bounds(self, decoder: Decoder) -> Floats:
        driven, axes = self._model.driven, self._model.driven.axes
        ends = np.sort((self._limits - axes["offset"]) / axes["scale"], axis=1)
        ends = np.where(driven.is_delta, [[-np.inf], [np.inf]], ends)
        if (limits := decoder.bounds(driven.listed)) is not None:
            return ends.clip(*limits[:, self.channels])
        return ends


def _transposed(rotations: Floats) -> Floats:
    """Kernels list a rotation's three axes in turn, and users get its rows."""
    return np.ascontiguousarray(rotations[..., [0, 3, 6, 1, 4, 7, 2, 5, 8]])
