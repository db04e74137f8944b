"""Spheres. An obstacle's `place` is the centre."""

import math
from itertools import combinations
from typing import ClassVar

import numpy as np

from lexsteer.core.arrays import Floats, Record, Records
from lexsteer.core.kernels import inline, inner
from lexsteer.geometry.shape import BALL, TURN, Shape, scale

_DEAD_CENTRE = 1e-4  # of the radius


class Spheres(Shape):
    """Rows are a centre, then a radius."""

    name, singular, code, vectors = "spheres", "sphere", BALL, 1
    keys: ClassVar[tuple[str, ...]] = ("center", "radius")

    def write(self, rows: Floats, dimensions: int, obstacles: Records) -> None:
        centres, radii = rows[..., :dimensions], rows[..., dimensions:].sum(axis=-1, keepdims=True)
        obstacles["place"][..., :dimensions] = centres
        obstacles["low"][..., :dimensions] = centres - radii
        obstacles["high"][..., :dimensions] = centres + radii
        obstacles["radius"] = obstacles["half_thickness"] = radii[..., 0]

    def fault(self, rows: Floats, dimensions: int | None) -> str | None:
        if (rows[:, -1] < 0).any():
            return "a sphere's radius is negative. Rows are the centre, then the radius"
        return None

    def outlines(self, row: Floats, dimensions: int) -> list[Floats]:
        axes = row[-1] * np.eye(len(row) - 1)
        return [
            row[:-1] + np.outer(np.cos(TURN), first) + np.outer(np.sin(TURN), second)
            for first, second in combinations(axes, 2)
        ]


@inline
def ball_distance(ball: Record, probe: Record) -> float:
    centre, start, squared = ball["place"], probe["start"], 0.0
    for axis in range(len(start)):
        squared += (start[axis] - centre[axis]) ** 2
    radius: float = ball["radius"]
    return math.sqrt(squared) - radius


@inner
def ball_contact(ball: Record, probe: Record) -> tuple[float, float]:
    centre, start, travel, normal = ball["place"], probe["start"], probe["travel"], probe["normal"]
    towards = travelled = squared = 0.0
    for axis in range(len(start)):
        towards += (centre[axis] - start[axis]) * travel[axis]
        travelled += travel[axis] ** 2
    along = min(max(towards / travelled, 0.0), 1.0) if travelled > 0 else 0.0
    for axis in range(len(start)):
        normal[axis] = (start[axis] - centre[axis]) + along * travel[axis]
        squared += normal[axis] ** 2
    distance = length = math.sqrt(squared)
    if distance <= _DEAD_CENTRE * ball["radius"] + 1e-15:
        # The very centre needs a way out too. One along no axis is unlikely to be along the path.
        length = math.sqrt(len(start) * (len(start) + 3) / 2)
        for axis in range(len(start)):
            normal[axis] = math.sqrt(2 + axis)
    scale(normal, 1 / length)
    return distance - ball["radius"], along
