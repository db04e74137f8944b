"""How costs read maps: binding one to a call, and its contact with a path."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from lexsteer.core.context import Arguments, Context, FromContext
from lexsteer.core.errors import InputError
from lexsteer.costs.contact import Contact, Stretches
from lexsteer.fields.grid import Stack
from lexsteer.fields.lookup import Grid, Voxels

# Between two samples the distance can dip no further than their gap allows. That bound counts once
# it is this many cells below them: less than half, so that a wall of one cell is never jumped.
_TRUSTED_DIP = 0.4

Kinds = type[Any] | tuple[type[Any], ...]


def check_map(source: object, kind: Kinds, owner: str) -> None:
    """Refuse anything but a map of `kind`, a stack of them, or a `FromContext`."""
    members = source.maps if isinstance(source, Stack) else [source]
    if not isinstance(source, FromContext) and not all(isinstance(item, kind) for item in members):
        names = " or ".join(each.__name__ for each in (kind if isinstance(kind, tuple) else [kind]))
        raise InputError(
            f"{owner}: the map must be an ls.fields.{names}, or ls.fields.stack of them for a "
            f"batch, but is a {type(members[0]).__name__}. Shapes go by keyword: spheres=."
        )


def resolve_map(source: object, context: Context) -> Any:
    """The map itself, from the context if that is where it is; None if it is not there."""
    if not isinstance(source, FromContext):
        return source
    return context.read(source.key) if source.key in context.entries else None


def bind_map(
    arguments: Arguments,
    source: object,
    kind: Kinds,
    recipe: Callable[[Any], Any],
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
    kind = Voxels if arguments["frame"].shape[0] == Voxels.FRAME_LENGTH else Grid
    if dimensions < kind.DIMENSIONS:
        raise InputError(
            f"This map needs a path in {kind.DIMENSIONS} dimensions, but got one in {dimensions}. "
            "Check the decoder."
        )
    return kind(arguments["cells"], arguments["frame"])


def map_contact(grid: Grid, stretches: Stretches, samples: int) -> Contact:
    """Each stretch's contact with a signed distance grid, from `samples` equal parts of it."""
    starts, travel = stretches.starts[: grid.DIMENSIONS], stretches.travel[: grid.DIMENSIONS]
    shares = torch.arange(samples + 1, dtype=starts.dtype, device=starts.device) / samples
    points = starts[:, None] + shares[:, None, None] * travel[:, None]
    (distances, *_), slopes = grid.look_up(points.unbind())
    least, index = distances.min(0)
    normals = [slope.gather(0, index[None]) for slope in slopes]
    along = index.to(starts.dtype) / samples

    part = (travel * travel).sum(0).sqrt() / samples
    dip = ((distances[1:] + distances[:-1]).amin(0) - part) / 2 + _TRUSTED_DIP * grid.resolution
    along = torch.where(dip < least, along.clamp_min(0.5 / samples), along)
    least = stretches.beyond_the_robot(torch.minimum(least, dip), along)
    return Contact(
        least, along, torch.cat([*normals, torch.zeros_like(stretches.travel[grid.DIMENSIONS :])])
    )
