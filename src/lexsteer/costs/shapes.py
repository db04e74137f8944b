"""The kinds of shape that make up a region, and how users may write them."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from lexsteer.core.arrays import to_tensor
from lexsteer.core.context import Arguments
from lexsteer.core.errors import InputError
from lexsteer.costs import geometry
from lexsteer.costs.contact import FAR, Contact, Stretches


class Measure(NamedTuple):
    """A pair of functions from `geometry`."""

    contact: Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]
    normal: Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]

    def nearest(self, stretches: Stretches, table: "Table") -> Contact:
        """Each stretch's contact with the nearest of the shapes that count."""
        shapes, starts, travel = table.rows.T.contiguous(), stretches.starts, stretches.travel
        if table.velocities is None:
            distances, along = self.contact(
                starts[:, None], travel[:, None], shapes[..., None, None]
            )
        else:
            relative = stretches.seen_from(table.velocities.T[..., None, None])
            distances, along = self.contact(*relative, shapes[..., None, None])
        distances = stretches.beyond_the_robot(distances, along)
        if table.counts is not None:
            distances = torch.where(table.counts[:, None, None], distances, FAR)
        least, index = distances.min(0)
        along = along.gather(0, index[None])[0]

        def of_nearest(columns: Tensor) -> Tensor:
            return columns.index_select(1, index.flatten()).view(-1, *index.shape)

        if table.velocities is not None:
            starts, travel = (
                v[:, 0] for v in stretches.seen_from(of_nearest(table.velocities.T)[:, None])
            )
        normals = self.normal(starts + along * travel, travel, along, of_nearest(shapes))
        return Contact(least, along, normals)


class Table(NamedTuple):
    """K shapes of one kind. Those that are masked out have harmless numbers."""

    rows: Tensor  # (K, W)
    counts: Tensor | None  # (K,)
    velocities: Tensor | None  # (K, D)


class ShapeKind(NamedTuple):
    """One kind of shape. A table of them has one row for each, with `width` numbers."""

    name: str
    singular: str
    keys: tuple[str, ...]  # of a shape written as a dict, in the order of the row
    vectors: int  # how many of those are vectors; the others are numbers
    distance: Callable[[Tensor, Tensor], Tensor]
    surface: Measure
    detour: Measure | None = None

    @property
    def mask_name(self) -> str:
        """The argument that says which rows count."""
        return f"{self.singular}_mask"

    @property
    def velocities_name(self) -> str:
        """The argument that says how they move."""
        return f"{self.singular}_velocities"

    def width(self, dimensions: int) -> int:
        """The length of one row, for a path in `dimensions`."""
        return self.vectors * dimensions + len(self.keys) - self.vectors

    def as_rows(self, shapes: object) -> object:
        """Shapes written as dicts, as rows of numbers. Other forms pass unchanged."""
        if isinstance(shapes, Mapping):
            shapes = [shapes]
        if not isinstance(shapes, Sequence) or not any(isinstance(s, Mapping) for s in shapes):
            return shapes
        rows = []
        for index, shape in enumerate(shapes):
            place = f"{self.name}[{index}]"
            if not isinstance(shape, Mapping) or set(shape) != set(self.keys):
                raise InputError(f"{place} must have just the keys {self.keys}, but is {shape!r}.")
            parts = [to_tensor(shape[key], f"{place}'s {key}").cpu().double() for key in self.keys]
            sizes = [parts[0].numel()] * self.vectors + [1] * (len(parts) - self.vectors)
            if [part.numel() for part in parts] != sizes:
                raise InputError(f"In {place}, {self.keys} must hold {sizes} numbers: {shape!r}.")
            rows.append(torch.cat([part.reshape(-1) for part in parts]))
        return rows

    def fill_up(self, arguments: Arguments, capacity: int) -> None:
        """Pad this kind's table, mask and velocities to `capacity` rows; the padding is masked."""
        shape = arguments.shape(self.name)
        if shape is None or shape == (0,):
            return
        if len(shape) != 2 or shape[0] > capacity:
            raise InputError(
                f"{arguments.owner} has a capacity of {capacity} {self.name}, but got a table of "
                f"shape {shape}. Give one row for each, and raise the capacity if there are more."
            )
        if arguments.shape(self.mask_name) is None:
            table = (arguments.shared | arguments.per_robot)[self.name]
            arguments.shared[self.mask_name] = table.new_ones(shape[0])
        for axis, group in enumerate((arguments.shared, arguments.per_robot)):
            for name in group.keys() & {self.name, self.mask_name, self.velocities_name}:
                # One of another length stays wrong by as much, and is refused in `table`.
                after = [0, 0] * (group[name].ndim - axis - 1)
                group[name] = pad(group[name], [*after, 0, capacity - shape[0]])

    def table(self, arguments: Mapping[str, Tensor], dimensions: int) -> Table:
        """This kind's shapes among a cost's arguments, checked."""
        rows, mask = arguments[self.name], arguments.get(self.mask_name)
        width = self.width(dimensions)
        if rows.ndim > 2 or rows.shape[-1:] != (width,):
            raise InputError(
                f"{self.name} must have shape (K, {width}) for a path in {dimensions} "
                f"dimensions, but have {tuple(rows.shape)}. Check the decoder's dims; for a "
                "batch, use ls.per_robot."
            )
        rows = rows.reshape(-1, width)
        velocities = arguments.get(self.velocities_name)
        if velocities is not None:
            if (
                velocities.shape[-1:] != (dimensions,)
                or velocities.numel() != len(rows) * dimensions
            ):
                raise InputError(
                    f"{self.velocities_name} must have shape ({len(rows)}, {dimensions}), one row "
                    f"for each of the {self.name}, but have {tuple(velocities.shape)}."
                )
            velocities = velocities.reshape(-1, dimensions)
        if mask is None:
            return Table(rows, None, velocities)
        if mask.shape != rows.shape[:1]:
            raise InputError(
                f"{self.mask_name} must have one flag for each of the {len(rows)} {self.name}, "
                f"but has shape {tuple(mask.shape)}."
            )
        counts = mask != 0
        if velocities is not None:
            velocities = torch.where(counts[:, None], velocities, 0.0)
        return Table(torch.where(counts[:, None], rows, 1.0), counts, velocities)


SPHERES = ShapeKind(
    "spheres",
    "sphere",
    ("center", "radius"),
    1,
    geometry.sphere_distance,
    Measure(geometry.sphere_contact, geometry.sphere_normal),
)
BOXES = ShapeKind(
    "boxes",
    "box",
    ("low", "high"),
    2,
    geometry.box_distance,
    Measure(geometry.box_contact, geometry.box_normal),
    Measure(geometry.box_detour_contact, geometry.box_detour_normal),
)
HALF_SPACES = ShapeKind(
    "half_spaces",
    "half_space",
    ("point", "normal"),
    2,
    geometry.half_space_distance,
    Measure(geometry.half_space_contact, geometry.half_space_normal),
)
POINTS = ShapeKind(
    "points",
    "point",
    ("point",),
    1,
    geometry.cloud_distance,
    Measure(geometry.cloud_contact, geometry.cloud_normal),
)
KINDS = (SPHERES, BOXES, HALF_SPACES, POINTS)
ARGUMENT_NAMES = [
    name for kind in KINDS for name in (kind.name, kind.mask_name, kind.velocities_name)
]
