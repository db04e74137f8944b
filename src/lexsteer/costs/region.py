"""The base of costs on a region: a map, some shapes, or both."""

from collections.abc import Iterator, Mapping, Sequence
from operator import methodcaller
from typing import Any, NamedTuple, TypeAlias, TypedDict

import numpy as np

from lexsteer.core import checks
from lexsteer.core.arrays import Flags, Floats, Records
from lexsteer.core.context import Argument, Context, FromContext, refuse_non_finite
from lexsteer.core.cost import Blame, KernelCost, Level
from lexsteer.core.errors import InputError
from lexsteer.costs.maps import check_map, grid_of
from lexsteer.fields.grid import Stack
from lexsteer.fields.occupancy import OccupancyMap
from lexsteer.fields.volume import Volume
from lexsteer.geometry.obstacles import SHAPES, Obstacles
from lexsteer.geometry.shape import GRID, Shape, obstacle_type

MAX_CAPACITY = 10_000_000
_MOST_SAMPLES = 10_000
_MAPS = (OccupancyMap, Volume)

RegionMap: TypeAlias = OccupancyMap | Volume | Stack | FromContext
Table: TypeAlias = Argument | Sequence[Mapping[str, Any]] | None


class Shapes(TypedDict, total=False):
    """The keywords for shapes. Each kind is a table with one row for each shape.

    Attributes:
        spheres: Rows of centre and radius, or a list of `{"center", "radius"}`.
        boxes: Axis-aligned; rows of low and high corner, or a list of `{"low", "high"}`.
        half_spaces: Rows of a point on the plane and its normal, which points out of the region,
            or a list of `{"point", "normal"}`.
        points: A point cloud `(K, D)`.
        sphere_mask: `(K,)`, true for the rows that count; so too for the other kinds.
        sphere_velocities: `(K, D)`, for each second; so too for the other kinds. The path then
            meets the shapes where they will be at its times, which the decoder gives.
    """

    spheres: Table
    sphere_mask: Argument | None
    sphere_velocities: Argument | None
    boxes: Table
    box_mask: Argument | None
    box_velocities: Argument | None
    half_spaces: Table
    half_space_mask: Argument | None
    half_space_velocities: Argument | None
    points: Table
    point_mask: Argument | None
    point_velocities: Argument | None


ARGUMENT_NAMES = list(Shapes.__annotations__)


class _Rows(NamedTuple):
    """The shapes of one kind. Each array has a first axis for the robots."""

    rows: Floats  # (K, W); those that do not count hold ones
    counts: Flags | None  # (K,)
    velocities: Floats | None  # (K, D)


