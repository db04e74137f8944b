"""An arm's listed joints: their units, their limits, and what is too far beyond those."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from lexsteer.core.arrays import Floats, Indices, Numbers, Records, to_numpy
from lexsteer.core.context import FromContext
from lexsteer.core.errors import InputError
from lexsteer.core.kernels import kernel
from lexsteer.decoders.channels import AXIS
from lexsteer.geometry.urdf import Robot

# Real calibrations exceed a URDF's limits by several degrees. Further beyond, the units or the
# zero are wrong. For a joint that slides, it is a share of its range.
_SLACK_RADIANS, _SLACK_SHARE = 0.35, 0.25
LOOSE = 6.0
"""Half-finished samples, and sums of deltas that push against a limit, get this much more slack."""


class Joints:
    """The J joints that channels drive. Values are in radians, or metres for those that slide.

    Attributes:
        channels: The one that drives each, and `axes` `(J,)` of `AXIS`: how it is read.
        limits: `(2, J)`, infinite for frozen joints.
        is_free: `(J,)`: whether each may be edited.
        is_change: `(J,)`: whether its actions count from the row before, or from the state.
        speeds: `(J,)`: the most that each may move in a second.
        wrapping: The continuous ones whose actions are absolute.
    """

    def __init__(
        self,
        robot: Robot,
        listed: Sequence[str | None],
        delta: Collection[str],
        relative: Collection[str],
        frozen: Collection[str],
        units: dict[str, Numbers | None],
    ) -> None:
        self.names, self.listed = [name for name in listed if name is not None], len(listed)
        joints = [robot.joints[name] for name in self.names]
        self.axes = axes = np.zeros(len(joints), AXIS)
        self.channels, axes["gain"] = [listed.index(name) for name in self.names], 1.0
        axes["is_summed"] = self.is_delta = np.array([name in delta for name in self.names])
        self.is_change = self.is_delta | [name in relative for name in self.names]
        self.speeds = np.array([joint.speed for joint in joints])
        axes["scale"], axes["offset"] = (
            self._for_each(name, units[name]) for name in ("scale", "offset")
        )
        self.is_free = np.array([name not in frozen for name in self.names])
        self.wrapping = np.flatnonzero(
            np.array([j.kind == "continuous" for j in joints]) & ~self.is_change
        )
        self._state_units = self._units_of_state(units)
        if not (axes["scale"].all() and self._state_units[0].all()):
            raise InputError("A scale must not be zero. Put None in joints to ignore a channel.")

        self._range = np.array([(joint.low, joint.high) for joint in joints]).T
        for index in np.flatnonzero(self._range[0] == self._range[1]):
            if self.is_free[index]:
                raise InputError(
                    f"The URDF limits {self.names[index]!r} from {joints[index].low:g} to "
                    f"{joints[index].high:g}, so it could never move. Give it real limits there."
                )
            self._range[:, index] = -np.inf, np.inf
        self.limits = np.where(self.is_free, self._range, [[-np.inf], [np.inf]])
        slides = [joint.kind == "prismatic" for joint in joints]
        self._slack = np.where(
            slides, _SLACK_SHARE * (self._range[1] - self._range[0]), _SLACK_RADIANS
        )

    def present(self, state: Floats) -> Floats:
        """The joints' values `(robots, J)` for a `state` `(robots, channels)`, if plausible."""
        if state.ndim != 2 or state.shape[1] < self.listed:
            raise InputError(
                f"state must have one number for each of the {self.listed} joints, but has shape "
                f"{state.shape[1:]}. For a batch, pass ls.per_robot(states)."
            )
        values: Floats = state[:, self.channels] * self._state_units[0] + self._state_units[1]
        self.refuse_implausible(values[:, None], "state", 1.0)
        return values

    def random(self, count: int) -> Floats:
        """`(count, J)`: values from all over the joints' ranges, the same in every call."""
        low, high = np.where(np.isfinite(self._range), self._range, [[-math.pi], [math.pi]])
        return np.random.default_rng(0).uniform(low, np.maximum(low, high), (count, len(low)))

    def refuse_implausible(self, values: Floats, what: str, looseness: Floats | float) -> None:
        """Refuse `values` `(robots, K, J)` of which most are far beyond a joint's limits."""
        slack = looseness * self._slack
        is_below, is_above = values < self._range[0] - slack, values > self._range[1] + slack
        if not (is_beyond := is_below | is_above).any():
            return
        # A wide spread around the range is a policy's own, unless hardly any value is within it.
        below, above, known = (
            each.sum(axis=1) for each in (is_below, is_above, np.isfinite(values))
        )
        is_refused = (2 * np.maximum(below, above) > known) | (4 * (below + above) > 3 * known)
        for robot, index in np.argwhere(is_refused):
            beyond = np.sort(values[robot, is_beyond[robot, :, index], index])
            value, (low, high) = beyond[len(beyond) // 2], self._range[:, index]
            raise InputError(
                f"In the {what}, {self.names[index]!r} is at {value:.4g}, far outside its "
                f"limits of {low:.3g} to {high:.3g}. Check its scale and offset: for degrees, pass "
                "scale=math.pi / 180. For a channel in other units, put None in joints."
            )

    def _units_of_state(self, units: dict[str, Numbers | None]) -> tuple[Floats, Floats]:
        """An absolute action is a state. A delta says nothing of its units, except in degrees."""
        scale, offset = self.axes["scale"], self.axes["offset"]
        is_plain = np.isclose(np.abs(scale)[:, None], [1, math.pi / 180], rtol=1e-3).any(axis=1) & (
            offset == 0
        )
        if units["state_scale"] is None and not is_plain[self.is_change].all():
            raise InputError(
                "With a scale or an offset on deltas, the units of the state are unclear. Pass "
                "state_scale, the radians for each unit of the state: 1 if it is in radians."
            )
        if units["state_scale"] is not None:
            scale, offset = self._for_each("state_scale", units["state_scale"]), 0 * offset
        if units["state_offset"] is not None:
            offset = self._for_each("state_offset", units["state_offset"])
        return scale, offset

    def _for_each(self, name: str, value: Numbers | None) -> Floats:
        if isinstance(value, FromContext):
            raise InputError(f"{name} sets the joints' limits, so it must be numbers.")
        numbers = to_numpy(value, name).ravel()
        if len(numbers) not in (1, self.listed) or not np.isfinite(numbers).all():
            raise InputError(
                f"{name} must be one finite number, or one for each of {self.listed} joints."
            )
        return np.broadcast_to(numbers, self.listed)[self.channels]


@kernel
def unwrap(live: Indices, wrapping: Indices, first_known: int, values: Floats) -> None:
    """Let each continuous joint of `values` `(M, 1 + T, J)` take the short way from row to row."""
    for m in live:
        for joint in wrapping:
            for row in range(first_known + 1, values.shape[1]):
                turns = np.rint((values[m, row, joint] - values[m, row - 1, joint]) / (2 * math.pi))
                values[m, row, joint] -= 2 * math.pi * turns


@kernel
def stop_at_limits(live: Indices, axes: Records, limits: Floats, actions: Floats) -> None:
    """Cut deltas whose running sums pass `limits` `(robots or 1, 2, J)`."""
    for m in live:
        own, ends = axes[m * len(axes) // len(actions)], limits[m * len(limits) // len(actions)]
        for joint in range(len(own)):
            axis, last_excess = own[joint], 0.0
            value = axis["origin"]
            for row in range(actions.shape[1] if axis["is_summed"] else 0):
                value += axis["offset"] + axis["scale"] * actions[m, row, joint]
                excess = value - min(max(value, ends[0, joint]), ends[1, joint])
                if excess != last_excess:
                    actions[m, row, joint] -= (excess - last_excess) / axis["scale"]
                last_excess = excess
