"""Which rows a robot executes while it waits for a new chunk, if it tells only their number."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lexsteer.adapters.base import chosen
from lexsteer.core.arrays import Floats, read_floats, to_numpy
from lexsteer.core.context import Context
from lexsteer.core.decision import Decision
from lexsteer.core.decoder import Decoder, Request


class PlanUnderWay:
    """A decision whose action the caller executes, and the `context` that it was made in."""

    def __init__(
        self, decoder: Decoder, decision: Decision[Any], context: Mapping[str, Any]
    ) -> None:
        self._decoder, self._robots = decoder, decision.robots
        action, self._kind = read_floats(decision.action, "action")
        self._action = action.reshape(-1, *action.shape[-2:])
        self._start, self._first_row = self._place(context)
        waypoints = decision.paths.shape[1 if decision.robots is None else 2]
        path = to_numpy(chosen(decision, decision.paths))
        self._path = path.reshape(len(self._action), waypoints, -1)

    def next_rows(self, context: Mapping[str, Any], count: int) -> Floats | None:
        """Up to `count` rows `(B or 1, K, A)` from the robot's present place on the path.

        None if a robot's place is unknown, or if it has not set out along the path.
        """
        place = self._place(context)[0]
        if place is None or self._start is None:
            return None
        gaps = np.linalg.norm(self._path - place[:, None], axis=-1)
        # A plan that stands still has no place to set out for.
        is_still = (self._path == self._path[:, :1]).all(axis=(1, 2))
        has_set_out = gaps.min(axis=1) < np.linalg.norm(place - self._start, axis=-1)
        if not (has_set_out | is_still).all():
            return None
        following = self._first_row + 1 + gaps.argmin(axis=1)
        rows = following[:, None] + np.arange(min(count, self._action.shape[1] - following.max()))
        return np.take_along_axis(self._action, rows[..., None], axis=1)

    def _place(self, context: Mapping[str, Any]) -> tuple[Floats | None, int]:
        """Where the decoder puts each robot `(B or 1, D)`, and the first row that it reads."""
        entries = Context(context, self._robots)
        request = Request(self._action, entries, ("path",), device=self._kind.device)
        decoding = self._decoder.bind(request)
        decoding.decode(np.arange(len(self._action)))
        path = decoding.outputs["path"]
        return path.values[:, 0] if path.knows_present else None, decoding.rows.start
