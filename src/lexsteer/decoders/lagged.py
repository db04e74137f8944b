"""A decoder for robots that follow their commands late, and only in part."""

import numpy as np
from typing_extensions import Unpack

from lexsteer.core.arrays import Floats, Numbers, to_numpy
from lexsteer.core.context import Argument, FromContext
from lexsteer.core.decoder import OWNER, Request
from lexsteer.core.errors import InputError
from lexsteer.decoders.positions import ChannelDecoder, Reading

MOTION = FromContext("motion")


class Lagged(ChannelDecoder):
    """Each row commands a displacement u, and the robot really moves by d, on each workspace axis:

        d[k] = gain * u[k] + lag[0] * d[k - 1] + lag[1] * d[k - 2] + ...

    Args:
        gain: One number, or one for each of `dims`.
        lag: One number, one for each of `dims`, or `(order, D)` to look further back.
        motion: The robot's last measured displacements `(order, D)`, the latest first, or `(D,)`
            for order 1: the context's "motion" by default. None assumes a robot at rest.
        scale: As in `Deltas`, like `**reading`.
    """

    def __init__(
        self,
        gain: Numbers,
        lag: Numbers,
        *,
        motion: Argument | None = MOTION,
        scale: Argument = 1.0,
        **reading: Unpack[Reading],
    ) -> None:
        self.gain = np.atleast_1d(to_numpy(gain, "gain"))
        self.lag = np.atleast_2d(to_numpy(lag, "lag"))
        if self.gain.ndim != 1 or not (np.isfinite(self.gain) & (self.gain != 0)).all():
            raise InputError(f"gain must be a number other than zero for each axis: {gain!r}.")
        if self.lag.ndim != 2 or not self.lag.size or not np.isfinite(self.lag).all():
            raise InputError(f"lag must be finite, of shape (), (D,) or (order, D): {lag!r}.")
        if any(np.abs(np.roots([1, *-axis])).max(initial=0) >= 1 for axis in self.lag.T):
            raise InputError(f"With lag={lag!r} the robot would never come to rest. Check it.")
        super().__init__(scale, reading, motion=motion)

    def delays(self, request: Request, dimensions: int) -> tuple[Floats, Floats, Floats]:
        if not {len(self.gain), self.lag.shape[1]} <= {1, dimensions}:
            raise InputError(
                f"gain {self.gain.shape} and lag {self.lag.shape} must have one column, or one "
                f"for each of the {dimensions} channels that the decoder reads."
            )
        wanted, motion = (len(self.lag), dimensions), self.read("motion", request.context, OWNER)
        motion = np.zeros((1, *wanted)) if motion is None else motion
        if wanted not in (motion.shape[1:], (1, *motion.shape[1:])):
            raise InputError(
                f"motion must be the last displacements, of shape {wanted} with the latest first, "
                f"but has shape {motion.shape[1:]}. For a batch, pass ls.per_robot(motions)."
            )
        return self.gain, self.lag + np.zeros(wanted), motion.reshape(-1, *wanted)
