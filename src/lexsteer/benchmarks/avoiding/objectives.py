"""What is asked of the avoiding policy at deployment: obstacles > requested route > smoothness."""

from typing import Any

import torch
from torch import Tensor

import lexsteer as ls
from lexsteer.benchmarks.avoiding import policy, world

MARGIN = 0.005  # kept from every cylinder, beyond the rod's radius
MAX_STEP = 0.01
SPEED_LIMIT = 0.022  # metres per step and axis: the fastest that the demonstrations moved
_FUNNEL_SLOPE = 1.5  # metres across for each metre ahead
_GATE_INSET = 0.04
_LATER_GATE = 0.2
_WIDE_OPEN = 1.0
_FUNNELS_Y = torch.tensor([(-_WIDE_OPEN, *world.GATE_Y[:-1]), world.GATE_Y])


def gate_intervals(route: world.Route) -> Tensor:
    """`(3, 2)`: the least and greatest x of the requested gate in each row."""
    edges = [(-_WIDE_OPEN, *xs, 1 + _WIDE_OPEN) for xs in world.ROW_X]
    return torch.tensor([row[gate : gate + 2] for row, gate in zip(edges, route, strict=True)])


def off_route(path: Tensor, gates: Tensor, origin: Tensor) -> Tensor:
    """How far, in metres, the path strays outside the funnels that lead into the requested gates.

    Each gate's funnel widens back to the gate before it, so that it pulls before the gate is
    within the horizon. Gates that the rod has already passed no longer count. Later gates count
    less than the next one, or a wrong gate that leads straight to them would look best.
    """
    mouth_y, gate_y = _FUNNELS_Y.to(path)
    x, y = path[..., :1], path[..., 1:]
    low, high = gates[:, 0] + _GATE_INSET, gates[:, 1] - _GATE_INSET
    widening = _FUNNEL_SLOPE * (gate_y - y).relu()
    # It widens only towards where the rod is: swinging out on the far side is no way in.
    low = torch.maximum(low - widening, low.minimum(origin[0]))
    high = torch.minimum(high + widening, high.maximum(origin[0]))
    outside = torch.maximum(low - x, x - high).relu()
    # Waypoints are at most a step apart, so the funnel is kept up for one step past its gate.
    counts: Tensor = (origin[1] < gate_y) & (y > mouth_y) & (y < gate_y + SPEED_LIMIT)
    weights: Tensor = _LATER_GATE ** ((origin[1] < gate_y).cumsum(-1) - 1)
    return (outside * counts * weights).sum(-1).mean(-1)


OBSTACLES = ls.Objective(
    "obstacles",
    ls.costs.Clearance(spheres=ls.FromContext("cylinders"), radius=world.ROD_RADIUS + MARGIN),
    tolerance=0.001,
)
ROUTE = ls.Objective("route", off_route, target=0.0, tolerance=0.0002)
SMOOTHNESS = ls.Objective("smoothness", ls.costs.Smoothness(motion=ls.FromContext("motion")))

_UNITS: dict[str, Any] = {
    "scale": policy.ACTION_SCALE,
    "offset": policy.ACTION_MEAN,
    "limits": tuple(
        [(limit - mean) / policy.ACTION_SCALE for mean in policy.ACTION_MEAN]
        for limit in (-SPEED_LIMIT, SPEED_LIMIT)
    ),
}
DECODER = ls.decoders.Deltas(**_UNITS)
# The world's lag, rewritten as a recurrence on the rod's displacements.
LAG_DECODER = ls.decoders.Lagged(
    gain=world.LAG_STIFFNESS,
    lag=[[1 + world.LAG_DAMPING - world.LAG_STIFFNESS], [-world.LAG_DAMPING]],
    **_UNITS,
)
EDIT = ls.edits.Spline()
