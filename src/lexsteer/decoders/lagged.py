"""A decoder for robots that follow their commands late, and only in part."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lexsteer.core.arrays import to_numpy, to_tensor
from lexsteer.core.context import Arguments, Context, FromContext
from lexsteer.core.decoder import ORIGIN
from lexsteer.core.errors import InputError
from lexsteer.core.ops import matmul
from lexsteer.decoders.channels import HEADING, ChannelDecoder

_MOTION = FromContext("motion")


class Lagged(ChannelDecoder):
    """Each row commands a displacement u, and the robot really moves by d, on each workspace axis:

        d[k] = gain * u[k] + lag[0] * d[k - 1] + lag[1] * d[k - 2] + ...

    Args:
        gain: One number, or one for each of `dims`.
        lag: One number, one for each of `dims`, or `(order, D)` to look further back.
        motion: The robot's last measured displacements `(order, D)`, the latest first, or `(D,)`
            for order 1: the context's "motion" by default. None assumes a robot at rest.
        scale: As in `Deltas`, like all further arguments.
    """

    def __init__(
        self,
        gain: object,
        lag: object,
        *,
        motion: object = _MOTION,
        scale: object = 1.0,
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
            motion=motion,
        )
        self.gain = np.atleast_1d(to_numpy(to_tensor(gain, "gain"))).copy()
        self.lag = np.atleast_2d(to_numpy(to_tensor(lag, "lag"))).copy()
        if self.gain.ndim != 1 or not (np.isfinite(self.gain) & (self.gain != 0)).all():
            raise InputError(f"gain must be a number other than zero for each axis: {gain!r}.")
        if self.lag.ndim != 2 or not self.lag.size or not np.isfinite(self.lag).all():
            raise InputError(f"lag must be finite, of shape (), (D,) or (order, D): {lag!r}.")
        if any(np.abs(np.roots([1, *-axis])).max(initial=0) >= 1 for axis in self.lag.T):
            raise InputError(f"With lag={lag!r} the robot would never come to rest. Check it.")

    def bind(self, owner: str, context: Context) -> Arguments:
        like = context.like
        responses = _responses(self, *self.path_shape(*like.shape[-2:]), like.dtype, like.device)
        arguments = super().bind(owner, context)
        arguments.shared.update(responses)
        return arguments

    def check(self, chunk_shape: torch.Size, arguments: Arguments, *, must_hold: bool) -> None:
        super().check(chunk_shape, arguments, must_hold=must_hold)
        wanted = (len(self.lag), self.path_shape(*chunk_shape)[1])
        shape = arguments.shape("motion")
        if shape is not None and shape != wanted and (1, *shape) != wanted:
            raise InputError(
                f"motion must be the last displacements, of shape {wanted} with the latest first, "
                f"but has shape {shape}. For a batch, pass ls.per_robot(motions)."
            )

    def compute(self, actions: Tensor, /, **arguments: Tensor) -> Tensor:
        path = _by_axis(arguments["response"], self.vectors(actions, arguments))
        if "motion" in arguments:
            motion = arguments["motion"].to(path.dtype).reshape(-1, path.shape[-1])
            path = path + _by_axis(arguments["coasting"], motion)
        return path + arguments["origin"] if "origin" in arguments else path

    def path_offset(self, action_offset: Tensor, /, **arguments: Tensor) -> Tensor:
        return _by_axis(arguments["response"], self.vector_offset(action_offset, arguments))

    def action_offset(self, path_offset: Tensor, /, **arguments: Tensor) -> Tensor:
        return self.offset_for(_by_axis(arguments["inverse"], path_offset), arguments)


def _by_axis(matrices: Tensor, rows: Tensor) -> Tensor:
    """Apply each axis's matrix `(D, T, K)` to its column of `rows` `(..., K, D)`."""
    columns = rows.reshape(-1, *rows.shape[-2:]).permute(2, 1, 0)
    return matmul(matrices, columns).permute(2, 1, 0).reshape(*rows.shape[:-2], -1, rows.shape[-1])


@lru_cache(maxsize=64)
def _responses(
    decoder: Lagged, waypoints: int, dimensions: int, dtype: torch.dtype, device: torch.device
) -> dict[str, Any]:
    """For each axis, the path's response to the commands and to the last motion, as matrices."""
    order = len(decoder.lag)
    try:
        gain = np.broadcast_to(decoder.gain, dimensions)
        lag = np.broadcast_to(decoder.lag, (order, dimensions))
    except ValueError as error:
        raise InputError(
            f"gain {decoder.gain.shape} and lag {decoder.lag.shape} must have one column, or one "
            f"for each of the {dimensions} channels that the decoder reads."
        ) from error
    # The recurrence as a banded matrix over all displacements, the past ones too, oldest first.
    size = order + waypoints
    band = np.eye(size) - sum(
        lag[back, :, None, None] * np.eye(size, k=-1 - back) for back in range(order)
    )
    past, future = band[:, order:, :order], band[:, order:, order:]
    to_path = np.linalg.inv(future).cumsum(axis=1)
    response = to_path * gain[:, None, None]
    matrices = {
        "response": response,
        "inverse": future @ (np.eye(waypoints) - np.eye(waypoints, k=-1)) / gain[:, None, None],
        "coasting": -to_path @ past[..., ::-1],
    }
    with torch.inference_mode(False):
        return {name: torch.tensor(m, dtype=dtype, device=device) for name, m in matrices.items()}
