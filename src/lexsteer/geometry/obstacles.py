"""A region as one table of obstacles of any kind, and a probe's contact with each."""

from typing import NamedTuple

from lexsteer.core.arrays import Record, Records
from lexsteer.core.kernels import inline
from lexsteer.geometry.balls import Points, Spheres, ball_contact, ball_distance
from lexsteer.geometry.boxes import Boxes, box_contact, box_distance
from lexsteer.geometry.grids import Cells, grid_contact, grid_distance
from lexsteer.geometry.half_spaces import HalfSpaces, half_space_contact, half_space_distance
from lexsteer.geometry.shape import BALL, BOX, GRID

SHAPES = (Spheres(), Boxes(), HalfSpaces(), Points())

FAR = 1e6
"""The distance to a region that is empty."""


class Obstacles(NamedTuple):
    """A region. Each array has a first axis for the robots, of length 1 if they share it."""

    table: Records  # (K,) of `obstacle_type`
    cells: Cells | None  # of the row whose code is `GRID`, like `frames`
    frames: Records | None


@inline
def distance_to(obstacle: Record, cells: Cells | None, frame: Record, probe: Record) -> float:
    """The signed distance from the probe's start to one obstacle."""
    if cells is not None:  # noqa: SIM102 (Numba leaves out a branch that tests for None alone.)
        if obstacle["code"] == GRID:
            return grid_distance(cells, frame, probe)
    if obstacle["code"] == BALL:
        return ball_distance(obstacle, probe)
    if obstacle["code"] == BOX:
        return box_distance(obstacle, probe)
    return half_space_distance(obstacle, probe)


@inline
def contact_with(
    obstacle: Record, cells: Cells | None, frame: Record, probe: Record, enough: float, samples: int
) -> tuple[float, float]:
    """The probe's contact with one obstacle. Distances above `enough` need not be the least."""
    if cells is not None:  # noqa: SIM102
        if obstacle["code"] == GRID:
            return grid_contact(cells, frame, probe, 1.0, enough, samples)
    if obstacle["code"] == BALL:
        return ball_contact(obstacle, probe)
    if obstacle["code"] == BOX:
        return box_contact(obstacle, probe)
    return half_space_contact(obstacle, probe)
