"""How far a step moves the decoded path, and how it is kept within the limits.

Steps are only ever shortened as a whole: clipping waypoint by waypoint would turn them, and undo
the protection of the higher levels.
"""

import torch
from torch import Tensor

from lexsteer.core import ops
from lexsteer.core.decoder import LinearDecoder
from lexsteer.core.edits import Subspace
from lexsteer.core.host import on_host
from lexsteer.core.ops import can_branch_on, finite_or_zero, where_rows
from lexsteer.core.problem import Point, Problem

# A function decoder is probed by a finite difference of this share of the actions' size.
_PROBE = 1e-3
# A step that then proves too long is shortened by more each time, and at last given up.
_SHORTENINGS = (0.98, 0.7, 0.0)
# A level on another output than the path strides by at most this share of the actions' size.
_STRIDE_OFF_PATH = 0.1
# max_deviation is aimed at from just inside, so that rounding does not carry a path past it.
_INSIDE = 1 - 1e-4


def waypoint_gains(problem: Problem, point: Point) -> Tensor:
    """`(M, G)`: how far the furthest waypoint moves when each whole gradient is subtracted."""
    if problem.subspace.on_path:
        return _path_gains(problem.subspace, point.gradients)
    offsets = problem.subspace.expand(point.gradients)
    gains = _linear_movement(problem, point, -offsets)
    sizes = problem.decoder.step_size(offsets.flatten(0, 1), problem.decoder_arguments)
    if sizes is not None:
        return gains.maximum(problem.max_step * sizes.view_as(gains))
    on_path = [problem.levels[level].on == "path" for level in problem.order.guided]
    if all(on_path):
        return gains
    # A cost on another output may move no waypoint at all, and still needs a stride.
    floors = problem.max_step * _relative_size(point, offsets) / _STRIDE_OFF_PATH
    columns = zip(gains.unbind(1), floors.unbind(1), on_path, strict=True)
    return torch.stack(
        [gain if own else gain.maximum(floor) for gain, floor, own in columns], dim=1
    )


def step_from(problem: Problem, point: Point, start: Point, weights: Tensor) -> Tensor:
    """The actions after descending the gradients with `weights` `(M, G)`, within every limit."""
    # An unlimited step of the path is its own movement, so it needs no decoding to be measured.
    is_free = problem.subspace.on_path and problem.bounds is None and problem.max_deviation is None
    longest = problem.max_step if is_free else None
    offset = _descent(problem.subspace, point.gradients, weights, longest)
    offset = problem.as_action_offset(offset, point.actions)
    if not is_free:
        offset = _within_step(problem, point, _within_limits(problem, point, offset))
    if problem.max_deviation is not None:
        offset = _within_step(problem, point, _within_deviation(problem, point, start, offset))
    return _moved(problem, point.actions, offset)


def spline_fit(problem: Problem, start: Point) -> Tensor:
    """The actions whose path is the spline's fit, as nearly as the limits allow."""
    offset = problem.subspace.offset_to_fit(start.path, problem.position)
    offset = finite_or_zero(problem.as_action_offset(offset, start.actions))
    offset = _within_deviation(problem, start, start, _within_limits(problem, start, offset))
    return _moved(problem, start.actions, offset)


def is_admissible(problem: Problem, trial: Point, start: Point) -> Tensor:
    """`(M,)`: whether a trial's costs are numbers, and its path is within `max_deviation`."""
    admissible = ~trial.costs.isnan().any(1)
    if problem.max_deviation is None:
        return admissible
    if isinstance(problem.decoder, LinearDecoder):
        deviation = _movement(problem, start, problem.rounded(trial.actions) - start.actions)
    else:
        deviation = _furthest(trial.path - start.path)
    return admissible & (deviation <= problem.max_deviation)


@on_host
def _path_gains(subspace: Subspace, gradients: Tensor) -> Tensor:
    offsets = subspace.expand(gradients)
    return ops.sqrt(ops.amax(ops.dot(offsets, offsets), 2))


