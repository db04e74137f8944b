"""A region as one table of obstacles of any kind, and a probe's contact with each.

Numba leaves out a branch that tests an argument for None alone, so a region without a map or
without trees does not compile their code.
"""

from typing import Any, NamedTuple

from lexsteer.core.arrays import Floats, Record, Records
from lexsteer.core.kernels import inline, inner
from lexsteer.geometry.balls import Spheres, ball_contact, ball_distance
from lexsteer.geometry.boxes import Boxes, box_contact, box_distance
from lexsteer.geometry.clouds import Points
from lexsteer.geometry.grids import Cells, grid_contact, grid_distance
from lexsteer.geometry.half_spaces import HalfSpaces, half_space_contact, half_space_distance
from lexsteer.geometry.meshes import Meshes
from lexsteer.geometry.polygons import Polygons
from lexsteer.geometry.rods import Capsules, Cylinders, rod_contact, rod_distance
from lexsteer.geometry.shape import BALL, BOX, CLOUD, GRID, HALF_SPACE, Shape
from lexsteer.geometry.surfaces import surface_contact, surface_distance
from lexsteer.geometry.triples import between, dot, times, triple

SHAPES: tuple[type[Shape], ...] = (
    Spheres,
    Boxes,
    HalfSpaces,
    Cylinders,
    Capsules,
    Polygons,
    Meshes,
    Points,
)

FAR = 1e6
"""The distance to a region that is empty."""


class Obstacles(NamedTuple):
    """A region. Each array has a first axis for the robots, of length 1 if they share it."""

    table: Records  # (K,) of `obstacle_type`
    cells: Cells | None = None  # of the row whose code is `GRID`, like `frames`
    frames: Records | None = None
    cubes: Records | None = None  # of the `Forest` of the rows that are trees, like `corners`
    corners: Floats | None = None


@inline
def distance_to(
    obstacle: Record,
    cells: Cells | None,
    frame: Record,
    cubes: Records | None,
    corners: Any,
    probe: Record,
    is_rough: bool,
) -> float:
    """The signed distance from the probe's start to one obstacle; less will do if it `is_rough`."""
    if cells is not None:  # noqa: SIM102
        if obstacle["code"] == GRID:
            return grid_distance(cells, frame, probe)
    if cubes is not None:  # noqa: SIM102
        if obstacle["code"] >= CLOUD:
            return surface_distance(obstacle, cubes, corners, probe, is_rough)
    if obstacle["code"] == BOX:
        return box_distance(obstacle, probe)
    if obstacle["code"] == BALL:
        return ball_distance(obstacle, probe)
    if obstacle["code"] == HALF_SPACE:
        return half_space_distance(obstacle, probe)
    return rod_distance(obstacle, probe, 0.0)


@inner
def contact_with(
    obstacle: Record,
    cells: Cells | None,
    frame: Record,
    cubes: Records | None,
    corners: Any,
    probe: Record,
    enough: float,
    samples: int,
) -> tuple[float, float]:
    """The probe's contact with one obstacle. Distances above `enough` need not be the least."""
    if cells is not None:  # noqa: SIM102
        if obstacle["code"] == GRID:
            return grid_contact(cells, frame, probe, 1.0, enough, samples)
    if cubes is not None:  # noqa: SIM102
        if obstacle["code"] >= CLOUD:
            return surface_contact(obstacle, cubes, corners, probe, 1.0, enough)
    if obstacle["code"] == BOX:
        return box_contact(obstacle, probe)
    if obstacle["code"] == BALL:
        return ball_contact(obstacle, probe)
    if obstacle["code"] == HALF_SPACE:
        return half_space_contact(obstacle, probe)
    return rod_contact(obstacle, probe, enough)


@inline
def turn_to(obstacle: Record, vector: Floats) -> None:
    """Take `vector` from the workspace's axes to those of a turned obstacle."""
    given = triple(vector)
    vector[0], vector[1], vector[2] = (
        dot(triple(obstacle["own_x"]), given),
        dot(triple(obstacle["own_y"]), given),
        dot(triple(obstacle["own_z"]), given),
    )


@inline
def turn_back(obstacle: Record, vector: Floats) -> None:
    """Take `vector` from the obstacle's axes to the workspace's."""
    if obstacle["is_turned"]:
        total = between(
            times(triple(obstacle["own_x"]), vector[0]), triple(obstacle["own_y"]), vector[1]
        )
        vector[0], vector[1], vector[2] = between(total, triple(obstacle["own_z"]), vector[2])
