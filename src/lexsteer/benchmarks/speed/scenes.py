"""One arm among the same boxes, which are given as boxes, as meshes and as point clouds."""

from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
import trimesh
from torch import Tensor

import lexsteer as ls
from lexsteer.benchmarks.speed.robots import BOXES, seven_joints, swings
from lexsteer.benchmarks.speed.stopwatch import Figures, Job, milliseconds, summary
from lexsteer.benchmarks.speed.workloads import CANDIDATES

POINTS = (1000, 10_000, 100_000)
_SIDES = (2.0, 0.1)  # the most that a face of the unit cube may measure
SCENES = 40


def figures() -> dict[str, dict[str, Figures]]:
    """The forms take turns over the same scenes, so a cloud's tree is grown within each call."""
    jobs = _jobs()
    times = [[milliseconds(job) for job in jobs.values()] for _ in range(SCENES)]
    forms = zip(jobs, np.transpose(times).tolist(), strict=True)
    return {f"an arm of 56 spheres among {BOXES} boxes": {name: summary(t) for name, t in forms}}


def _jobs() -> dict[str, Job]:
    start, chunks, boxes = swings(SCENES, CANDIDATES, torch.default_generator)
    lows, sizes = boxes[..., :3].numpy(), (boxes[..., 3:] - boxes[..., :3]).numpy()
    centres, cube = lows + sizes / 2, trimesh.creation.box()
    jobs = {"as boxes": _job("boxes", list(boxes), start, chunks)}
    with TemporaryDirectory() as folder:
        for side in _SIDES:
            mesh, path = cube.subdivide_to_size(side), Path(folder, f"{side}.stl")
            mesh.export(path)
            tables = [
                [{"path": path, "center": c, "scale": s} for c, s in zip(*scene, strict=True)]
                for scene in zip(centres, sizes, strict=True)
            ]
            name = f"as meshes of {BOXES * len(mesh.faces)} faces in all"
            jobs[name] = _job("meshes", tables, start, chunks)
    for count in POINTS:
        on_cube = trimesh.sample.sample_surface(cube, count // BOXES, seed=0)[0]
        clouds = centres[:, :, None] + sizes[:, :, None] * np.asarray(on_cube)
        tables = list(clouds.reshape(SCENES, -1, 3))
        jobs[f"as a new cloud of {count} points"] = _job("points", tables, start, chunks)
    return jobs


def _job(kind: str, tables: list[Any], start: Tensor, chunks: Tensor) -> Job:
    """A decision with default settings, in the next scene. It is warmed up in the last."""
    shapes: dict[str, Any] = {kind: ls.FromContext("scene")}
    clear = ls.Objective("clear", ls.costs.Clearance(radius=0.01, **shapes), hard=True)
    steerer = ls.Steerer([clear], decoder=seven_joints(), on_violation="best")
    turns = cycle(zip(chunks, tables, strict=True))

    def decide() -> object:
        candidates, scene = next(turns)
        return steerer.steer(candidates, context={"state": start, "scene": scene})

    steerer.warmup(chunks[-1], context={"state": start, "scene": tables[-1]})
    return decide
