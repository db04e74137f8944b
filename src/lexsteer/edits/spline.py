"""The paper's edit for navigation."""

from dataclasses import KW_ONLY, dataclass
from functools import lru_cache

import numpy as np

from lexsteer.core import checks
from lexsteer.core.arrays import Floats
from lexsteer.core.edit import Edit, Layout, Subspace
from lexsteer.edits.basis import check_shapes_path, cubic_basis, in_pieces, refuse_if_rigid

MAX_CONTROL_POINTS = 1000


@dataclass(frozen=True)
class Spline(Edit):
    """Edit through a clamped cubic B-spline whose first control point is pinned.

    The spline sets out from the last frozen row, or else from the robot where the decoder knows
    its position, and from the first waypoint otherwise. With an arm, a pose or a function as the
    decoder, it shapes the actions instead of the path.

    Attributes:
        control_points: How many, from 4 to 1,000.
        perpendicular: Move control points only across the path, which keeps the policy's pace.
            None does so wherever the spline shapes a path of two or more dimensions.
        fit: Replace the proposal with its least-squares fit, as the paper does. The default adds
            a spline-shaped offset instead, which has no fitting error.
        pin_end: Also pin the last control point, and with it the last waypoint; for an arm or a
            pose, all its joints or its orientation too.
    """

    control_points: int = 7
    _: KW_ONLY
    perpendicular: bool | None = None
    fit: bool = False
    pin_end: bool = False

    def __post_init__(self) -> None:
        checks.whole_number(self.control_points, "control_points", least=4, most=MAX_CONTROL_POINTS)

    def subspace(self, layout: Layout) -> Subspace:
        return _subspace(self, layout)


@lru_cache(maxsize=256)
def _subspace(edit: Spline, layout: Layout) -> Subspace:
    on_path = layout.dimensions is not None or bool(edit.perpendicular or edit.fit)
    on_path |= edit.pin_end and not layout.can_pin_end
    if on_path:
        check_shapes_path(edit, layout, perpendicular=bool(edit.perpendicular))
    perpendicular = (
        (layout.dimensions or 1) > 1 if edit.perpendicular is None else edit.perpendicular
    )
    rows = layout.movable(on_path=on_path)
    full = cubic_basis(len(rows), edit.control_points, has_anchor=layout.has_anchor)
    basis = full.copy()
    basis[:, [0, -1] if edit.pin_end else 0] = 0.0
    refuse_if_rigid(edit, layout, basis)
    to_fit = None
    if edit.fit and basis.any():
        to_fit = np.zeros((rows.stop, rows.stop))
        to_fit[rows.start :, rows.start :] = error = _fit_error(full, basis, pin_end=edit.pin_end)
        # The fit is of the path as seen from where the spline sets out.
        to_fit[rows.start :, rows.start - layout.has_anchor] -= error.sum(axis=1)
    return Subspace(
        on_path, np.zeros(rows.stop), *in_pieces(basis, rows), bool(perpendicular), to_fit
    )


def _fit_error(full: Floats, basis: Floats, *, pin_end: bool) -> Floats:
    """From a path that sets out from zero, to its fit minus itself."""
    identity = np.eye(len(full))
    unpinned = identity - full[:, -1:] * identity[-1] if pin_end else identity
    error: Floats = (basis @ np.linalg.pinv(basis) - identity) @ unpinned
    return error
