"""How costs get at their maps."""

from collections.abc import Callable
from typing import Any

from lexsteer.core.arrays import Records
from lexsteer.core.context import Context, FromContext
from lexsteer.core.cost import Level
from lexsteer.core.errors import InputError
from lexsteer.fields.grid import Field, Recipe, Stack
from lexsteer.geometry.grids import Cells

Kinds = tuple[type[Field], ...]


def check_map(source: object, kinds: Kinds, owner: str) -> None:
    """Refuse anything but a map of one of `kinds`, a stack of them, or a `FromContext`."""
    for member in source.maps if isinstance(source, Stack) else (source,):
        if not isinstance(member, (*kinds, FromContext)):
            names = " or ".join(kind.__name__ for kind in kinds)
            raise InputError(
                f"{owner}: the map must be an ls.fields.{names}, or ls.fields.stack of them for a "
                f"batch, but is a {type(member).__name__}. Shapes go by keyword: spheres=."
            )


def known_map(source: object, context: Context, robot: int) -> Field | None:
    """For drawing: one robot's map, from the context if that is where it is."""
    field = context.entries.get(source.key) if isinstance(source, FromContext) else source
    field = field.maps[robot] if isinstance(field, Stack) else field
    return field if isinstance(field, Field) else None


def grid_of(
    source: object, kinds: Kinds, recipe: Callable[[Any], Recipe], level: Level, dimensions: int
) -> tuple[Cells, Records]:
    """The cells and the frames of the map that this call uses, each with an axis for the robots."""
    context, field = level.context, level.context.steady(source)
    if isinstance(source, FromContext):
        context.has(FromContext(source.key), level.owner)
        check_map(field := context.entries[source.key], kinds, level.owner)
    if isinstance(field, Stack) and len(field.maps) != context.robots:
        raise InputError(
            f"{level.owner} has a stack of {len(field.maps)} maps, but the candidates are for "
            f"{context.robots or 'one, without a batch axis'}. Give one for each robot."
        )
    if dimensions < (needed := (field.maps[0] if isinstance(field, Stack) else field).DIMENSIONS):
        raise InputError(
            f"{level.owner}: this map needs a path in {needed} dimensions, but got one in "
            f"{dimensions}. Check the decoder."
        )
    if isinstance(field, Stack):
        cells, frames = field.grid(tuple(map(recipe, field.maps)))
        return cells[None], frames[context.own]
    cells, frames = field.grid(recipe(field))
    return cells[None], frames
