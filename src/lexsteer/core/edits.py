"""What is edited: the directions in which a candidate may move."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from lexsteer.core import checks, ops
from lexsteer.core.errors import InputError
from lexsteer.core.host import keeps_its_views, on_host
from lexsteer.core.ops import amax, cat, dot, matmul, sqrt, where

_STOPPED = 1e-3  # of a path's longest tangent


@keeps_its_views
class Subspace(NamedTuple):
    """An edit, laid out for one horizon. Parameters are `(..., K, C)` for rows `(..., T, C)`.

    Gradients are restricted before a rule combines them. Any step that the rule finds is then
    allowed as it stands, and keeps the decrease that the rule worked out.
    """

    on_path: bool  # whether the rows are waypoints; otherwise they are the actions
    perpendicular: bool = False
    basis: Tensor | None = None  # (T, K); None makes each row its own parameter
    to_tangents: Tensor | None = None  # (K, T), from a path that starts at zero, with a basis
    movable: Tensor | None = None  # (T, 1), zero for pinned rows
    fit_error: Tensor | None = None  # (T, T), from a path to its fit minus itself

    @on_host
    def restrict(self, gradients: Tensor, path: Tensor, position: Tensor | None) -> Tensor:
        """Gradients by row `(M, G, T, C)` as gradients by parameter `(M, G, K, C)`."""
        if self.movable is not None:
            gradients = gradients * self.movable
        if self.basis is not None:
            gradients = matmul(self.basis.T, gradients)
        if not self.perpendicular:
            return gradients
        first = path[:, :1] if position is None else position
        if self.to_tangents is None:
            tangents = cat([path[:, 1:], path[:, -1:]], 1) - cat([first, path[:, :-1]], 1)
        else:
            tangents = matmul(self.to_tangents, path - first)
        # Where the path stops or turns straight back it has no tangent, and may move any way.
        squares = dot(tangents, tangents)
        has_tangent = squares > _STOPPED**2 * amax(squares, 1)[:, None]
        tangents = (tangents * where(has_tangent, 1 / sqrt(squares), 0.0)[..., None])[:, None]
        along = dot(gradients, tangents)
        across = gradients - along[..., None] * tangents
        # What a pull along the path leaves is rounding, which a scale-free rule would follow.
        is_real = ops.total(abs(across)) > 32 * ops.epsilon(across) * abs(along)
        return where(is_real[..., None], across, 0.0)

    def expand(self, parameters: Tensor) -> Tensor:
        """The offset of the rows `(..., T, C)` for an offset of the parameters `(..., K, C)`."""
        return parameters if self.basis is None else matmul(self.basis, parameters)

    def offset_to_fit(self, path: Tensor, position: Tensor | None) -> Tensor:
        """What must be added to paths `(M, T, D)` to replace them with their fit."""
        assert self.fit_error is not None
        return matmul(self.fit_error, path - (path[:, :1] if position is None else position))


class Layout(NamedTuple):
    """What an edit needs to know about one call."""

    rows: int
    path_shape: tuple[int, int] | None  # None unless the decoder is linear
    knows_position: bool
    dtype: torch.dtype
    device: torch.device


class Edit(ABC):
    """The base of `Direct` and `Spline`."""

    @abstractmethod
    def subspace(self, layout: Layout) -> Subspace:
        """The directions that this edit allows."""


@dataclass(frozen=True, kw_only=True)
class Direct(Edit):
    """Edit the chunk's own numbers, or with any option set, its waypoints one by one.

    Attributes:
        perpendicular: Move waypoints only across the path, which keeps the policy's pace.
        pin_start: Never move the first waypoint, for paths that begin at the robot.
        pin_end: Never move the last waypoint.
    """

    perpendicular: bool = False
    pin_start: bool = False
    pin_end: bool = False

    def subspace(self, layout: Layout) -> Subspace:
        return _direct_subspace(self, layout)


@dataclass(frozen=True)
class Spline(Edit):
    """Edit through a clamped cubic B-spline whose first control point is pinned.

    The spline sets out from the robot where the decoder knows its position, and from the first
    waypoint otherwise. With a function as the decoder, it shapes the actions instead of the path.

    Attributes:
        control_points: How many, at least 4.
        perpendicular: Move control points only across the path, which keeps the policy's pace.
            None does so wherever the spline shapes a path of two or more dimensions.
        fit: Replace the proposal with its least-squares fit, as the paper does. The default adds
            a spline-shaped offset instead, which has no fitting error.
        pin_end: Also pin the last control point, and with it the last waypoint.
    """

    control_points: int = 7
    _: KW_ONLY
    perpendicular: bool | None = None
    fit: bool = False
    pin_end: bool = False

    def __post_init__(self) -> None:
        checks.whole_number(self.control_points, "control_points", least=4)

    def subspace(self, layout: Layout) -> Subspace:
        return _spline_subspace(self, layout)


@lru_cache(maxsize=256)
def _direct_subspace(edit: Direct, layout: Layout) -> Subspace:
    if edit == Direct():
        return Subspace(on_path=False)
    movable = torch.ones(_waypoints(edit, layout), 1, dtype=layout.dtype)
    if edit.pin_start:
        movable[0] = 0
    if edit.pin_end:
        movable[-1] = 0
    _refuse_if_rigid(edit, movable)
    return Subspace(True, edit.perpendicular, movable=movable.to(layout.device))


@lru_cache(maxsize=256)
def _spline_subspace(edit: Spline, layout: Layout) -> Subspace:
    from scipy.interpolate import BSpline  # Slow to import, and only splines need it.

    on_path = layout.path_shape is not None or bool(edit.perpendicular) or edit.fit or edit.pin_end
    rows = _waypoints(edit, layout) if on_path else layout.rows
    perpendicular = edit.perpendicular
    if perpendicular is None:
        perpendicular = layout.path_shape is not None and layout.path_shape[1] > 1

    lead = int(layout.knows_position)
    places = torch.linspace(0, 1, rows + lead, dtype=torch.float64)[lead:]
    knots = torch.arange(-3, edit.control_points + 1, dtype=torch.float64)
    knots = (knots / (edit.control_points - 3)).clamp(0, 1)
    full = torch.from_numpy(BSpline.design_matrix(places.numpy(), knots.numpy(), 3).toarray())
    basis = full[:, 1:-1] if edit.pin_end else full[:, 1:]
    _refuse_if_rigid(edit, basis)

    fit_error = None
    if edit.fit:
        identity = torch.eye(rows, dtype=torch.float64)
        unpinned = identity - full[:, -1:] * identity[-1] if edit.pin_end else identity
        fit_error = (basis @ basis.pinverse() - identity) @ unpinned
        fit_error = fit_error.to(layout.device, layout.dtype)
    # A control point's tangent is the path's, weighted as the point moves the waypoints.
    padded = torch.cat([torch.zeros_like(basis[:1]), basis, -basis[-1:]])
    to_tangents = (padded[:-2] - padded[2:]).T
    basis, to_tangents = (
        m.to(layout.device, layout.dtype).contiguous() for m in (basis, to_tangents)
    )
    return Subspace(on_path, perpendicular, basis, to_tangents, fit_error=fit_error)


def _waypoints(edit: Direct | Spline, layout: Layout) -> int:
    if layout.path_shape is None:
        raise InputError(
            f"{edit} shapes the path, so the decoder must map it back to actions, which a "
            "function cannot. Use ls.decoders.Absolute or Deltas, or the edit without its options."
        )
    waypoints, dimensions = layout.path_shape
    if edit.perpendicular and dimensions == 1:
        raise InputError("Nothing is perpendicular to a 1-D path. Pass perpendicular=False.")
    return waypoints


def _refuse_if_rigid(edit: Edit, freedom: Tensor) -> None:
    if not freedom.any():
        raise InputError(f"{edit} pins every waypoint of so short a path. Use ls.edits.Direct().")
