"""Small problems that many tests share."""

import subprocess
import sys

import numpy as np
import torch

import lexsteer as ls

RULES = {
    "scale-free": lambda levels: ls.rules.ScaleFree(),
    "barrier": lambda levels: ls.rules.DynamicBarrier(0.05, alpha=20.0, beta=20.0),
    "weighted": lambda levels: ls.rules.WeightedSum([10.0] + [1.0] * (levels - 1), 0.05),
}


def wavy_paths(count=8, waypoints=16, **options):
    """Smooth paths from near (0, 0) to near (4, 0)."""
    progress = torch.arange(1, waypoints + 1, dtype=torch.float64) / waypoints
    waves = torch.sin(torch.pi * torch.tensor([[1.0], [2.0]]) * progress)
    y = 0.25 * torch.randn(count, 2, dtype=torch.float64) @ waves
    return torch.stack([(4 * progress).expand_as(y), y], dim=-1).to(
        **{"dtype": torch.float32} | options
    )


def pillar(**options):
    """A round obstacle in the middle of `wavy_paths`."""
    return ls.Objective("pillar", ls.costs.Clearance(spheres=[[2.0, 0.0, 0.5]]), **options)


def smooth(**options):
    return ls.Objective("smooth", ls.costs.Smoothness(), **options)


def furthest(first, second):
    """The largest distance between matching waypoints, for each path."""
    return (first.double() - second.double()).norm(dim=-1).amax(-1)


def run_command(*arguments, cwd):
    command = [sys.executable, "-m", "lexsteer", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600)


def dense(path, parts=50):
    """`path` `(T, D)`, with points between its waypoints."""
    path = np.asarray(path, float)
    return np.linspace(path[:-1], path[1:], parts, axis=1).reshape(-1, path.shape[-1])
