"""Decoders for actions that are positions, or changes of position."""

from collections.abc import Mapping, Sequence
from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import pad

from lexsteer.core import checks
from lexsteer.core.context import Arguments
from lexsteer.core.decoder import ORIGIN, check_origin
from lexsteer.core.ops import running_sum
from lexsteer.decoders.channels import HEADING, ChannelDecoder


class Deltas(ChannelDecoder):
    """Each row is a displacement, and the path is their running sum from the origin.

    Args:
        scale: Workspace units for each unit of action: one number, or one for each of `dims`.
        offset: The displacement of a zero action, such as the data set's mean.
        dims: The channels that hold the displacement; None is all. The others are never edited.
        rows: The rows that will be executed; None is all. The others are never edited or scored.
        limits: `(low, high)` of the channels in `dims`, in the actions' own units.
        rest: `{channel: value}` for unread channels when the robot holds still, such as
            `{2: 0.0}` for a yaw rate. Channels not named keep the policy's values.
        origin: The robot's position `(D,)`: the context's "origin" by default, or else zero.
        heading: The robot's yaw in radians, which turns the first two channels: the context's
            "heading" by default, or else zero. Pass None for actions along the workspace's axes.
        rate: The control rate, in rows for each second. It gives each waypoint a time.
        speed: In its place, the speed at which a tracker drives along the path.
    """

    def __init__(
        self,
        scale: object = 1.0,
        *,
        offset: object = None,
        dims: Sequence[int] | None = None,
        rows: slice | None = None,
        limits: tuple[object, object] | None = None,
        rest: Mapping[int, float] | None = None,
        origin: object = ORIGIN,
        heading: object = HEADING,
        rate: object = None,
        speed: object = None,
    ) -> None:
        super().__init__(
            scale,
            offset,
            dims,
            rows,
            limits,
            rest,
            origin=origin,
            heading=heading,
            rate=rate,
            speed=speed,
        )

    def compute(self, actions: Tensor, /, **arguments: Tensor) -> Tensor:
        path = running_sum(self.vectors(actions, arguments))
        return path + arguments["origin"] if "origin" in arguments else path

    def path_offset(self, action_offset: Tensor, /, **arguments: Tensor) -> Tensor:
        return running_sum(self.vector_offset(action_offset, arguments))

    def action_offset(self, path_offset: Tensor, /, **arguments: Tensor) -> Tensor:
        steps = path_offset - pad(path_offset, (0, 0, 1, -1))
        return self.offset_for(steps, arguments)


class Absolute(ChannelDecoder):
    """Each row is a waypoint.

    Args:
        scale: Workspace units for each unit of action: one number, or one for each of `dims`.
        offset: The waypoint of a zero action, such as the data set's mean.
        frame: "world" if waypoints are in the workspace's frame. "robot" if they are relative
            to the robot's `origin` and `heading`.
        origin: The robot's position `(D,)`: the context's "origin" by default. In the world
            frame, costs use it to look at the way to the first waypoint, and holding needs it.
        heading: As in `Deltas`; used in the robot frame only.
        dims: As in `Deltas`, like `rows`, `limits`, `rest`, `rate` and `speed`.
    """

    def __init__(
        self,
        scale: object = 1.0,
        *,
        offset: object = None,
        frame: Literal["world", "robot"] = "world",
        dims: Sequence[int] | None = None,
        rows: slice | None = None,
        limits: tuple[object, object] | None = None,
        rest: Mapping[int, float] | None = None,
        origin: object = ORIGIN,
        heading: object = HEADING,
        rate: object = None,
        speed: object = None,
    ) -> None:
        checks.one_of(frame, "frame", ("world", "robot"))
        self.is_relative = frame == "robot"
        heading = heading if self.is_relative else None
        super().__init__(
            scale,
            offset,
            dims,
            rows,
            limits,
            rest,
            origin=origin,
            heading=heading,
            rate=rate,
            speed=speed,
        )

    def check(self, chunk_shape: torch.Size, arguments: Arguments, *, must_hold: bool) -> None:
        super().check(chunk_shape, arguments, must_hold=must_hold)
        dimensions = self.path_shape(*chunk_shape)[1]
        check_origin(arguments, dimensions, required=must_hold and not self.is_relative)

    def compute(self, actions: Tensor, /, **arguments: Tensor) -> Tensor:
        path = self.vectors(actions, arguments)
        return path + arguments["origin"] if self.is_relative and "origin" in arguments else path

    def knows_position(self, arguments: Arguments) -> bool:
        return self.is_relative or arguments.shape("origin") is not None

    def path_offset(self, action_offset: Tensor, /, **arguments: Tensor) -> Tensor:
        return self.vector_offset(action_offset, arguments)

    def action_offset(self, path_offset: Tensor, /, **arguments: Tensor) -> Tensor:
        return self.offset_for(path_offset, arguments)

    def resting_vector(self, vectors: Tensor, /, **arguments: Tensor) -> Tensor:
        return vectors.new_zeros(vectors.shape[-1]) if self.is_relative else arguments["origin"]
