"""Clearance from obstacles, along the whole path and not only at its waypoints."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from lexsteer.costs import geometry
from lexsteer.costs.segments import segment_starts
from lexsteer.engine import checks
from lexsteer.engine.arrays import to_tensor
from lexsteer.engine.context import FromContext
from lexsteer.engine.cost import WorstCase
from lexsteer.engine.errors import InputError

_FAR = 1e6  # the distance to an obstacle that is not there


class Clearance(WorstCase):
    """The worst intrusion of a round robot into any obstacle, in workspace units. Its target is 0.

    It is negative for a path that stays clear: minus the gap. It is exact between waypoints, and
    between the robot and the first one. The robot's present position is not held against a path
    that leads away from it.

    Args:
        spheres: Rows `(K, D + 1)` of centre and radius, or a list of `{"center", "radius"}`.
        boxes: Axis-aligned; rows `(K, 2 D)` of low and high corner, or a list of `{"low", "high"}`.
        radius: The robot's radius, plus any safety margin.
        sphere_mask: `(K,)`, true for the rows that count. With it, a list from the context can
            change its length and keep its shape, so that nothing is recompiled.
        box_mask: The same for `boxes`.
    """

    takes_lead_in = True

    def __init__(
        self,
        *,
        spheres: object = None,
        boxes: object = None,
        radius: object = 0.0,
        sphere_mask: object = None,
        box_mask: object = None,
    ) -> None:
        if spheres is None and boxes is None:
            raise InputError("Clearance has no obstacles. Pass spheres or boxes.")
        if not isinstance(radius, FromContext):
            radius = checks.non_negative(radius, "Clearance's radius")
        super().__init__(
            spheres=_as_rows(spheres, "spheres", ("center", "radius")),
            boxes=_as_rows(boxes, "boxes", ("low", "high")),
            radius=radius,
            sphere_mask=sphere_mask,
            box_mask=box_mask,
        )
        rows = self.sources.get("spheres")
        if isinstance(rows, Tensor) and rows.numel() and (rows[..., -1] < 0).any():
            raise InputError("A sphere's radius is negative. Rows are the centre, then the radius.")

    def shortfalls(
        self,
        path: Tensor,
        /,
        radius: Tensor,
        lead_in: Tensor | None = None,
        spheres: Tensor | None = None,
        boxes: Tensor | None = None,
        sphere_mask: Tensor | None = None,
        box_mask: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        starts, ends = segment_starts(path, lead_in), path
        if lead_in is not None:
            # Two more segments that are points: the robot's position, and the first waypoint.
            points = torch.cat([lead_in, path[..., :1, :]], dim=-2)
            starts, ends = torch.cat([points, starts], dim=-2), torch.cat([points, ends], dim=-2)
        starts, ends = starts[..., None, :], ends[..., None, :]

        def deepest(distances: Tensor, counts: Tensor | None) -> Tensor:
            if lead_in is not None:
                here, first, lead, rest = distances.split([1, 1, 1, path.shape[-2] - 1], dim=-2)
                distances = torch.cat([torch.where(lead >= here, first, lead), rest], dim=-2)
            if counts is not None:
                distances = torch.where(counts, distances, _FAR)
            return -distances.amin(-1)

        dimensions = path.shape[-1]
        depths, detours = [], []
        if spheres is not None and spheres.numel():
            rows, counts = _checked(spheres, sphere_mask, "spheres", dimensions + 1, path)
            depths.append(deepest(geometry.sphere_distances(starts, ends, rows), counts))
        if boxes is not None and boxes.numel():
            rows, counts = _checked(boxes, box_mask, "boxes", 2 * dimensions, path)
            depths.append(deepest(geometry.box_distances(starts, ends, rows), counts))
            detours.append(deepest(-geometry.box_detours(starts, ends, rows), counts))
        depth = depths[0] if depths else 0 * path[..., 0] - _FAR
        depth = depth.maximum(depths[1]) if len(depths) > 1 else depth
        return depth + radius, (depth.maximum(detours[0]) if detours else depth) + radius


def _as_rows(shapes: object, name: str, keys: tuple[str, str]) -> object:
    """Shapes given as dicts, as rows of numbers. Other forms pass unchanged."""
    if isinstance(shapes, Mapping):
        shapes = [shapes]
    if not isinstance(shapes, Sequence) or not any(isinstance(item, Mapping) for item in shapes):
        return shapes
    rows = []
    for index, shape in enumerate(shapes):
        if not isinstance(shape, Mapping) or set(shape) != set(keys):
            raise InputError(f"{name}[{index}] must have just the keys {keys}, but is {shape!r}.")
        parts = [to_tensor(shape[key], f"{name}[{index}]'s {key}").cpu().double() for key in keys]
        rows.append(torch.cat([part.reshape(-1) for part in parts]))
    return rows


def _checked(
    rows: Tensor, mask: Tensor | None, name: str, width: int, path: Tensor
) -> tuple[Tensor, Tensor | None]:
    """The rows `(K, width)`, with zeros for those masked out, and which of them count."""
    if rows.ndim > 2 or rows.shape[-1:] != (width,):
        raise InputError(
            f"{name} must have shape (K, {width}) for a path in {path.shape[-1]} dimensions, but "
            f"have {tuple(rows.shape)}. Check the decoder's dims; for a batch, use ls.per_robot."
        )
    rows = rows.reshape(-1, width).to(path.dtype)
    if mask is None:
        return rows, None
    if mask.shape != rows.shape[:1]:
        raise InputError(f"The mask of {len(rows)} {name} has shape {tuple(mask.shape)}.")
    counts = mask != 0
    return torch.where(counts[:, None], rows, 0.0), counts
