"""Jobs that other libraries do too. The first of each group is ours; absent peers are left out."""

from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import torch
from scipy import ndimage

import lexsteer as ls
from lexsteer.benchmarks.speed.stopwatch import Job
from lexsteer.fields.lookup import Grid

_PARAMETERS = 14  # seven control points in the plane
_VOXELS = (100, 100, 60)
_VOXEL = 0.01


def groups() -> Iterator[tuple[str, dict[str, Job]]]:
    """Each group's name, and its jobs."""
    for count in (16, 1024):
        yield f"barrier_direction, {count} x 3 levels", _directions(count)
    yield from _volumes()


def _directions(count: int) -> dict[str, Job]:
    gradients = torch.randn(count, 3, _PARAMETERS, dtype=torch.float64)
    required = torch.rand(count, 2, dtype=torch.float64)
    jobs: dict[str, Job] = {"lexsteer": lambda: ls.barrier_direction(gradients, required)}
    if find_spec("qpth"):
        solve = import_module("qpth.qp").QPFunction(verbose=-1, check_Q_spd=False)
        identity, nothing = torch.eye(_PARAMETERS, dtype=torch.float64), gradients.new_empty(0)
        problem = (identity, -gradients[:, -1], -gradients[:, :-1], -required, nothing, nothing)
        jobs["qpth"] = lambda: solve(*problem)
    if find_spec("daqp"):
        daqp, eye, upper = import_module("daqp"), np.eye(_PARAMETERS), np.full(2, 1e30)
        pairs = list(zip(gradients.numpy(), required.numpy(), strict=True))
        jobs["DAQP in a loop"] = lambda: np.array(
            [daqp.solve(eye, -rows[-1], rows[:-1], upper, least)[0] for rows, least in pairs]
        )
    return jobs


def _volumes() -> Iterator[tuple[str, dict[str, Job]]]:
    """From 20,000 points on five balls to a distance grid, and 6,400 distances with slopes."""
    rng, size = np.random.default_rng(0), _VOXEL * np.array(_VOXELS)
    directions = rng.normal(size=(5, 4000, 3))
    directions /= np.linalg.norm(directions, axis=-1, keepdims=True)
    cloud = (rng.uniform(0.1, size - 0.1, (5, 1, 3)) + 0.09 * directions).reshape(-1, 3)
    volume = ls.fields.Volume((0, 0, 0), size, _VOXEL)

    def by_scipy() -> torch.Tensor:
        is_free = np.ones(_VOXELS, dtype=bool)
        is_free[tuple((cloud / _VOXEL).astype(int).T)] = False
        return torch.from_numpy(_VOXEL * ndimage.distance_transform_edt(is_free)).float()

    def build() -> Grid:
        volume.update_from_points(cloud)
        return volume.grid(volume.recipe, torch.device("cpu"))

    yield "Volume, building", {"lexsteer": build, "SciPy's transform": by_scipy}

    points = torch.from_numpy(rng.uniform(0, size, (6400, 3))).float()
    distances, extent = by_scipy()[None, None], torch.from_numpy(size).float()
    grid = build().to(points.device, points.dtype)

    def by_grid_sample() -> object:
        tracked = points.detach().requires_grad_()
        places = (2 * tracked / extent - 1).flip(-1)[None, None, None]
        values = torch.nn.functional.grid_sample(
            distances, places, padding_mode="border", align_corners=False
        )
        return values, torch.autograd.grad(values.sum(), tracked)

    coordinates = points.T.contiguous().unbind()  # As the costs hold their paths.
    yield (
        "Volume, querying",
        {"lexsteer": lambda: grid.look_up(coordinates), "grid_sample": by_grid_sample},
    )
