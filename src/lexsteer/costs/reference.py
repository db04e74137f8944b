"""Costs that keep a path near another: a route, or the previous plan."""

from collections.abc import Sequence

import torch
from torch import Tensor

from lexsteer.core import checks
from lexsteer.core.context import Arguments, Context, FromContext
from lexsteer.core.cost import Cost
from lexsteer.core.errors import InputError
from lexsteer.core.objective import Objective
from lexsteer.costs import geometry
from lexsteer.costs.clearance import Clearance, KeepIn
from lexsteer.costs.footprint import FootprintRisk

_REFERENCE = FromContext("reference")
_PREVIOUS = FromContext("previous_path")


class FollowPath(Cost):
    """The mean distance from the waypoints to a polyline, in workspace units.

    It leaves the pace along the polyline to the policy.

    Args:
        reference: Its corners `(K, D)`: the context's "reference" by default. To keep the shape
            fixed, repeat the last one.
    """

    def __init__(self, reference: object = _REFERENCE) -> None:
        super().__init__(reference=reference)

    def compute(self, path: Tensor, /, reference: Tensor) -> Tensor:
        _check_path(reference, path, "reference")
        starts = reference.T[..., None]
        travel = torch.cat([reference.diff(dim=0), torch.zeros_like(reference[:1])]).T[..., None]
        points = path.reshape(-1, path.shape[-1])
        distances, along = geometry.cloud_contact(
            starts, travel, points.detach().T[:, None].contiguous()
        )
        index = distances.min(0).indices
        along = along.gather(0, index[None])[0, :, None]
        nearest = reference[index] + along * travel[..., 0].T[index]
        gaps: Tensor = (points - nearest).norm(dim=-1)
        return gaps.view(path.shape[:-1]).mean(-1)


class Consistency(Cost):
    """The mean distance from what is left of the previous plan, in workspace units.

    As a low priority, it stops the choice from flipping between equally good ways at each replan.
    A steerer refuses it above a hard objective or a safety cost.

    Args:
        executed: How many of the previous plan's waypoints have been executed since.
        previous: That plan's path `(T, D)`, in the same frame: the context's "previous_path" by
            default. Where there is none yet, pass None, or NaN to keep the shape; the cost is 0.
    """

    def __init__(self, executed: object, previous: object = _PREVIOUS) -> None:
        if not isinstance(executed, FromContext):
            executed = checks.whole_number(executed, "executed", least=0)
        super().__init__(executed=executed, previous=previous)

    def check_rank(self, below: Sequence[Objective]) -> str | None:
        for objective in below:
            if objective.hard or isinstance(objective.cost, Clearance | KeepIn | FootprintRisk):
                return f"would keep the previous plan at the expense of {objective.name!r}"
        return None

    def bind(self, owner: str, context: Context) -> Arguments:
        previous = self.sources.get("previous")
        if isinstance(previous, FromContext) and context.entries.get(previous.key, 0) is None:
            return context.bind(owner, {"executed": self.sources["executed"]})
        return super().bind(owner, context)

    def compute(self, path: Tensor, /, executed: Tensor, previous: Tensor | None = None) -> Tensor:
        if previous is None:
            return 0 * path.sum((-2, -1))
        _check_path(previous, path, "previous path")
        rows = torch.arange(path.shape[-2], device=path.device) + executed.long()
        waypoints = previous[rows.clamp(0, len(previous) - 1)]
        counts = (rows < len(previous)) & ~waypoints.isnan().any(-1)
        gaps: Tensor = (path - waypoints.nan_to_num()).norm(dim=-1) * counts
        return gaps.sum(-1) / counts.sum().clamp_min(1)


def _check_path(other: Tensor, path: Tensor, name: str) -> None:
    if other.ndim != 2 or other.shape[1] != path.shape[-1] or not len(other):
        raise InputError(
            f"The {name} must have shape (K, {path.shape[-1]}), but has {tuple(other.shape)}. "
            "For a batch, pass ls.per_robot(paths)."
        )
