"""Keeping a path's end in place if its rows are changes, each of which moves that end."""

import numpy as np

from lexsteer.core.arrays import Flags, Floats, Indices
from lexsteer.core.decoder import Decoding
from lexsteer.core.edit import Subspace

_ROUNDING = 1e-7


class PinnedEnd:
    """Keeps the sum of each channel that `is_summed`, for the `actions` `(M, T', A')` as given."""

    def __init__(
        self,
        decoding: Decoding,
        is_summed: Flags,
        edit: Subspace,
        frozen_rows: int,
        actions: Floats,
    ) -> None:
        self._is_summed, self._sums = is_summed, actions.sum(axis=1)
        self._path = decoding.outputs["path"].values
        self._ends, self._frozen_rows = self._path[:, -1].copy(), frozen_rows
        # An edit that shapes the path pins its end as it stands.
        self._shares = None if edit.on_path else _response(edit)
        decoding.pin_end()

    @classmethod
    def of(
        cls, decoding: Decoding, edit: Subspace, frozen_rows: int, actions: Floats
    ) -> "PinnedEnd | None":
        """None if the end is the last row's alone, which the edit leaves as it is."""
        is_summed = decoding.is_summed
        if is_summed is None or not (is_summed.any() or decoding.is_relative):
            return None
        return cls(decoding, is_summed, edit, frozen_rows, actions)

    def restrict(self, gradients: Floats) -> None:
        """Take from `gradients` `(G, M, T', A')` what would make their directions change a sum."""
        if self._shares is not None:
            gradients -= (self._shares @ np.nan_to_num(gradients) * self._is_summed)[:, :, None]

    def make_up(self, live: Indices, actions: Floats, bounds: Floats) -> None:
        """Give what the limits `(robots or 1, 2, T' A')` cut off to the rows that have room."""
        own = bounds.reshape(len(bounds), 2, *actions.shape[1:])[live * len(bounds) // len(actions)]
        missing = ((self._sums[live] - actions[live].sum(axis=1)) * self._is_summed)[:, None]
        room = np.where(missing > 0, own[:, 1] - actions[live], actions[live] - own[:, 0])
        room = room.clip(0, np.abs(missing))
        room[:, : self._frozen_rows] = 0.0
        total = np.maximum(room.sum(axis=1, keepdims=True), np.abs(missing))
        actions[live] += np.divide(missing * room, total, out=np.zeros_like(room), where=total > 0)

    def adrift(self, live: Indices, epsilon: float) -> Indices:
        """Those whose end has moved all the same, by more than rounding to `epsilon` explains."""
        moved = np.abs(self._path[live, -1] - self._ends[live]).max(axis=1)
        length = np.abs(np.diff(self._path[live], axis=1)).sum(axis=(1, 2))
        lost: Indices = live[moved > _ROUNDING + 8 * epsilon * length]
        return lost


def _response(edit: Subspace) -> Floats:
    """`(T',)`: the direction that the edit makes of an even gradient, with a sum of 1."""
    rows = np.arange(edit.pieces[0], edit.pieces[-1])
    controls = np.searchsorted(edit.pieces, rows, side="right")[:, None] - 1 + np.arange(4)
    pulls = np.bincount(controls.ravel(), edit.basis[rows].ravel())
    response: Floats = edit.free.copy()
    response[rows] += (edit.basis[rows] * pulls[controls]).sum(axis=1)
    response /= response.sum() or np.inf
    return response
