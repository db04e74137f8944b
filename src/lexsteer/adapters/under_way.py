"""Which rows a robot executes while it waits for a new chunk, if it tells only their number."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lexsteer.adapters.base import chosen
from lexsteer.core.arrays import Floats, read_floats, to_numpy
from lexsteer.core.context import Context
from lexsteer.core.decision import Decision
from lexsteer.core.decoder import Decoder, Decoding, Request


class PlanUnderWay:
    """A decision whose action the caller executes, and the `context` that it was made in."""

    def __init__(
        self, decoder: Decoder, decision: Decision[Any], context: Mapping[str, Any]
    ) -> None:
        self._decoder, self._robots = decoder, decision.robots
        action, self._kind = read_floats(decision.action, "action")
        self._action = action.reshape(-1, *action.shape[-2:])
        self._planned = self._decoded(context)
        self._start = _place_in(self._planned)
        waypoints = decision.paths.shape[1 if decision.robots is None else 2]
        path = to_numpy(chosen(decision, decision.paths))
        self._path = path.reshape(len(self._action), waypoints, -1)

    def next_rows(self, context: Mapping[str, Any], count: int) -> Floats | None:
        """Up to `count` rows `(B or 1, K, A)` from the robot's present place on the path.

        None if a robot's place is unknown, or if it has not set out along the path.
        """
        place = _place_in(now := self._decoded(context))
        if place is None or self._start is None:
            return None
        gaps = np.linalg.norm(self._path - place[:, None], axis=-1)
        # A plan that stands still has no place to set out for.
        is_still = (self._path == self._path[:, :1]).all(axis=(1, 2))
        has_set_out = gaps.min(axis=1) < np.linalg.norm(place - self._start, axis=-1)
        if not (has_set_out | is_still).all():
            return None
        following = now.rows.start + 1 + gaps.argmin(axis=1)
        rows = following[:, None] + np.arange(min(count, self._action.shape[1] - following.max()))
        action = self._action.copy()
        action[:, now.rows.start : now.rows.stop, now.channels] = now.restated(self._planned)
        return np.take_along_axis(action, rows[..., None], axis=1)

    def _decoded(self, context: Mapping[str, Any]) -> Decoding:
        entries = Context(context, self._robots)
        request = Request(self._action, entries, ("path",), device=self._kind.device, is_new=False)
        decoding = self._decoder.bind(request)
        decoding.decode(np.arange(len(self._action)))
        return decoding


def _place_in(decoding: Decoding) -> Floats | None:
    """Where the decoder puts each robot `(B or 1, D)`, if it knows."""
    path = decoding.outputs["path"]
    return path.values[:, 0] if path.knows_present else None
