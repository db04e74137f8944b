"""How costs read maps: binding one to a call, and its contact with a path."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from lexsteer.costs.contact import Contact, Stretches
from lexsteer.engine.context import Arguments, Context, FromContext
from lexsteer.engine.errors import InputError
from lexsteer.fields.grid import Recipe, Stack
from lexsteer.fields.lookup import Grid

# Between two samples the distance can dip no further than their gap allows. That bound counts once
# it is this many cells below them: less than half, so that a wall of one cell is never jumped.
_TRUSTED_DIP = 0.4


def check_map(source: object, kind: type[Any], owner: str) -> None:
    """Refuse anything but a map of `kind`, a stack of them, or a `FromContext`."""
    members = source.maps if isinstance(source, Stack) else [source]
    if not isinstance(source, FromContext) and not all(isinstance(item, kind) for item in members):
        raise InputError(
            f"{owner}: the map must be an ls.fields.{kind.__name__}, or ls.fields.stack of them "
            f"for a batch, but is a {type(members[0]).__name__}. Shapes go by keyword: spheres=."
        )


def resolve_map(source: object, context: Context) -> Any:
    """The map itself, from the context if that is where it is; None if it is not there."""
    if not isinstance(source, FromContext):
        return source
    return context.read(source.key) if source.key in context.entries else None


def bind_map(
    arguments: Arguments,
    source: object,
    kind: type[Any],
    recipe: Callable[[Any], Recipe],
    context: Context,
) -> None:
    """Add the map's grid to `arguments`, as "cells" and "frame"."""
    if isinstance(source, FromContext):
        context.bind(arguments.owner, {"map": FromContext(source.key)})  # Refuses a missing entry.
    field = resolve_map(source, context)
    check_map(field, kind, arguments.owner)
    device = context.like.device
    if isinstance(field, Stack):
        if len(field.maps) != context.robots:
            raise InputError(
                f"{arguments.owner} has a stack of {len(field.maps)} maps, but the candidates are "
                f"for {context.robots or 'one, without a batch axis'}. Give one for each robot."
            )
        recipes = tuple(map(recipe, field.maps))
        grids = [member.grid(own, device) for member, own in zip(field.maps, recipes, strict=True)]
        grid, group = field.grid((recipes, device), grids), arguments.per_robot
    else:
        grid, group = field.grid(recipe(field), device), arguments.shared
    group.update(cells=grid.cells, frame=grid.frame.to(context.like.dtype))


def grid_in(arguments: Mapping[str, Tensor], dimensions: int) -> Grid:
    """The grid that `bind_map` put in `arguments`."""
    if dimensions < 2:
        raise InputError("A map needs a path with x and y, but this one is 1-D. Check the decoder.")
    return Grid(arguments["cells"], arguments["frame"])


def map_contact(grid: Grid, stretches: Stretches, samples: int) -> Contact:
    """Each stretch's contact with a signed distance grid, from `samples` equal parts of it."""
    starts, travel = stretches.starts[:2], stretches.travel[:2]
    shares = torch.arange(samples + 1, dtype=starts.dtype, device=starts.device) / samples
    points = starts[:, None] + shares[:, None, None] * travel[:, None]
    layers, *slopes = grid.look_up(points[0], points[1])
    distances = layers[0]
    least, index = distances.min(0)
    normals = [slope.gather(0, index[None]) for slope in slopes]
    along = index.to(starts.dtype) / samples

    part = (travel * travel).sum(0).sqrt() / samples
    dip = ((distances[1:] + distances[:-1]).amin(0) - part) / 2 + _TRUSTED_DIP * grid.resolution
    along = torch.where(dip < least, along.clamp_min(0.5 / samples), along)
    least = stretches.beyond_the_robot(torch.minimum(least, dip), along)
    return Contact(least, along, torch.cat([*normals, torch.zeros_like(stretches.travel[2:])]))
