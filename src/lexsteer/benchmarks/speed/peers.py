"""Jobs that other libraries do too. The first of each group is ours."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from scipy import ndimage

import lexsteer as ls
from lexsteer.benchmarks.speed.stopwatch import Job

_VOXELS = (100, 100, 60)
_VOXEL = 0.01


def groups() -> Iterator[tuple[str, dict[str, Job]]]:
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

    def build() -> object:
        volume.update_from_points(cloud)
        return volume.grid(volume.recipe)

    yield "Volume, building", {"lexsteer": build, "SciPy's transform": by_scipy}

    points = torch.from_numpy(rng.uniform(0, size, (6400, 3))).float()
    distances, extent = by_scipy()[None, None], torch.from_numpy(size).float()
    build()

    def by_grid_sample(tracked: torch.Tensor) -> torch.Tensor:
        places = (2 * tracked / extent - 1).flip(-1)[None, None, None]
        return torch.nn.functional.grid_sample(
            distances, places, padding_mode="border", align_corners=False
        )

    def with_slopes(look_up: Callable[[torch.Tensor], torch.Tensor]) -> Job:
        def job() -> object:
            values = look_up(tracked := points.detach().requires_grad_())
            return values, torch.autograd.grad(values.sum(), tracked)

        return job

    yield (
        "Volume, querying through autograd",
        {"lexsteer": with_slopes(volume), "grid_sample": with_slopes(by_grid_sample)},
    )
