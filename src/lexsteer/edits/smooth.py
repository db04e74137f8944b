"""The default edit."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from lexsteer.core.arrays import Floats
from lexsteer.core.edit import Edit, Layout, Subspace
from lexsteer.core.kernels import lean_kernel
from lexsteer.edits.basis import cubic_basis, in_pieces

_ROWS_FOR_EACH_PIECE = 4
_MOST_PIECES = 6
# Against the spline's pull of about a half, a push on one row leaves a kink of about 2%.
_LEAST_FREEDOM = 0.01
# An edit of some steps then leaves a kink as large as those that the path already has.
_STEPS_IN_AN_EDIT = 5


@dataclass(frozen=True)
class Smooth(Edit):
    """Add a smooth offset to the chunk's own numbers, so that the robot can still follow it.

    A push on one row moves its neighbours along, as a cubic spline would. For absolute actions,
    the offset rises from zero at the robot. A row may also move on its own, the more so the more
    the proposed path jitters, so costs on speed or smoothness can take that jitter out.
    """

    def subspace(self, layout: Layout) -> Subspace:
        return _subspace(layout)

    def freedom(self, layout: Layout, paths: Floats, max_steps: Floats) -> Floats:
        freedom = np.ones(len(paths))
        if len(layout.movable(on_path=False)) >= _ROWS_FOR_EACH_PIECE:
            _follow_jitter(paths, max_steps, freedom)
        return freedom


@lru_cache(maxsize=256)
def _subspace(layout: Layout) -> Subspace:
    free, rows = np.zeros(layout.rows), layout.movable(on_path=False)
    free[rows.start :] = 1.0
    if len(rows) < _ROWS_FOR_EACH_PIECE:
        return Subspace(False, free)
    is_pinned = layout.has_anchor and not layout.is_relative
    pieces = min(len(rows) // _ROWS_FOR_EACH_PIECE, _MOST_PIECES)
    basis = cubic_basis(len(rows), 3 + pieces, has_anchor=is_pinned)
    basis[:, 0] *= not is_pinned
    return Subspace(False, free, *in_pieces(basis, rows))


@lean_kernel
def _follow_jitter(paths: Floats, max_steps: Floats, freedom: Floats) -> None:
    """Jitter is the third difference: a steady curve has hardly any."""
    for m in range(len(paths)):
        squares = 0.0
        for row in range(1, paths.shape[1] - 3):
            for axis in range(paths.shape[2]):
                outer = paths[m, row + 3, axis] - paths[m, row, axis]
                squares += (outer - 3 * (paths[m, row + 2, axis] - paths[m, row + 1, axis])) ** 2
        jitter = np.sqrt(squares / max(paths.shape[1] - 4, 1))
        share = jitter / (2 * _STEPS_IN_AN_EDIT * max_steps[m])
        freedom[m] = min(_LEAST_FREEDOM + share, 1.0) if share >= 0 else 1.0
