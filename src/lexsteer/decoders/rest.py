"""Standing still, for decoders that read some channels of a chunk."""

from collections.abc import Collection, Mapping

import numpy as np

from lexsteer.core import checks
from lexsteer.core.arrays import Floats
from lexsteer.core.context import Argument, Context, FromContext
from lexsteer.core.decoder import OWNER, Decoder
from lexsteer.core.errors import InputError

_PREFIX = "rest of channel "


def rest_arguments(rest: Mapping[int, Argument] | None) -> dict[str, Argument]:
    """`rest` as arguments of a decoder, so that they are read and checked like its others."""
    return {
        f"{_PREFIX}{checks.whole_number(channel, 'A channel in rest', least=0)}": value
        for channel, value in checks.instance(rest or {}, "rest", Mapping, "{2: 0.0}").items()
    }


class Rest:
    """The value that each channel has while the robot stands still, in one call.

    Args:
        read: The channels whose meaning the decoder knows.
    """

    def __init__(
        self,
        decoder: Decoder,
        context: Context,
        channels: int,
        read: Collection[int],
        must_hold: bool,
    ) -> None:
        # For each channel: its value for each robot, and whether that is where it is now.
        self._values: dict[int, tuple[Floats, bool]] = {}
        for name, source in decoder.sources.items():
            if not name.startswith(_PREFIX):
                continue
            channel = int(name.removeprefix(_PREFIX))
            if channel >= channels or channel in read:
                reason = (
                    "the decoder reads it"
                    if channel in read
                    else f"the actions have only {channels}"
                )
                raise InputError(
                    f"rest names channel {channel}, but {reason}. Channels count from 0."
                )
            values = decoder.need(name, context, OWNER)
            values = values.reshape(len(values), -1)
            if values.shape[1] != 1 and values.shape[1] <= channel:
                raise InputError(
                    f"{OWNER}: the {name} must be one number, or a whole row of actions."
                )
            column = channel if values.shape[1] > 1 else 0
            self._values[channel] = (values[:, column], isinstance(source, FromContext))
        unknown = (
            [k for k in range(channels) if k not in read and k not in self._values]
            if must_hold
            else []
        )
        if unknown:
            raise InputError(
                f'on_violation="hold" must know how every channel stands still, but the decoder '
                f"does not read {unknown}. Name them in its rest: rest={{{unknown[0]}: 0.0}} for a "
                f'rate, or rest={{{unknown[0]}: ls.FromContext("gripper")}} for a present position.'
            )

    def apply(
        self, chunks: Floats, frozen_rows: int, read: Mapping[int, tuple[Floats, bool]]
    ) -> Floats:
        """Make `chunks` `(B, T, A)` stand still after their frozen rows.

        `read` has each known channel's value `(B or 1,)`, and whether that is a position. A
        position stays where the frozen rows leave it.
        """
        for channel, (values, is_position) in {**self._values, **read}.items():
            still = chunks[:, frozen_rows - 1, channel] if is_position and frozen_rows else values
            chunks[:, frozen_rows:, channel] = np.reshape(still, (-1, 1))
        return chunks
