"""The freest edit."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from lexsteer.core.edit import Edit, Layout, Subspace
from lexsteer.edits.basis import check_shapes_path, refuse_if_rigid


@dataclass(frozen=True, kw_only=True)
class Direct(Edit):
    """Edit the chunk's own numbers, or with any option set, its waypoints one by one.

    On absolute actions it can move a single row far, which makes a jump.

    Attributes:
        perpendicular: Move waypoints only across the path, which keeps the policy's pace.
        pin_start: Never move the first waypoint, for paths that begin at the robot.
        pin_end: Never move the last waypoint.
    """

    perpendicular: bool = False
    pin_start: bool = False
    pin_end: bool = False

    def subspace(self, layout: Layout) -> Subspace:
        return _subspace(self, layout)


@lru_cache(maxsize=256)
def _subspace(edit: Direct, layout: Layout) -> Subspace:
    pins_actions = edit == Direct(pin_end=True) and layout.dimensions is None and layout.can_pin_end
    on_path = edit != Direct() and not pins_actions
    rows = layout.movable(on_path=on_path)
    free, basis = np.zeros(rows.stop), np.zeros((rows.stop, 4))
    if not on_path:
        free[rows.start : rows.stop - edit.pin_end] = 1.0
        refuse_if_rigid(edit, layout, free)
        return Subspace(False, free)
    check_shapes_path(edit, layout, perpendicular=edit.perpendicular)
    # Each waypoint is a piece, with a control point of its own.
    basis[max(rows.start, 1 + edit.pin_start) : rows.stop - edit.pin_end, 0] = 1.0
    refuse_if_rigid(edit, layout, basis)
    return Subspace(True, free, np.arange(1, rows.stop + 1), basis, bool(edit.perpendicular))
