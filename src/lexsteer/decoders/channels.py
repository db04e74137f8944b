"""What the position decoders share: which numbers are read, their units, and their frame."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from lexsteer.core import checks
from lexsteer.core.context import Arguments, FromContext
from lexsteer.core.decoder import LinearDecoder, check_origin
from lexsteer.core.errors import InputError

HEADING = FromContext("heading", required=False)
"""The robot's yaw in radians, counter-clockwise from the workspace's x axis."""


class ChannelDecoder(LinearDecoder):
    """Reads some rows and channels of a chunk as vectors: `offset + scale * action`.

    Subclasses say how those vectors, turned by the heading, make a path.
    """

    def __init__(
        self,
        scale: object,
        offset: object,
        dims: Sequence[int] | None,
        rows: slice | None,
        limits: tuple[object, object] | None,
        rest: Mapping[int, float] | None,
        **arguments: object,
    ) -> None:
        super().__init__(limits=limits, scale=scale, offset=offset, **arguments)
        if isinstance(self.sources["scale"], Tensor) and not self.sources["scale"].all():
            raise InputError("scale must not be zero. Leave a channel out of dims to ignore it.")
        if dims is not None:
            listed = dims if hasattr(dims, "__iter__") else ()
            dims = tuple(checks.whole_number(dim, "Each of dims", least=0) for dim in listed)
            if not dims or len(set(dims)) < len(dims):
                raise InputError("dims must list each channel to read once, like dims=(0, 1).")
        self.dims = dims
        rows = slice(None) if rows is None else rows
        checks.row_range(rows, "rows")
        self.rows = (rows.start, rows.stop)
        self.rest = {
            checks.whole_number(channel, "A channel in rest", least=0): checks.finite_number(
                value, "A value in rest"
            )
            for channel, value in (rest or {}).items()
        }

    def resting_vector(self, vectors: Tensor, /, **arguments: Tensor) -> Tensor:
        """The vector `(D,)`, in physical units, that every row has when the robot stands still."""
        return vectors.new_zeros(vectors.shape[-1])

    def path_shape(self, rows: int, channels: int) -> tuple[int, int]:
        return len(range(rows)[slice(*self.rows)]), len(self.dims or range(channels))

    def bounds(self, rows: int, channels: int) -> Tensor | None:
        read = super().bounds(*self.path_shape(rows, channels))
        if read is None:
            return None
        unlimited = torch.tensor([-torch.inf, torch.inf], dtype=read.dtype)[:, None, None]
        return self.write(unlimited.expand(2, rows, channels), read)

    def check(self, chunk_shape: torch.Size, arguments: Arguments, *, must_hold: bool) -> None:
        rows, channels = chunk_shape
        waypoints, dimensions = self.path_shape(rows, channels)
        if (highest := max([*(self.dims or ()), *self.rest, 0])) >= channels:
            raise InputError(
                f"The decoder names channel {highest}, but the actions have only {channels}. "
                "Check dims and rest; channels count from 0."
            )
        if waypoints == 0:
            raise InputError(f"rows={slice(*self.rows)} leaves none of the chunk's {rows} rows.")
        for name in ("scale", "offset"):
            if arguments.shape(name) not in (None, (), (1,), (dimensions,)):
                raise InputError(
                    f"The decoder's {name} has shape {arguments.shape(name)}, but it reads "
                    f"{dimensions} channels. Give one number, or one for each channel in dims."
                )
        heading = arguments.shape("heading")
        if heading is not None and (heading not in ((), (1,)) or dimensions < 2):
            raise InputError(
                f"The heading must be one angle, for a path of at least two dimensions, but has "
                f"shape {heading} for {dimensions}. For a batch, pass ls.per_robot(headings)."
            )
        check_origin(arguments, dimensions, required=False)

    def knows_position(self, arguments: Arguments) -> bool:
        return True

    def position(self, actions: Tensor, /, **arguments: Tensor) -> Tensor:
        first = self.read(actions)[..., :1, :]
        origin = (
            arguments["origin"].to(first.dtype) if "origin" in arguments else first.new_zeros(())
        )
        return origin.expand_as(first)

    def hold(self, actions: Tensor, /, **arguments: Tensor) -> Tensor:
        vectors = self.read(actions)
        resting = self.resting_vector(vectors, **arguments) - arguments.get("offset", 0.0)
        # Rows that are not read stand still too, in case they are executed after all.
        still = self._write_channels(actions, (resting / arguments["scale"]).to(actions.dtype))
        for channel, value in self.rest.items():
            still[..., channel] = value
        return still

    def read(self, actions: Tensor) -> Tensor:
        """The rows and channels `(..., T', D)` that this decoder reads, still normalised."""
        rows = actions if self.rows == (None, None) else actions[..., slice(*self.rows), :]
        return rows if self.dims is None else rows[..., self._channels]

    def write(self, actions: Tensor, values: Tensor) -> Tensor:
        """A copy of `actions` with `values` `(..., T', D)` in the places that are read."""
        if self.rows == (None, None):
            return self._write_channels(actions, values)
        first, last, _ = slice(*self.rows).indices(actions.shape[-2])
        middle = self._write_channels(actions[..., first:last, :], values)
        return torch.cat([actions[..., :first, :], middle, actions[..., last:, :]], dim=-2)

    def vectors(self, actions: Tensor, arguments: Mapping[str, Tensor]) -> Tensor:
        """What `actions` say, in physical units along the workspace's axes: `(..., T', D)`."""
        vectors = self.read(actions) * arguments["scale"]
        if "offset" in arguments:
            vectors = vectors + arguments["offset"]
        return _turned(vectors, arguments.get("heading"), 1)

    def vector_offset(self, action_offset: Tensor, arguments: Mapping[str, Tensor]) -> Tensor:
        """The linear part of `vectors`."""
        return _turned(self.read(action_offset) * arguments["scale"], arguments.get("heading"), 1)

    def offset_for(self, vector_offset: Tensor, arguments: Mapping[str, Tensor]) -> Tensor:
        """The inverse of `vector_offset`, in the shape of `arguments["like"]`."""
        values = _turned(vector_offset, arguments.get("heading"), -1) / arguments["scale"]
        reads_all = self.dims is None and self.rows == (None, None)
        return values if reads_all else self.write(torch.zeros_like(arguments["like"]), values)

    @property
    def _channels(self) -> Any:
        """An index for `dims`; a slice where one serves, since that copies nothing."""
        assert self.dims is not None
        first, last = self.dims[0], self.dims[-1] + 1
        return slice(first, last) if self.dims == tuple(range(first, last)) else list(self.dims)

    def _write_channels(self, actions: Tensor, values: Tensor) -> Tensor:
        dims = self.dims or tuple(range(actions.shape[-1]))
        values = values.expand(*actions.shape[:-1], len(dims))
        if dims == tuple(range(actions.shape[-1])):
            return values.clone()
        columns = [
            values[..., dims.index(channel)] if channel in dims else actions[..., channel]
            for channel in range(actions.shape[-1])
        ]
        return torch.stack(columns, dim=-1)


def _turned(vectors: Tensor, heading: Tensor | None, sense: int) -> Tensor:
    """`vectors` `(..., D)` turned about the z axis by `sense * heading`."""
    if heading is None:
        return vectors
    angle = heading.to(vectors.dtype)
    cos, sin = angle.cos(), sense * angle.sin()
    x, y = vectors[..., :1], vectors[..., 1:2]
    return torch.cat([cos * x - sin * y, sin * x + cos * y, vectors[..., 2:]], dim=-1)
