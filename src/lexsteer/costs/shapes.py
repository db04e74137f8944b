"""The kinds of shape that make up a region, and how users may write them."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from lexsteer.costs import geometry
from lexsteer.costs.contact import FAR, Contact, Stretches
from lexsteer.engine.arrays import to_tensor
from lexsteer.engine.errors import InputError


class Measure(NamedTuple):
    """A pair of functions from `geometry`."""

    contact: Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]
    normal: Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]

    def nearest(self, stretches: Stretches, rows: Tensor, counts: Tensor | None) -> Contact:
        """Each stretch's contact with the nearest of the shapes `rows` `(K, W)` that count."""
        starts, travel, table = stretches.starts, stretches.travel, rows.T.contiguous()
        distances, along = self.contact(starts[:, None], travel[:, None], table[..., None, None])
        distances = stretches.beyond_the_robot(distances, along)
        if counts is not None:
            distances = torch.where(counts[:, None, None], distances, FAR)
        least, index = distances.min(0)
        along = along.gather(0, index[None])[0]
        return Contact(
            least,
            along,
            self.normal(
                starts + along * travel,
                travel,
                along,
                table.index_select(1, index.flatten()).view(-1, *index.shape),
            ),
        )


class ShapeKind(NamedTuple):
    """One kind of shape. A table of them has one row for each, with `width` numbers."""

    name: str
    mask_name: str
    keys: tuple[str, ...]  # of a shape written as a dict, in the order of the row
    vectors: int  # how many of those are vectors; the others are numbers
    distance: Callable[[Tensor, Tensor], Tensor]
    surface: Measure
    detour: Measure | None = None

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

    def table(
        self, arguments: Mapping[str, Tensor], dimensions: int
    ) -> tuple[Tensor, Tensor | None]:
        """The rows `(K, width)`, with harmless ones for those masked out, and which count."""
        rows, mask = arguments[self.name], arguments.get(self.mask_name)
        width = self.width(dimensions)
        if rows.ndim > 2 or rows.shape[-1:] != (width,):
            raise InputError(
                f"{self.name} must have shape (K, {width}) for a path in {dimensions} "
                f"dimensions, but have {tuple(rows.shape)}. Check the decoder's dims; for a "
                "batch, use ls.per_robot."
            )
        rows = rows.reshape(-1, width)
        if mask is None:
            return rows, None
        if mask.shape != rows.shape[:1]:
            raise InputError(
                f"{self.mask_name} must have one flag for each of the {len(rows)} {self.name}, "
                f"but has shape {tuple(mask.shape)}."
            )
        counts = mask != 0
        return torch.where(counts[:, None], rows, 1.0), counts


SPHERES = ShapeKind(
    "spheres",
    "sphere_mask",
    ("center", "radius"),
    1,
    geometry.sphere_distance,
    Measure(geometry.sphere_contact, geometry.sphere_normal),
)
BOXES = ShapeKind(
    "boxes",
    "box_mask",
    ("low", "high"),
    2,
    geometry.box_distance,
    Measure(geometry.box_contact, geometry.box_normal),
    Measure(geometry.box_detour_contact, geometry.box_detour_normal),
)
HALF_SPACES = ShapeKind(
    "half_spaces",
    "half_space_mask",
    ("point", "normal"),
    2,
    geometry.half_space_distance,
    Measure(geometry.half_space_contact, geometry.half_space_normal),
)
POINTS = ShapeKind(
    "points",
    "point_mask",
    ("point",),
    1,
    geometry.cloud_distance,
    Measure(geometry.cloud_contact, geometry.cloud_normal),
)
KINDS = (SPHERES, BOXES, HALF_SPACES, POINTS)
