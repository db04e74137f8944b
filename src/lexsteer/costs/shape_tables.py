"""Reading one keyword's shapes, as users write them: rows of numbers, or a dict for each."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from lexsteer.core.arrays import Flags, Floats
from lexsteer.core.context import Context, FromContext, Part, PerRobot, refuse_non_finite
from lexsteer.core.errors import InputError
from lexsteer.geometry.polygons import Polygons
from lexsteer.geometry.shape import Shape


class Rows(NamedTuple):
    """The shapes of one kind. Each array has a first axis for the robots."""

    rows: Floats  # (K, W); those that do not count may hold anything
    counts: Flags | None = None  # (K,)
    velocities: Floats | None = None  # (K, D), or (1, D) for a cloud that moves as one
    names: Sequence[object] = ()  # as far as they were given

    def counted(self, robot: int) -> Floats:
        """One robot's rows that count."""
        rows: Floats = self.rows[robot % len(self.rows)]
        return rows if self.counts is None else rows[self.counts[robot % len(self.counts)]]

    def equals(self, other: "Rows") -> bool:
        """Whether `other` holds the same numbers."""
        return all(map(np.array_equal, self[:3], other[:3]))  # type: ignore[arg-type]


def companions(kind: Shape | type[Shape]) -> tuple[str, str]:
    """The keywords for a kind's mask and its velocities."""
    return f"{kind.singular}_mask", f"{kind.singular}_velocities"


