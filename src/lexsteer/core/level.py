"""One objective, bound to one call: its cost and gradient on decoded outputs."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from lexsteer.core import checks
from lexsteer.core.context import LEAD_IN, LEAD_TIME, TIMES, Arguments
from lexsteer.core.cost import Cost, GuidedCost, SlopedCost
from lexsteer.core.errors import CostError, InputError
from lexsteer.core.gradients import Differentiate, Outputs

_ADVICE = (
    "Compute it from the path with torch operations (no detach, item, NumPy or comparisons), "
    "or pass guide=False to use it for selection only."
)


class Level(NamedTuple):
    """An objective's cost with its arguments."""

    cost: Cost
    arguments: Arguments
    on: str
    steps: tuple[int | None, int | None]
    present: Tensor | None  # (M, 1, ...): the value of its output now, where that is known
    body_radii: Tensor | None  # (K,), if its output is the centres of a body's spheres

    @property
    def has_own_guide(self) -> bool:
        """Whether the cost is steered by something other than its own gradient."""
        return isinstance(self.cost, GuidedCost)

    @property
    def knows_gradient(self) -> bool:
        """Whether the cost can do without autograd."""
        return isinstance(self.cost, SlopedCost) and self.steps == (None, None)

    def pick(self, decoded: Outputs) -> Tensor:
        """The decoder's output `(M, T, ...)` that this level scores."""
        if self.on not in decoded:
            checks.one_of(self.on, f"{self.arguments.owner}: `on`", decoded)
        return decoded[self.on]

    def measure(self, output: Tensor, times: Tensor | None, target: Tensor) -> Outputs:
        """The "cost" `(M,)`, and its "guide" `(M,)`: the value whose gradient steers.

        The two are the same, except that a `GuidedCost` has a guide of its own.
        """
        if not isinstance(self.cost, GuidedCost):
            cost = self._checked(self._call(self.cost.compute, output, times), output)
            return {"cost": cost, "guide": cost}
        cost, guide = self._call(partial(self.cost.cost_and_guide, target=target), output, times)
        return {"cost": self._checked(cost, output), "guide": self._checked(guide, output)}

    def measure_with_gradient(
        self, output: Tensor, times: Tensor | None, target: Tensor, differentiate: Differentiate
    ) -> tuple[Outputs, Tensor]:
        """As `measure`, and the guide's gradient by `output`."""
        if self.knows_gradient and isinstance(self.cost, SlopedCost):
            function = partial(self.cost.cost_guide_and_gradient, target=target)
            cost, guide, gradient = self._call(function, output, times)
            return {"cost": cost, "guide": guide}, gradient
        measured = differentiate(partial(self.measure, times=times, target=target), output)
        ones = torch.ones_like(measured.outputs["guide"])
        return measured.outputs, measured.gradient("guide", ones, self.arguments.owner, _ADVICE)

    def _call(self, function: Callable[..., Any], output: Tensor, times: Tensor | None) -> Any:
        """`function` on this level's steps of `output`, with the cost's arguments."""
        horizon = output.shape[1]
        first, last, _ = slice(*self.steps).indices(horizon)
        if first >= last:
            raise InputError(
                f"{self.arguments.owner}: steps={slice(*self.steps)} leaves none of the "
                f"{horizon} waypoints. Choose a slice within the horizon."
            )
        rows = output if last - first == horizon else output[:, first:last]
        more_rows = {}
        if self.cost.takes_lead_in:
            if first > 0:
                more_rows[LEAD_IN] = output[:, first - 1 : first]
            elif self.present is not None and self.present.shape[2:] == rows.shape[2:]:
                more_rows[LEAD_IN] = self.present
            else:
                function = partial(function, lead_in=None)
        if times is not None and self.cost.takes_times:
            more_rows[TIMES] = times[:, first:last]
            if first > 0:
                more_rows[LEAD_TIME] = times[:, first - 1 : first]
        if self.cost.takes_body and rows.ndim == 4:
            radii = rows.new_zeros(rows.shape[2]) if self.body_radii is None else self.body_radii
            function = partial(function, body_radii=radii)
        return self.arguments.call(function, rows, **more_rows)

    def _checked(self, result: object, rows: Tensor) -> Tensor:
        if hasattr(result, "__array__") and not isinstance(result, Tensor):
            result = torch.as_tensor(result)
        if not isinstance(result, Tensor) or result.shape != rows.shape[:1]:
            got = f"shape {tuple(result.shape)}" if isinstance(result, Tensor) else repr(result)
            raise CostError(
                f"{self.arguments.owner} must return one cost for each candidate: shape "
                f"({len(rows)},) for input {tuple(rows.shape)}, but returned {got}. Reduce over "
                "the waypoints and coordinates only, as in .sum(dim=(-2, -1))."
            )
        return result.to(rows.device, rows.dtype)
