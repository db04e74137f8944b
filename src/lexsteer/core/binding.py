"""From what a user passes to the flat, checked problem that the engine works on, and back."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from lexsteer.core.arrays import constant, match, to_kind, to_tensor, working_dtype
from lexsteer.core.context import Context
from lexsteer.core.cost import Cost
from lexsteer.core.decoder import Decoder, LinearDecoder
from lexsteer.core.edits import Edit, Layout
from lexsteer.core.errors import InputError
from lexsteer.core.level import Level
from lexsteer.core.objective import Objective
from lexsteer.core.ops import finite_or_zero
from lexsteer.core.order import Order
from lexsteer.core.problem import Problem
from lexsteer.core.refinement import Refined


class Candidates(NamedTuple):
    """The user's candidates as one flat batch, and the way back to their form."""

    flat: Tensor  # (M, T, A), each robot's candidates in turn
    leading: tuple[int, ...]  # (N,) or (B, N)
    original: object

    @classmethod
    def of(cls, candidates: object) -> "Candidates":
        """Check and flatten `(N, T, A)` or `(B, N, T, A)`."""
        tensor = to_tensor(candidates, "candidates")
        shape = tuple(tensor.shape)
        if len(shape) not in (3, 4):
            raise InputError(
                f"candidates must have shape (N, T, A), or (B, N, T, A) for B robots, but have "
                f"{shape}. For a single chunk (T, A), pass chunk[None]."
            )
        if 0 in shape:
            raise InputError(f"candidates are empty, with shape {shape}. Pass at least one chunk.")
        if not tensor.is_floating_point():
            raise InputError(f"candidates are {tensor.dtype}. Convert them to floating point.")
        return cls(match(tensor.flatten(0, -3), tensor), shape[:-2], candidates)

    @property
    def robots(self) -> int | None:
        """B, or None without a robot axis."""
        return self.leading[0] if len(self.leading) == 2 else None

    def restore(self, rows: Tensor) -> Any:
        """A result `(M, ...)` in the input's kind and leading shape."""
        return to_kind(rows.unflatten(0, self.leading) if self.robots else rows, self.original)

    def restore_all(self, refined: Refined) -> dict[str, Any]:
        """Every field of `refined`, restored."""
        return dict(zip(refined._fields, map(self.restore, refined), strict=True))

    def restore_choice(self, rows: Tensor) -> Any:
        """A result `(B, ...)` in the input's kind. A lone robot's has no B, and may be a scalar."""
        if self.robots:
            return to_kind(rows, self.original)
        return rows.item() if rows.ndim == 1 else to_kind(rows[0], self.original)


def bind_problem(
    batch: Candidates,
    entries: Mapping[str, Any] | None,
    *,
    objectives: Sequence[Objective],
    costs: Sequence[Cost],
    decoder: Decoder,
    edit: Edit,
    settings: tuple[float, ...],
    max_step: float,
    max_deviation: float | None,
    frozen_rows: int,
    must_hold: bool,
) -> Problem:
    """Read the context, and lay out a steerer's parts for the candidates' shape and device."""
    like = batch.flat.to(working_dtype(batch.flat.dtype))
    _, rows, channels = like.shape
    context = Context(entries, like, batch.robots)
    arguments = decoder.bind("The decoder", context)
    context.is_timed = decoder.clock is not None
    bound = [cost.bind(item.label, context) for item, cost in zip(objectives, costs, strict=True)]
    context.refuse_misspellings()
    decoder.check(like.shape[1:], arguments, must_hold=must_hold)
    decoder.check_actions(like, arguments)

    present, levels = decoder.present(like, arguments), []
    for objective, cost, own in zip(objectives, costs, bound, strict=True):
        on, steps = objective.on, objective.steps or slice(None)
        radii = decoder.body_radii(on, arguments)
        levels.append(Level(cost, own, on, (steps.start, steps.stop), present.get(on), radii))
    knows_position = "path" in present
    path_shape = decoder.path_shape(rows, channels) if isinstance(decoder, LinearDecoder) else None
    bounds = _bounds(decoder, rows, channels, batch.flat.dtype, like.device)
    return Problem(
        levels=tuple(levels),
        order=Order.of(objectives, like),
        decoder=decoder,
        decoder_arguments=arguments,
        position=present.get("path"),
        bounds=_freeze(bounds, like, frozen_rows) if frozen_rows else bounds,
        subspace=edit.subspace(Layout(rows, path_shape, knows_position, like.dtype, like.device)),
        settings=constant("settings", settings, like.dtype, like.device),
        max_step=constant("max_step", max_step, like.dtype, like.device),
        max_deviation=constant("max_deviation", max_deviation, like.dtype, like.device)
        if max_deviation
        else None,
        output_dtype=batch.flat.dtype,
    )


def _freeze(bounds: Tensor | None, actions: Tensor, rows: int) -> Tensor:
    """Bounds `(2, M, T, A)` that leave the first `rows` of each candidate no room at all."""
    if bounds is None:
        bounds = constant("unlimited", (-torch.inf, torch.inf), actions.dtype, actions.device)[
            :, None, None
        ]
    frozen = bounds[:, None].expand(2, *actions.shape).clone()
    frozen[:, :, :rows] = finite_or_zero(actions).clamp(frozen[0], frozen[1])[:, :rows]
    return frozen


@lru_cache(maxsize=256)
def _bounds(
    decoder: Decoder, rows: int, channels: int, dtype: torch.dtype, device: torch.device
) -> Tensor | None:
    """The decoder's limits, moved inwards to numbers that the output's dtype can hold."""
    exact = decoder.bounds(rows, channels)
    if exact is None:
        return None
    exact = exact.to(working_dtype(dtype))
    low, high = exact.to(dtype)
    low, high = (
        torch.where(low < exact[0], low.nextafter(high), low),
        torch.where(high > exact[1], high.nextafter(low), high),
    )
    return torch.stack([low, high]).to(device, exact.dtype)
