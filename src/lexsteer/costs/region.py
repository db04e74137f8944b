"""The base of costs on a region: a map, some shapes, or both."""

from collections.abc import Mapping
from operator import methodcaller

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lexsteer.core import checks
from lexsteer.core.arrays import to_numpy
from lexsteer.core.context import TIMES, Arguments, Context, FromContext
from lexsteer.core.cost import GuidedCost
from lexsteer.core.errors import InputError
from lexsteer.costs.contact import FAR, Contact, Stretches
from lexsteer.costs.maps import bind_map, check_map, grid_in, map_contact
from lexsteer.costs.segments import clock_of
from lexsteer.costs.shapes import ARGUMENT_NAMES, HALF_SPACES, KINDS, SPHERES, ShapeKind
from lexsteer.fields.occupancy import OccupancyMap
from lexsteer.fields.volume import Volume

_MAPS = (OccupancyMap, Volume)


class RegionCost(GuidedCost):
    """A cost on the union of a map and some shapes. Each kind of shape is a table of rows.

    Args:
        map: An `ls.fields.OccupancyMap`, a stack of them, or an `ls.FromContext`. It is looked up
            by the path's first two coordinates. An `ls.fields.Volume` serves too, by all three.
        samples: Into how many parts each stretch between two waypoints is cut to look the map
            up. Parts longer than a cell are judged on the safe side.
        spheres: Rows of centre and radius, or a list of `{"center", "radius"}`.
        boxes: Axis-aligned; rows of low and high corner, or a list of `{"low", "high"}`.
        half_spaces: Rows of a point on the plane and its normal, which points out of the region,
            or a list of `{"point", "normal"}`.
        points: A point cloud `(K, D)`.
        sphere_mask: `(K,)`, true for the rows that count; so too `box_mask`, `half_space_mask`
            and `point_mask`. With a mask, a list from the context can change its length and keep
            its shape, so that nothing is recompiled.
        capacity: Does that for you: each table is padded to this many rows, and more are refused.
        sphere_velocities: `(K, D)`, for each second; so too for the other kinds. Each waypoint
            then meets the shapes where they will be at its time, which the decoder gives.
    """

    takes_lead_in = True
    reads_obstacles = False
    """Whether unknown cells and places off the map are in the region, unless the map says."""

    def __init__(
        self,
        map: object,
        samples: int,
        capacity: int | None,
        shapes: Mapping[str, object],
        **arguments: object,
    ) -> None:
        name = type(self).__name__
        if unknown := sorted(shapes.keys() - set(ARGUMENT_NAMES)):
            raise InputError(
                f"{name} has no argument {unknown[0]!r}. Its shapes are {ARGUMENT_NAMES}."
            )
        tables = {kind.name: kind.as_rows(shapes.get(kind.name)) for kind in KINDS}
        for kind in KINDS:
            if shapes.get(kind.velocities_name) is not None:
                if tables[kind.name] is None:
                    raise InputError(f"{name} has {kind.velocities_name}, but no {kind.name}.")
                arguments[TIMES] = FromContext(TIMES)
        self.capacity = (
            capacity if capacity is None else checks.whole_number(capacity, "capacity", least=1)
        )
        super().__init__(**{**shapes, **tables, **arguments})
        self.map, self.samples = map, checks.whole_number(samples, "samples", least=1)
        if map is not None:
            check_map(map, _MAPS, name)
        elif not any(kind.name in self.sources for kind in KINDS):
            raise InputError(f"{name} has no region. Pass a map, or shapes such as spheres.")
        spheres, planes = (self.sources.get(kind.name) for kind in (SPHERES, HALF_SPACES))
        if isinstance(spheres, Tensor) and spheres.numel() and (spheres[..., -1] < 0).any():
            raise InputError("A sphere's radius is negative. Rows are the centre, then the radius.")
        if (
            isinstance(planes, Tensor)
            and planes.numel()
            and not planes.chunk(2, -1)[-1].any(-1).all()
        ):
            raise InputError("A half-space's normal is zero. Rows are a point, then the normal.")

    def bind(self, owner: str, context: Context) -> Arguments:
        arguments = super().bind(owner, context)
        for kind in KINDS if self.capacity else ():
            kind.fill_up(arguments, self.capacity or 0)
        if self.map is not None:
            recipe = methodcaller("region", as_obstacles=self.reads_obstacles)
            bind_map(arguments, self.map, _MAPS, recipe, context)
        return arguments

    def known_shapes(self, context: Context, robot: int) -> dict[str, NDArray[np.float64]]:
        """For drawing: one robot's rows that count, of each kind of shape that `context` gives."""
        arguments, shapes = self.known_arguments(context, robot), {}
        for kind in _kinds_in(arguments):
            rows = np.atleast_2d(to_numpy(arguments[kind.name]))
            mask = arguments.get(kind.mask_name)
            shapes[kind.name] = rows if mask is None else rows[to_numpy(mask) != 0]
        return shapes

    def contacts(
        self, stretches: Stretches, arguments: Mapping[str, Tensor], *, detours: bool = False
    ) -> list[Contact]:
        """The stretches' contacts with each kind of shape; with `detours`, the ways round them."""
        found = []
        if "cells" in arguments and not detours:
            grid = grid_in(arguments, len(stretches.starts))
            found.append(map_contact(grid, stretches, self.samples))
        for kind in _kinds_in(arguments):
            measure = kind.detour if detours else kind.surface
            if measure is not None:
                found.append(
                    measure.nearest(stretches, kind.table(arguments, len(stretches.starts)))
                )
        return found

    def clock(self, points: Tensor, arguments: Mapping[str, Tensor]) -> Tensor | None:
        """When `points` are reached `(..., P)`, if any shape moves."""
        return clock_of(points, arguments) if self.takes_times else None

    def distance_to(
        self, points: Tensor, arguments: Mapping[str, Tensor], clock: Tensor | None
    ) -> Tensor:
        """The signed distance `(..., P)` from `points` `(..., P, D)` to the region at `clock`."""
        columns = points.flatten(0, -2).T.contiguous()[:, None]
        least = FAR + 0 * columns[0, 0]
        if "cells" in arguments:
            least = grid_in(arguments, len(columns)).tracked(points).flatten()
        for kind in _kinds_in(arguments):
            rows, counts, velocities = kind.table(arguments, len(columns))
            relative = columns
            if velocities is not None and clock is not None:
                relative = (
                    columns - velocities.T[..., None] * clock.expand(points.shape[:-1]).flatten()
                )
            distances = kind.distance(relative, rows.T.contiguous()[..., None])
            if counts is not None:
                distances = torch.where(counts[:, None], distances, FAR)
            least = least.minimum(distances.amin(0))
        return least.view(points.shape[:-1])


def _kinds_in(arguments: Mapping[str, Tensor]) -> list[ShapeKind]:
    return [kind for kind in KINDS if kind.name in arguments and arguments[kind.name].numel()]