class RegionCost(KernelCost):
    """A cost on the union of a map and some shapes.

    Args:
        map: An `ls.fields.OccupancyMap`, a stack of them, or an `ls.FromContext`. It is looked up
            by the path's first two coordinates. An `ls.fields.Volume` serves too, by all three.
        samples: A map is looked up in every cell that matters, and in at least this many places
            between two waypoints.
        capacity: The most rows that a table may have. A longer one is refused.
        shapes: See `Shapes`.
    """

    target: float | None = 0.0
    takes_lead_in = has_guide = True
    reads_obstacles = False
    """Whether unknown cells and places off the map are in the region, unless the map says."""

    def __init__(
        self,
        map: RegionMap | None,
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
        tables = {kind.name: kind.as_rows(shapes.get(kind.name)) for kind in SHAPES}
        self._kinds = [kind for kind in SHAPES if tables[kind.name] is not None]
        for kind in SHAPES:
            for other in _companions(kind):
                if shapes.get(other) is not None and kind not in self._kinds:
                    raise InputError(f"{name} has {other}, but no {kind.name}.")
        if map is not None:
            check_map(map, _MAPS, name)
        elif not self._kinds:
            raise InputError(f"{name} has no region. Pass a map, or shapes such as spheres.")
        self.map = map
        self.samples = checks.whole_number(samples, "samples", least=1, most=_MOST_SAMPLES)
        if capacity is not None:
            checks.whole_number(capacity, "capacity", least=1, most=MAX_CAPACITY)
        self.capacity = capacity
        self._moves = any(shapes.get(_companions(kind)[1]) is not None for kind in SHAPES)
        # Tables that never change are laid out once for each number of dimensions.
        is_fixed = not any(isinstance(value, FromContext) for value in shapes.values())
        self._laid_out: dict[int, Records] | None = {} if is_fixed else None
        super().__init__(**{**shapes, **tables, **arguments})
        list(self.known_shapes(Context(None, None), 0))  # This refuses faulty constants now.

    def check(self, name: str, values: Floats, label: str) -> None:
        # Rows that are masked out may hold anything, so tables are checked with their masks.
        if name not in ARGUMENT_NAMES or name.endswith("_mask"):
            super().check(name, values, label)

    def stands_until(self, level: Level) -> Floats:
        """Until when the robot stays at the path's end, which matters only if shapes move."""
        if self._moves:
            level.need_times()
        return level.stands_until if self._moves and level.stands_until is not None else np.zeros(1)

    def obstacles(self, level: Level, dimensions: int) -> Obstacles:
        """The region in this call."""
        table = (self._laid_out or {}).get(dimensions)
        if table is None:
            table = self._lay_out(level.context, level.owner, dimensions)
            if self._laid_out is not None:
                self._laid_out[dimensions] = table
        if self.map is None:
            return Obstacles(table, None, None)
        recipe = methodcaller("region", as_obstacles=self.reads_obstacles)
        return Obstacles(table, *grid_of(self.map, _MAPS, recipe, level, dimensions))

    def blame(self, level: Level, m: int) -> Blame:
        assert level.worst is not None
        if level.costs[m, level.number] <= 0:  # Nothing is touched, so nothing was noted.
            return super().blame(level, m)
        sphere, stretch, number = level.worst[m].tolist()
        row = min(level.first + stretch, level.last - 1) - 1
        return Blame(row, level.name_point(sphere), self._name_obstacle(level, number))

    def _name_obstacle(self, level: Level, number: int) -> str:
        if number < (first := int(self.map is not None)):
            return "the map" if number == 0 else ""
        for kind in self._kinds:
            count = self._rows_of(kind, level.context, level.owner, None).rows.shape[1]
            if number < first + count:
                return f"{kind.name}[{number - first}]"
            first += count
        return ""

    def known_shapes(self, context: Context, robot: int) -> Iterator[tuple[Shape, Floats]]:
        """Each kind of shape that `context` gives, with one robot's rows that count."""
        for kind in self._kinds:
            sources = [self.sources.get(name) for name in (kind.name, *_companions(kind))]
            if all(s.key in context.entries for s in sources if isinstance(s, FromContext)):
                table = self._rows_of(kind, context, type(self).__name__, None)
                rows = table.rows[robot % len(table.rows)]
                yield (
                    kind,
                    rows if table.counts is None else rows[table.counts[robot % len(table.counts)]],
                )

    def _lay_out(self, context: Context, owner: str, dimensions: int) -> Records:
        tables = [self._rows_of(kind, context, owner, dimensions) for kind in self._kinds]
        robots = max(
            (len(array) for table in tables for array in table if array is not None), default=1
        )
        first = int(self.map is not None)
        count = first + sum(table.rows.shape[1] for table in tables)
        obstacles = np.zeros((robots, count), obstacle_type(dimensions))
        obstacles["low"], obstacles["high"], obstacles["code"] = -np.inf, np.inf, GRID
        for kind, (rows, counts, velocities) in zip(self._kinds, tables, strict=True):
            if not rows.size:
                continue
            own, first = obstacles[:, first : first + rows.shape[1]], first + rows.shape[1]
            kind.write(rows, dimensions, own)
            own["code"] = kind.code if counts is None else kind.code * counts
            own["others"][:, 0] = kind.is_one_body * (rows.shape[1] - 1)
            if velocities is not None:
                own["velocity"][..., :dimensions] = velocities
                own["speed"] = np.linalg.norm(velocities, axis=-1)
        return obstacles

    def _rows_of(self, kind: Shape, context: Context, owner: str, dimensions: int | None) -> _Rows:
        """One kind's arguments, checked; also against the path's `dimensions`, if known."""
        mask_name, velocities_name = _companions(kind)
        rows = self.need(kind.name, context, owner)
        mask, velocities = (self.read(name, context, owner) for name in _companions(kind))
        source = self.sources[kind.name]
        origin = (
            f", from the context entry {source.key!r}," if isinstance(source, FromContext) else ""
        )
        label, shape = f"{owner}: {kind.name}{origin}", rows.shape[1:]
        if not rows.size:
            return _Rows(rows.reshape(len(rows), 0, 0), None, None)
        if len(shape) not in (1, 2) or (dimensions and shape[-1] != kind.width(dimensions)):
            wanted = (
                f"(K, {kind.width(dimensions)}) for a path in {dimensions} dimensions"
                if dimensions
                else "(K, W)"
            )
            raise InputError(
                f"{label} must have shape {wanted}, but have {shape}. Check the decoder's dims; "
                "for a batch, use ls.per_robot."
            )
        rows = rows.reshape(len(rows), -1, shape[-1])
        count, counts = rows.shape[1], None
        if self.capacity is not None and count > self.capacity:
            raise InputError(
                f"{owner} has a capacity of {self.capacity} {kind.name}, but got a table of "
                f"shape {shape}. Raise the capacity, or leave it out."
            )
        if velocities is not None:
            width = dimensions or velocities.shape[-1]
            if velocities.shape[-1] != width or velocities[0].size != count * width:
                raise InputError(
                    f"{owner}: {velocities_name} must have shape ({count}, {dimensions or 'D'}), "
                    f"one row for each of the {kind.name}, but have {velocities.shape[1:]}."
                )
            velocities = velocities.reshape(len(velocities), count, width)
        if mask is not None:
            if mask.shape[1:] != (count,):
                raise InputError(
                    f"{owner}: {mask_name} must have one flag for each of the {count} "
                    f"{kind.name}, but has shape {mask.shape[1:]}."
                )
            counts = mask != 0
            rows = np.where(counts[..., None], rows, 1.0)
            velocities = (
                None if velocities is None else np.where(counts[..., None], velocities, 0.0)
            )
        refuse_non_finite(rows, label)
        if velocities is not None:
            refuse_non_finite(velocities, f"{owner}: {velocities_name}")
        if fault := kind.fault(rows.reshape(-1, shape[-1])):
            raise InputError(f"{label} cannot be used: {fault}.")
        return _Rows(rows, counts, velocities)


def _companions(kind: Shape) -> tuple[str, str]:
    """The keywords for a kind's mask and its velocities."""
    return f"{kind.singular}_mask", f"{kind.singular}_velocities"
