"""What the edits share: a spline's basis, and the checks for an edit that shapes the path."""

import numpy as np

from lexsteer.core.arrays import Floats, Indices
from lexsteer.core.edit import Edit, Layout
from lexsteer.core.errors import InputError


def cubic_basis(rows: int, control_points: int, *, has_anchor: bool) -> Floats:
    """A clamped cubic B-spline `(rows, control_points)`. With an anchor, it starts a row earlier.

    This is the recursion of Cox and de Boor; SciPy's takes half a second to import.
    """
    places = np.linspace(0, 1, rows + has_anchor)[int(has_anchor) :, None]
    knots = (np.arange(-3, control_points + 1) / (control_points - 3)).clip(0, 1)
    basis = np.zeros((rows, len(knots) - 1))
    piece = np.minimum(places[:, 0] * (control_points - 3), control_points - 4).astype(int)
    basis[np.arange(rows), 3 + piece] = 1.0
    for degree in (1, 2, 3):
        widths = knots[degree:] - knots[:-degree]
        rising = (places - knots[:-degree]) / np.where(widths > 0, widths, 1.0)
        basis = (rising * basis)[:, :-1] + ((1 - rising) * basis)[:, 1:]
    return basis.clip(min=0)


def in_pieces(basis: Floats, rows: range) -> tuple[Indices, Floats]:
    """A `Subspace`'s pieces and basis, for the full `basis` of a spline through `rows`."""
    count = basis.shape[1] - 3
    # A row's last control point tells its piece. Pinned rows have none, and may be in any.
    last = ((basis != 0) * np.arange(basis.shape[1])).max(axis=1, initial=0)
    piece = np.maximum.accumulate((last - 3).clip(min=0))
    weights = np.zeros((rows.stop, 4))
    weights[rows.start :] = np.take_along_axis(basis, piece[:, None] + np.arange(4), axis=1)
    return rows.start + np.searchsorted(piece, np.arange(count + 1)), weights


def check_shapes_path(edit: Edit, layout: Layout, *, perpendicular: bool) -> None:
    """Refuse an edit of the path that this decoder cannot serve."""
    if layout.dimensions is None:
        raise InputError(
            f"{edit} shapes the path, so the decoder must map it back to actions, which this one "
            "cannot. Use ls.decoders.Absolute or Deltas, or the edit without that option."
        )
    if perpendicular and layout.dimensions == 1:
        raise InputError("Nothing is perpendicular to a 1-D path. Pass perpendicular=False.")


def refuse_if_rigid(edit: Edit, layout: Layout, basis: Floats) -> None:
    """Refuse an edit that could move nothing, even without frozen rows."""
    if not basis.any() and not layout.frozen_rows:
        raise InputError(f"{edit} pins every waypoint of so short a path. Use ls.edits.Direct().")
