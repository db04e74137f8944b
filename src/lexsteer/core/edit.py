"""What the loop needs from an edit: the direction in which each gradient may move a candidate.

Gradients are restricted before a rule combines them. Any step that the rule finds is then allowed
as it stands, and keeps the decrease that the rule worked out.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple, TypeAlias

import numpy as np

from lexsteer.core.arrays import Flags, Floats, Indices
from lexsteer.core.kernels import inline, lean_kernel, share_of

_Four: TypeAlias = tuple[float, float, float, float]  # one number for each control point of a piece

_STOPPED = 1e-3  # of a path's longest tangent
_ROUNDING = 4e-6  # of a tangent's direction, for a path in float32


class Layout(NamedTuple):
    """What an edit needs to know about one call."""

    rows: int  # that the decoder reads
    frozen_rows: int  # of those
    dimensions: int | None  # of the path, if the decoder can map it back to actions
    knows_position: bool
    is_relative: bool  # whether each row is a change
    can_pin_end: bool = False  # also without mapping the path back to actions

    def movable(self, *, on_path: bool) -> range:
        """The rows that may be edited: of the chunk, or of the path, whose row 0 is the robot."""
        return range(self.frozen_rows + on_path, self.rows + on_path)

    @property
    def has_anchor(self) -> bool:
        """Whether a known point, which cannot move, comes just before the movable rows."""
        return self.knows_position or self.frozen_rows > 0


class Subspace(NamedTuple):
    """An edit, laid out for R rows. Rows of piece q are moved by the control points q to q + 3.

    A gradient g gives the direction `free` g + B P B' g, where B is the basis, and P takes out
    what runs along the path if the edit is `perpendicular`.
    """

    on_path: bool  # whether the rows are waypoints; otherwise they are the actions
    free: Floats  # (R,): how far each row may also move on its own
    pieces: Indices = np.zeros(1, np.int64)  # (Q + 1,): the first row of each, and the end
    basis: Floats = np.zeros((0, 4))  # (R, 4): each row's weights on its piece's control points
    perpendicular: bool = False
    to_fit: Floats | None = None  # (R, R): from a path to what must be added to get its fit

    @property
    def pins_end(self) -> bool:
        """Whether the last row cannot move."""
        return not (self.free[-1] or self.basis[-1:].any())


class Edit(ABC):
    """The base of `Smooth`, `Direct` and `Spline`."""

    @abstractmethod
    def subspace(self, layout: Layout) -> Subspace:
        """The directions that this edit allows."""

    def freedom(self, layout: Layout, paths: Floats, max_steps: Floats) -> Floats:
        """`(M,)`: a factor on the subspace's `free`, for each of `paths` `(M, 1 + T', W)`."""
        return np.ones(len(paths))


@lean_kernel
def find_directions(
    live: Indices,
    gradients: Floats,
    paths: Floats,
    first_known: int,
    free: Floats,
    freedom: Floats,
    pieces: Indices,
    basis: Floats,
    perpendicular: bool,
    blocked: Flags,
    pulls: Floats,
    tangents: Floats,
    spans: Floats,
    directions: Floats,
    gram: Floats,
    turn: Floats,
) -> None:
    """From `gradients` `(G, M, R C)`, replace a `Point`'s `directions`, `gram` and `turn`.

    `paths` `(M, R C)` and `free` `(R C,)` are flat too. `blocked` is as `block_at_limits` leaves
    it, or empty. `pulls` and `tangents` `(C, Q + 3)` and `spans` `(R C,)` are room to work.
    """
    for m in live:
        has_tangents, is_blocked = not perpendicular, blocked.shape[1] > 0 and blocked[m, -1]
        stopped = 0.0
        for level in range(len(gradients)):
            gradient, direction = gradients[level, m], directions[m, level]
            old_size = gram[m, level, level]
            if is_blocked:
                for index in range(len(gradient)):
                    gradient[index] = 0.0 if blocked[m, index] else gradient[index]
            size, agreement, share = 0.0, 0.0, freedom[m]
            for index in range(len(gradient)):
                gradient[index] = slope = gradient[index] if abs(gradient[index]) < np.inf else 0.0
                size, agreement = size + abs(slope), agreement + slope * direction[index]
                direction[index] = share * free[index] * slope
            if size != 0 and not has_tangents:
                stopped = _find_tangents(paths[m], first_known, pieces, basis, spans, tangents)
                has_tangents = True
            if size != 0 and len(pieces) > 1:
                _gather(gradient, pieces, basis, pulls)
                if perpendicular:
                    _keep_across(pulls, tangents, stopped)
                _scatter(pulls, pieces, basis, direction)
            for index in range(len(direction) if is_blocked else 0):
                direction[index] = 0.0 if blocked[m, index] else direction[index]
            for other in range(level + 1):
                gram[m, level, other] = gram[m, other, level] = dot(gradient, directions[m, other])
            scale = np.sqrt(old_size) * np.sqrt(gram[m, level, level])
            turn[m, level] = agreement / scale if scale > 0 else 0.0


@inline
def dot(left: Floats, right: Floats) -> float:
    """The dot product of two vectors."""
    total = 0.0
    for index in range(len(left)):
        total += left[index] * right[index]
    return total


@inline
def _gather(vector: Floats, pieces: Indices, basis: Floats, controls: Floats) -> None:
    """`controls` `(C, Q + 3)` = B' `vector`."""
    channels = np.uint64(len(controls))
    # Two channels at a time share the loads of the basis. An odd one out is its own partner.
    for pair in range((len(controls) + 1) // 2):
        x, y = np.uint64(2 * pair), np.uint64(min(2 * pair + 1, len(controls) - 1))
        xs = ys = (0.0, 0.0, 0.0, 0.0)
        for piece in range(len(pieces) - 1):
            row, end = np.uint64(pieces[piece]), np.uint64(pieces[piece + 1])
            while row < end:
                weights = (basis[row, 0], basis[row, 1], basis[row, 2], basis[row, 3])
                xs = _plus(xs, vector[row * channels + x], weights)
                ys = _plus(ys, vector[row * channels + y], weights)
                row += np.uint64(1)
            controls[x, piece], xs = xs[0], (xs[1], xs[2], xs[3], 0.0)
            controls[y, piece], ys = ys[0], (ys[1], ys[2], ys[3], 0.0)
        controls[x, -3], controls[x, -2], controls[x, -1], _ = xs
        controls[y, -3], controls[y, -2], controls[y, -1], _ = ys


@inline
def _scatter(controls: Floats, pieces: Indices, basis: Floats, vector: Floats) -> None:
    """`vector` += B `controls`."""
    channels = np.uint64(len(controls))
    for pair in range((len(controls) + 1) // 2):
        x, y = np.uint64(2 * pair), np.uint64(min(2 * pair + 1, len(controls) - 1))
        xs = (0.0, controls[x, 0], controls[x, 1], controls[x, 2])
        ys = (0.0, controls[y, 0], controls[y, 1], controls[y, 2])
        for piece in range(len(pieces) - 1):
            xs = (xs[1], xs[2], xs[3], controls[x, piece + 3])
            ys = (ys[1], ys[2], ys[3], controls[y, piece + 3])
            row, end = np.uint64(pieces[piece]), np.uint64(pieces[piece + 1])
            while row < end:
                weights = (basis[row, 0], basis[row, 1], basis[row, 2], basis[row, 3])
                first, second = row * channels + x, row * channels + y
                vector[first], vector[second] = (
                    vector[first] + _weighted(xs, weights),
                    vector[second] + _weighted(ys, weights),
                )
                row += np.uint64(1)


@inline
def _plus(sums: _Four, factor: float, weights: _Four) -> _Four:
    a, b, c, d = weights
    return sums[0] + factor * a, sums[1] + factor * b, sums[2] + factor * c, sums[3] + factor * d


@inline
def _weighted(values: _Four, weights: _Four) -> float:
    a, b, c, d = weights
    return a * values[0] + b * values[1] + c * values[2] + d * values[3]


@inline
def _keep_across(pulls: Floats, tangents: Floats, stopped: float) -> None:
    """Where the path stops or turns straight back it has no tangent, and may move any way."""
    for control in range(pulls.shape[1]):
        along = length = size = 0.0
        for axis in range(len(pulls)):
            pull, tangent = pulls[axis, control], tangents[axis, control]
            along, length, size = along + pull * tangent, length + tangent**2, size + pull**2
        share = along / length if length > stopped else 0.0
        # What a pull along the path leaves is rounding, which a scale-free rule would follow.
        is_rounding = size < (1 + _ROUNDING**2) * share * along
        for axis in range(len(pulls)):
            across = pulls[axis, control] - share * tangents[axis, control]
            pulls[axis, control] = 0.0 if is_rounding else across


@inline
def _find_tangents(
    path: Floats, first_known: int, pieces: Indices, basis: Floats, spans: Floats, tangents: Floats
) -> float:
    """Each control point's tangent: the path's, weighted as that point moves the rows.

    Returns the squared length below which a tangent means nothing.
    """
    step, longest = len(tangents), 0.0
    ahead, middle = path[2 * step :], spans[step:]
    for index in range(len(ahead)):
        middle[index] = ahead[index] - path[index]
    for axis in range(step):
        first, last = (1 + first_known) * step + axis, len(path) - step + axis
        spans[last] = path[last] - path[last - step]
        if first_known:
            spans[first - step] = path[min(first, last)] - path[first - step]
    _gather(spans, pieces, basis, tangents)
    for axis in range(step):
        for control in range(tangents.shape[1]):
            longest = max(longest, abs(tangents[axis, control]))
    return (_STOPPED * longest) ** 2


@lean_kernel
def block_at_limits(
    live: Indices,
    gradients: Floats,
    actions: Floats,
    bounds: Floats,
    costs: Floats,
    targets: Floats,
    guided: Indices,
    blocked: Flags,
) -> None:
    """Mark the numbers that the highest level with a say pushes past their limit.

    They are then taken from every gradient, so that no step counts on room that is not there.
    Each chunk's numbers are one axis. A last column of `blocked` says whether the others count.
    """
    for m in live:
        own, at_limits = share_of(m, len(actions), len(bounds)), 0
        for index in range(actions.shape[1]):
            action = actions[m, index]
            at_limits += (action <= bounds[own, 0, index]) | (action >= bounds[own, 1, index])
        blocked[m, -1] = at_limits > 0
        for index in range(actions.shape[1] if at_limits else 0):
            is_low = actions[m, index] <= bounds[own, 0, index]
            is_high = actions[m, index] >= bounds[own, 1, index]
            slope = 0.0
            for row in range(len(guided) if is_low or is_high else 0):
                if slope == 0 and costs[m, guided[row]] > targets[guided[row]]:
                    slope = gradients[row, m, index]
            blocked[m, index] = (is_low and slope > 0) or (is_high and slope < 0)
