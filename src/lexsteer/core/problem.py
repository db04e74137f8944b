"""One call's objectives, decoder and edit, applied to a flat batch of M = B N candidates."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from lexsteer.core.budget import Deadline
from lexsteer.core.context import Arguments
from lexsteer.core.decoder import Decoder, Identity, LinearDecoder
from lexsteer.core.edits import Subspace
from lexsteer.core.errors import CostError
from lexsteer.core.gradients import Outputs, by_autograd, by_vjp
from lexsteer.core.level import Level
from lexsteer.core.ops import can_branch_on, cast, where_rows
from lexsteer.core.order import Order

_DECODER_ADVICE = "Write it with torch operations on the actions (no detach, item or NumPy)."


class Point(NamedTuple):
    """Candidates and what is known about them."""

    actions: Tensor  # (M, T, A), before rounding to the output's dtype
    path: Tensor  # (M, T', ...), of the rounded actions, like all that follows
    costs: Tensor  # (M, L)
    guides: Tensor  # (M, L): the values that `gradients` belong to
    gradients: Tensor  # (M, G, K, C), by the edit's parameters, for the G guided levels

    def where(self, condition: Tensor, other: "Point") -> "Point":
        """This point for the candidates where `condition` `(M,)` holds, and `other` elsewhere."""
        if can_branch_on(condition) and not condition.any():
            return other
        return Point(*[where_rows(condition, *pair) for pair in zip(self, other, strict=True)])


class Problem(NamedTuple):
    """All that stays fixed while candidates are refined."""

    levels: tuple[Level, ...]
    order: Order
    decoder: Decoder
    decoder_arguments: Arguments
    position: Tensor | None  # (M, 1, D)
    bounds: Tensor | None  # (2, T, A) or (2, M, T, A)
    subspace: Subspace
    settings: Tensor  # the rule's
    max_step: Tensor
    max_deviation: Tensor | None
    output_dtype: torch.dtype
    use_vjp: bool = False
    deadline: Deadline | None = None

    @property
    def needs_autograd(self) -> bool:
        """Whether `evaluate` differentiates anything itself."""
        knows = [self.levels[level].knows_gradient for level in self.order.guided]
        return not (self._edits_the_path and all(knows))

    @property
    def _edits_the_path(self) -> bool:
        return self.subspace.on_path or isinstance(self.decoder, Identity)

    def of_rows(self, rows: Tensor) -> "Problem":
        """The problem for some of the M candidates: as many of each robot's, in order."""

        def pick(values: Tensor | None) -> Tensor | None:
            return None if values is None else values[rows]

        bounds = self.bounds
        return self._replace(
            levels=tuple(level._replace(present=pick(level.present)) for level in self.levels),
            position=pick(self.position),
            bounds=bounds if bounds is None or bounds.ndim == 3 else bounds[:, rows],
        )

    def limited(self, actions: Tensor) -> Tensor:
        """The actions within the decoder's limits."""
        if self.bounds is not None:
            actions = actions.clamp(self.bounds[0], self.bounds[1])
        return self.decoder.project(actions, self.decoder_arguments)

    def rounded(self, actions: Tensor) -> Tensor:
        """The actions as they will be returned, in the working precision."""
        return cast(cast(actions, self.output_dtype), actions.dtype)

    def decode(self, actions: Tensor) -> Outputs:
        """The decoder's outputs `(M, T', ...)`, with the one that `max_step` measures as "path"."""
        result = self.decoder_arguments.call(self.decoder.compute, actions)
        outputs = dict(result) if isinstance(result, Mapping) and result else {"path": result}
        for name, output in outputs.items():
            if not isinstance(output, Tensor) or output.ndim < 2 or len(output) != len(actions):
                got = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
                raise CostError(
                    f"The decoder must return a tensor (N, T, D), or a dict of them, for actions "
                    f"{tuple(actions.shape)}, but its {name!r} is {got}."
                )
        outputs = {name: cast(output, actions.dtype) for name, output in outputs.items()}
        return {"path": next(iter(outputs.values()))} | outputs

    def score(self, actions: Tensor) -> tuple[Tensor, Tensor]:
        """The paths and costs `(M, L)` of `actions`, without gradients."""
        decoded = self.decode(self.rounded(actions))
        times = self._times(decoded["path"])
        costs = [
            level.measure(level.pick(decoded), times, self.order.targets[index])["cost"]
            for index, level in enumerate(self.levels)
        ]
        return decoded["path"], torch.stack(costs, dim=1)

    def evaluate(self, actions: Tensor) -> Point:
        """Score `actions`, and differentiate each guided level by the edit's parameters."""
        differentiate = by_vjp if self.use_vjp else by_autograd
        rounded = self.rounded(actions)
        chain = None if self._edits_the_path else differentiate(self.decode, rounded)
        decoded = self.decode(rounded) if chain is None else chain.outputs
        measures, by_row, times = [], [], self._times(decoded["path"])
        for index, target in enumerate(self.order.targets.unbind()):
            level = self.levels[index]
            output = level.pick(decoded)
            if index not in self.order.guided:
                measures.append(level.measure(output, times, target))
                continue
            measure, gradient = level.measure_with_gradient(output, times, target, differentiate)
            measures.append(measure)
            if chain is not None:
                gradient = chain.gradient(level.on, gradient, "The decoder", _DECODER_ADVICE)
            by_row.append(gradient)
        costs = torch.stack([measure["cost"] for measure in measures], dim=1)
        guides = torch.stack([measure["guide"] for measure in measures], dim=1)
        gradients = torch.stack(by_row, dim=1)
        if self.bounds is not None and not self.subspace.on_path:
            gradients = gradients * ~self._blocked(actions, gradients, costs, self.bounds)
        path = decoded["path"]
        return Point(
            actions, path, costs, guides, self.subspace.restrict(gradients, path, self.position)
        )

    def as_action_offset(self, offset: Tensor, actions: Tensor) -> Tensor:
        """An offset of the edit's rows, as an offset of `actions` `(M, T, A)`."""
        if not self.subspace.on_path:
            return offset
        assert isinstance(self.decoder, LinearDecoder)
        lifted: Tensor = self.decoder_arguments.call(
            self.decoder.action_offset, offset, like=actions
        )
        return lifted

    def _times(self, path: Tensor) -> Tensor | None:
        """When each waypoint is reached `(M, T')`, if the decoder knows."""
        if self.decoder.clock is None:
            return None
        start = path[:, :1] if self.position is None else self.position
        times: Tensor = self.decoder_arguments.call(
            self.decoder.times, path.detach(), start=start.detach()
        )
        return times

    def _blocked(self, actions: Tensor, gradients: Tensor, costs: Tensor, bounds: Tensor) -> Tensor:
        """The numbers `(M, 1, T, A)` that the highest level with a say pushes past their limit.

        They are taken from every gradient, so that no step counts on room that is not there.
        """
        unmet = self.order.only_guided(costs > self.order.targets)
        push = torch.zeros_like(actions)
        for level in range(gradients.shape[1]):
            has_say = unmet[:, level, None, None] & (push == 0)
            push = torch.where(has_say, -gradients[:, level], push)
        blocked = ((actions <= bounds[0]) & (push < 0)) | ((actions >= bounds[1]) & (push > 0))
        return blocked[:, None]