@on_host
def _descent(
    subspace: Subspace, gradients: Tensor, weights: Tensor, longest: Tensor | None
) -> Tensor:
    """The offset of the edit's rows `(M, T, C)`, shortened until none is above `longest`."""
    offset = finite_or_zero(subspace.expand((-weights[..., None, None] * gradients).sum(1)))
    if longest is None:
        return offset
    return offset * ops.at_most(longest / _furthest(offset), 1)[:, None, None]


def _moved(problem: Problem, actions: Tensor, offset: Tensor) -> Tensor:
    # Adding zero would turn -0.0 into 0.0, and what is not edited must come back bit for bit.
    return problem.limited(torch.where(offset == 0, actions, actions + offset))


def _within_limits(problem: Problem, point: Point, offset: Tensor) -> Tensor:
    if problem.bounds is None:
        return offset
    return offset.clamp(problem.bounds[0] - point.actions, problem.bounds[1] - point.actions)


def _within_step(problem: Problem, point: Point, offset: Tensor) -> Tensor:
    sizes = problem.decoder.step_size(offset, problem.decoder_arguments)
    if sizes is not None:
        offset = offset / sizes.clamp_min(1)[:, None, None]
    return offset * _share_within(problem, point, offset, problem.max_step)


def _within_deviation(problem: Problem, point: Point, start: Point, offset: Tensor) -> Tensor:
    """`offset` drawn back towards the start, until the whole edit is within `max_deviation`."""
    if problem.max_deviation is None:
        return offset
    total = point.actions - start.actions + offset
    share = _share_within(problem, start, total, _INSIDE * problem.max_deviation)
    return offset - (1 - share) * total


def _share_within(problem: Problem, point: Point, offset: Tensor, limit: Tensor) -> Tensor:
    """The factor `(M, 1, 1)`, at most 1, after which `offset` moves no waypoint beyond `limit`."""
    share = (limit / _linear_movement(problem, point, offset[:, None])).clamp_max(1)[..., None]
    if isinstance(problem.decoder, LinearDecoder):
        return share
    share = share.nan_to_num(1.0)
    for caution in _SHORTENINGS:
        movement = _movement(problem, point, offset * share)
        fits = movement <= limit
        if can_branch_on(fits) and fits.all():
            break
        shortening = caution * (limit / movement).nan_to_num(0.25)
        share = where_rows(fits, share, share * shortening[:, None, None])
    return share


def _linear_movement(problem: Problem, point: Point, offsets: Tensor) -> Tensor:
    """`_movement` `(M, K)` for each of `offsets` `(M, K, T, A)`, to first order."""
    if isinstance(problem.decoder, LinearDecoder):
        return _movement(problem, point, offsets.flatten(0, 1)).view(offsets.shape[:2])
    scales = _relative_size(point, offsets) / _PROBE
    probes = point.actions[:, None] + finite_or_zero(offsets / scales[..., None, None])
    actions = torch.cat([point.actions[:, None], probes], dim=1)
    paths = problem.decode(actions.flatten(0, 1))["path"].unflatten(0, actions.shape[:2])
    return _furthest((paths[:, 1:] - paths[:, :1]).flatten(0, 1)).view_as(scales) * scales


def _relative_size(point: Point, offsets: Tensor) -> Tensor:
    """`(M, K)`: the largest number in each offset, against one plus the largest action."""
    return offsets.abs().amax((2, 3)) / (1 + point.actions.abs().amax((1, 2)))[:, None]


def _movement(problem: Problem, point: Point, offset: Tensor) -> Tensor:
    """How far the furthest waypoint moves when `offset` is added to the point's actions."""
    if isinstance(problem.decoder, LinearDecoder):
        return _furthest(problem.decoder_arguments.call(problem.decoder.path_offset, offset))
    return _furthest(problem.decode(problem.rounded(point.actions + offset))["path"] - point.path)


def _furthest(path_offset: Tensor) -> Tensor:
    """The longest waypoint offset `(M,)` of `(M, T, ..., D)`, or of scalar waypoints `(M, T)`."""
    squares = path_offset**2 if path_offset.ndim == 2 else ops.dot(path_offset, path_offset)
    return ops.sqrt(ops.amax(squares.reshape(len(squares), -1), 1))
