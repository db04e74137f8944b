"""What is asked of the avoiding policy at deployment: obstacles > requested route > smoothness."""

import torch
from torch import Tensor

import lexsteer as ls
from lexsteer.benchmarks.avoiding import policy, world

MARGIN = 0.005  # kept from every cylinder, beyond the rod's radius
MAX_STEP = 0.01
SPEED_LIMIT = 0.022  # metres per step and axis: the fastest that the demonstrations moved
_FUNNEL_SLOPE = 1.5  # metres across for each metre ahead
_GATE_INSET = 0.02
_WIDE_OPEN = 1.0


def gate_intervals(route: world.Route) -> Tensor:
    """`(3, 2)`: the least and greatest x of the requested gate in each row."""
    edges = [(-_WIDE_OPEN, *xs, 1 + _WIDE_OPEN) for xs in world.ROW_X]
    return torch.tensor([row[gate : gate + 2] for row, gate in zip(edges, route, strict=True)])


def off_route(path: Tensor, gates: Tensor, origin: Tensor) -> Tensor:
    """How far, in metres, the path strays outside the funnels that lead into the requested gates.

    Each row's funnel is its gate, widening towards the start, so that it pulls before the gate is
    within the horizon. Rows that the rod has already passed no longer count.
    """
    gate_y = torch.tensor(world.GATE_Y, dtype=path.dtype, device=path.device)
    x, y = path[..., :1], path[..., 1:]
    beside = torch.maximum(gates[:, 0] - x, x - gates[:, 1]) + _GATE_INSET
    # Waypoints are at most a step apart, so the funnel is kept up for one step past its gate.
    outside = (beside - _FUNNEL_SLOPE * (gate_y - y).relu()).relu()
    counts = (origin[1] < gate_y) & (y < gate_y + SPEED_LIMIT)
    return (outside * counts).sum(-1).mean(-1)


OBSTACLES = ls.Objective(
    "obstacles",
    ls.costs.Clearance(spheres=ls.FromContext("cylinders"), radius=world.ROD_RADIUS + MARGIN),
    tolerance=0.001,
)
ROUTE = ls.Objective("route", off_route, target=0.0, tolerance=0.0002)
SMOOTHNESS = ls.Objective("smoothness", ls.costs.Smoothness())

_LIMITS = (torch.tensor([[-1.0], [1.0]]) * SPEED_LIMIT - torch.tensor(policy.ACTION_MEAN)) / policy.ACTION_SCALE
DECODER = ls.decoders.Deltas(policy.ACTION_SCALE, offset=policy.ACTION_MEAN, limits=(_LIMITS[0], _LIMITS[1]))
