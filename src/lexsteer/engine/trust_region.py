"""How far a step moves the decoded path, and how it is kept within the limits.

Steps are only ever shortened as a whole: clipping waypoint by waypoint would turn them, and undo
the protection of the higher levels.
"""

import torch
from torch import Tensor

from lexsteer.engine.arrays import can_branch_on, finite_or_zero, where_rows
from lexsteer.engine.decoder import LinearDecoder
from lexsteer.engine.problem import Point, Problem

# A function decoder is probed by a finite difference of this share of the actions' size.
_PROBE = 1e-2
# Its steps are shortened by trial, first in proportion and then by more each time.
_SHORTENINGS = (0.98, 0.8, 0.4)
# max_deviation is aimed at from just inside, so that rounding does not carry a path past it.
_INSIDE = 1 - 1e-4


def waypoint_gains(problem: Problem, point: Point) -> Tensor:
    """`(M, G)`: how far the furthest waypoint moves when each whole gradient is added."""
    count, levels = point.gradients.shape[:2]
    offsets = problem.subspace.expand(point.gradients)
    if problem.subspace.on_path:
        return _furthest(offsets.flatten(0, 1)).view(count, levels)
    if isinstance(problem.decoder, LinearDecoder):
        return _movement(problem, point, offsets.flatten(0, 1)).view(count, levels)
    size = _PROBE * (1 + point.actions.abs().amax((1, 2)))
    share = finite_or_zero(size[:, None] / offsets.abs().amax((2, 3)))
    probed = (point.actions[:, None] - share[..., None, None] * offsets).flatten(0, 1)
    paths = problem.decode(probed)["path"].unflatten(0, (count, levels))
    here = problem.decode(point.actions)["path"][:, None]
    return _furthest((paths - here).flatten(0, 1)).view(count, levels) / share


def step_from(problem: Problem, point: Point, start: Point, weights: Tensor) -> Tensor:
    """The actions after descending the gradients with `weights` `(M, G)`, within every limit."""
    step = -(weights[..., None, None] * point.gradients).sum(1)
    offset = problem.as_action_offset(problem.subspace.expand(step), point.actions)
    offset = _allowed(problem, point, start, finite_or_zero(offset))
    offset = offset * _share_within(problem, point, offset, problem.max_step)
    return _moved(problem, point.actions, offset)


def spline_fit(problem: Problem, start: Point) -> Tensor:
    """The actions whose path is the spline's fit, as nearly as the limits allow."""
    offset = problem.subspace.offset_to_fit(start.path, problem.position)
    offset = problem.as_action_offset(offset, start.actions)
    return _moved(problem, start.actions, _allowed(problem, start, start, finite_or_zero(offset)))


def is_admissible(problem: Problem, trial: Point, start: Point) -> Tensor:
    """`(M,)`: whether a trial's costs are numbers, and its rounded path is within `max_deviation`."""
    admissible = ~trial.costs.isnan().any(1)
    if problem.max_deviation is None:
        return admissible
    if isinstance(problem.decoder, LinearDecoder):
        deviation = _movement(problem, start, problem.rounded(trial.actions) - start.actions)
    else:
        deviation = _furthest(trial.path - start.path)
    return admissible & (deviation <= problem.max_deviation)


def _moved(problem: Problem, actions: Tensor, offset: Tensor) -> Tensor:
    # Adding zero would turn -0.0 into 0.0, and what is not edited must come back bit for bit.
    return problem.limited(torch.where(offset == 0, actions, actions + offset))


def _allowed(problem: Problem, point: Point, start: Point, offset: Tensor) -> Tensor:
    """`offset` cut to the action limits, then drawn back towards the start to `max_deviation`."""
    if problem.bounds is not None:
        offset = offset.clamp(problem.bounds[0] - point.actions, problem.bounds[1] - point.actions)
    if problem.max_deviation is None:
        return offset
    total = point.actions - start.actions + offset
    share = _share_within(problem, start, total, _INSIDE * problem.max_deviation)
    return offset - (1 - share) * total


def _share_within(problem: Problem, point: Point, offset: Tensor, limit: Tensor) -> Tensor:
    """The factor `(M, 1, 1)`, at most 1, after which `offset` moves no waypoint beyond `limit`."""
    movement = _movement(problem, point, offset)
    if isinstance(problem.decoder, LinearDecoder):
        return (limit / movement).clamp_max(1)[:, None, None]
    share = torch.ones_like(offset[:, :1, :1])
    for caution in _SHORTENINGS:
        fits = movement <= limit
        if can_branch_on(fits) and fits.all():
            return share
        shortening = caution * (limit / movement).nan_to_num(0.25)
        share = where_rows(fits, share, share * shortening[:, None, None])
        movement = _movement(problem, point, offset * share)
    return where_rows(movement <= limit, share, torch.zeros_like(share))


def _movement(problem: Problem, point: Point, offset: Tensor) -> Tensor:
    """How far the furthest waypoint moves when `offset` is added to the point's actions."""
    if isinstance(problem.decoder, LinearDecoder):
        return _furthest(problem.decoder_arguments.call(problem.decoder.path_offset, offset))
    return _furthest(problem.decode(problem.rounded(point.actions + offset))["path"] - point.path)


def _furthest(path_offset: Tensor) -> Tensor:
    """The longest waypoint offset `(M,)` of `(M, T, ..., D)`, or of scalar waypoints `(M, T)`."""
    lengths = path_offset.abs() if path_offset.ndim == 2 else path_offset.norm(dim=-1)
    return lengths.flatten(1).amax(1)