class ShapeTable:
    """One kind of shape, from the arguments of one cost.

    Attributes:
        entries: The context's entries that it reads.
    """

    def __init__(self, kind: Shape, arguments: Mapping[str, Any], capacity: int | None) -> None:
        self.kind, self._capacity = kind, capacity
        given = {name: arguments.get(name) for name in (kind.name, *companions(kind))}
        self._listed = deepcopy(self._as_list(given[kind.name]))
        if self._listed is not None:
            del given[kind.name]
        self._numbers = _Numbers(**given)
        self._constant: Floats = np.zeros(0)
        values = [*given.values(), *(v for shape in self._listed or () for v in shape.values())]
        self.entries = [value.key for value in values if isinstance(value, FromContext)]

    def read(self, context: Context, owner: str, dimensions: int | None) -> Rows:
        """The table in this call, checked; also against the path's `dimensions`, if known."""
        kind, source, listed = self.kind, self._numbers.sources.get(self.kind.name), self._listed
        label, names = f"{owner}: {kind.name}", []
        if isinstance(source, FromContext) and context.has(source, owner):
            label += f", from the context entry {source.key!r},"
            listed = self._as_list(context.entries[source.key])
        if listed is not None:
            rows = self._rows_of(listed, context, owner, dimensions)
            names = [shape.get("name") for shape in listed]
        else:
            rows = self._numbers.need(kind.name, context, owner)
            rows = kind.flattened(rows) if rows.size else rows
        if not rows.size:
            return Rows(rows.reshape(len(rows), 0, 0))
        _check_shape(kind, rows.shape[1:], dimensions, label)
        rows = rows.reshape(len(rows), -1, rows.shape[-1])
        if self._capacity is not None and rows.shape[1] > self._capacity:
            raise InputError(
                f"{owner} has a capacity of {self._capacity} {kind.name}, but got a table of "
                f"shape {rows.shape[1:]}. Raise the capacity, or leave it out."
            )
        counts = self._mask(rows.shape[1], context, owner)
        counted = rows.reshape(-1, rows.shape[2]) if counts is None else _where(counts, rows)
        refuse_non_finite(counted, label)
        if fault := kind.fault(counted, dimensions):
            raise InputError(f"{label} cannot be used: {fault}.")
        velocities = self._velocities(rows.shape[1], counts, context, owner, dimensions)
        return Rows(rows, counts, velocities, names)

    def _as_list(self, shapes: object) -> list[Mapping[str, Any]] | None:
        """`shapes` as one dict for each; None if they are written as numbers."""
        shapes = [shapes] if isinstance(shapes, Mapping) else shapes
        if not isinstance(shapes, list | tuple):
            return None
        if isinstance(self.kind, Polygons) and len({_length_of(each) for each in shapes}) > 1:
            return [each if isinstance(each, Mapping) else {"corners": each} for each in shapes]
        if not any(isinstance(shape, Mapping) for shape in shapes):
            return None
        for index, shape in enumerate(shapes):
            if not isinstance(shape, Mapping):
                raise InputError(
                    f"{self.kind.name}[{index}] must have just the keys {self.kind.keys}, like "
                    f"the others, but is {shape!r}."
                )
        return list(shapes)

    def _rows_of(
        self, listed: list[Mapping[str, Any]], context: Context, owner: str, dimensions: int | None
    ) -> Floats:
        """`(robots or 1, K, W)`. A value in a dict may come from the context too."""
        sources = [v for shape in listed for v in shape.values() if isinstance(v, FromContext)]
        if listed is self._listed and not sources and self._constant.size:
            self._row_of(listed[0], 0, dimensions)  # All have as many axes as the first.
            return self._constant
        entries = {s.key: context.entries[s.key] for s in sources if context.has(s, owner)}
        own = {key: context.rows(key) for key, v in entries.items() if isinstance(v, PerRobot)}
        rows = []
        for robot in range(max(map(len, own.values()), default=1)):
            known = entries | {key: values[robot] for key, values in own.items()}
            for index, shape in enumerate(listed):
                filled = {
                    key: known.get(value.key) if isinstance(value, FromContext) else value
                    for key, value in shape.items()
                }
                rows.append(self._row_of(filled, index, dimensions))
        table = self.kind.table_of(rows).reshape(len(rows) // len(listed), len(listed), -1)
        if listed is self._listed and not sources:
            self._constant = table
        return table

    def _row_of(self, shape: Mapping[str, Any], index: int, dimensions: int | None) -> Floats:
        numbers = {key: value for key, value in shape.items() if key != "name"}
        return self.kind.row_of(numbers, f"{self.kind.name}[{index}]", dimensions)

    def _mask(self, count: int, context: Context, owner: str) -> Flags | None:
        name = companions(self.kind)[0]
        if (mask := self._numbers.read(name, context, owner)) is None:
            return None
        if mask.shape[1:] != (count,):
            raise InputError(
                f"{owner}: {name} must have one flag for each of the {count} {self.kind.name}, "
                f"but has shape {mask.shape[1:]}."
            )
        return np.not_equal(mask, 0)

    def _velocities(
        self, count: int, counts: Flags | None, context: Context, owner: str, dimensions: int | None
    ) -> Floats | None:
        name = companions(self.kind)[1]
        if (velocities := self._numbers.read(name, context, owner)) is None:
            return None
        width = dimensions or velocities.shape[-1]
        sizes = (count * width, width) if self.kind.is_one_body else (count * width,)
        if velocities.shape[-1] != width or velocities[0].size not in sizes:
            raise InputError(
                f"{owner}: {name} must have shape ({count}, {dimensions or 'D'}), one row for "
                f"each of the {self.kind.name}, but have {velocities.shape[1:]}."
            )
        velocities = velocities.reshape(len(velocities), -1, width)
        if counts is not None and velocities.shape[1] == count:
            velocities = np.where(counts[..., None], velocities, 0.0)
        refuse_non_finite(velocities, f"{owner}: {name}")
        return velocities


class _Numbers(Part):
    def check(self, name: str, values: Floats, label: str) -> None:
        """Rows that are masked out may hold anything, so tables are checked with their masks."""
        if name.endswith("_mask"):
            super().check(name, values, label)


def _length_of(polygon: Any) -> int | None:
    return (
        len(polygon) if hasattr(polygon, "__len__") and not isinstance(polygon, Mapping) else None
    )


def _where(counts: Flags, rows: Floats) -> Floats:
    """The `rows` `(robots or 1, K, W)` that count for some robot."""
    counted: Floats = rows[
        counts.any(axis=0, keepdims=True)
        if len(rows) == 1
        else counts.repeat(len(rows) // len(counts), axis=0)
    ]
    return counted


def _check_shape(kind: Shape, shape: tuple[int, ...], dimensions: int | None, label: str) -> None:
    if len(shape) in (1, 2) and (not dimensions or kind.fits(shape[-1], dimensions)):
        return
    if dimensions and not kind.widths(dimensions):
        raise InputError(f"{label} cannot be used with a path in {dimensions} dimensions.")
    wanted = "(K, W)"
    if dimensions:
        wanted = " or ".join(f"(K, {width})" for width in kind.widths(dimensions))
        wanted += f" for a path in {dimensions} dimensions"
    raise InputError(
        f"{label} must have shape {wanted}, but have {shape}. Check the decoder's dims; for a "
        "batch, use ls.per_robot."
    )
