"""The bases of built-in costs, and the wrapper that makes any function one."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from lexsteer.core.arrays import Array, match, to_tensor
from lexsteer.core.context import LEAD_IN, LEAD_TIME, TIMES, Arguments, Context, Signature
from lexsteer.core.part import Part

if TYPE_CHECKING:
    from lexsteer.core.objective import Objective


class Cost(Part):
    """Maps paths `(..., T, D)` to costs `(...)`; lower is better.

    `target` is the value that is good enough, if there is one. With `takes_lead_in`, `compute`
    also gets `lead_in` `(..., 1, D)` where it is known: the point just before the first waypoint.
    `reads` names the decoder's output that it is meant for. With `takes_body`, a steerer may give
    it the centres `(N, T, K, D)` of a body's spheres in place of a path, and their `body_radii`.
    """

    target: float | None = None
    reads = "path"
    takes_lead_in = False
    takes_body = False

    @property
    def takes_times(self) -> bool:
        """Whether `compute` wants the `times` of its waypoints."""
        return TIMES in self.sources

    def __call__(self, path: Array, /, lead_in: Array | None = None, **context: Any) -> Tensor:
        """The cost outside a steerer. Keywords stand for context entries."""
        rows, arguments = self._bind_alone(path, context)
        if lead_in is not None and self.takes_lead_in:
            point = match(to_tensor(lead_in, LEAD_IN), rows).to(rows.dtype)
            arguments[LEAD_IN] = point.expand_as(rows[..., :1, :])
        value: Tensor = self.compute(rows, **arguments)
        return value

    def check_rank(self, below: Sequence["Objective"]) -> str | None:
        """Why this cost must not outrank one of the objectives `below`; None if it may."""
        return None


class GuidedCost(Cost):
    """A cost whose own gradient would steer badly, and that offers a guide to descend instead.

    The order is still checked, and candidates are still selected, on the cost itself.
    """

    target: float | None = 0.0

    @abstractmethod
    def cost_and_guide(
        self, path: Tensor, /, *args: Any, **arguments: Any
    ) -> tuple[Tensor, Tensor]:
        """The cost `(...)` and its guide `(...)`, which are above the keyword `target` together."""

    def compute(self, path: Tensor, /, **arguments: Any) -> Tensor:
        return self.cost_and_guide(path, target=path.new_zeros(()), **arguments)[0]


class SlopedCost(GuidedCost):
    """A guided cost that knows its guide's gradient, which is far quicker than autograd."""

    @abstractmethod
    def cost_guide_and_gradient(
        self, path: Tensor, /, *args: Any, **arguments: Any
    ) -> tuple[Tensor, Tensor, Tensor]:
        """As `cost_and_guide`, and the guide's gradient by `path`: finite, and in its shape."""

    def cost_and_guide(self, path: Tensor, /, **arguments: Any) -> tuple[Tensor, Tensor]:
        fixed = path.detach()
        cost, guide, gradient = self.cost_guide_and_gradient(fixed, **arguments)
        return cost, guide + (gradient * (path - fixed)).sum((-2, -1))


def joint_guide(shortfalls: Tensor, target: Tensor) -> Tensor:
    """A guide for the worst of `shortfalls` `(..., K)`, such as one for each stretch of a path.

    The gradient of a maximum mends one shortfall at a time. This is the length of all excesses
    over `target`, so one Newton step mends them all. Without any, it is the nearest miss.
    """
    excess = (shortfalls - target).relu().norm(dim=-1)
    return torch.where(excess > 0, target + excess, shortfalls.amax(-1))


class FunctionCost(Cost):
    """A user's function, with its further parameters filled by name from the context.

    A bare function is wrapped in this class. Use it directly to fix a parameter to some numbers,
    or to fill one from a context entry of another name with `FromContext`.
    """

    def __init__(self, function: Callable[..., Any], /, **arguments: object) -> None:
        super().__init__(**arguments)
        self.function = function
        self.signature = Signature.of(function)
        self.takes_lead_in = LEAD_IN in self.signature.named

    @property
    def takes_times(self) -> bool:
        return TIMES in self.signature.named

    def bind(self, owner: str, context: Context) -> Arguments:
        return context.bind(owner, {**self.signature.sources(context), **self.sources})

    def compute(self, path: Tensor, /, **arguments: Any) -> Any:
        arguments.pop(LEAD_TIME, None)
        # The copy keeps a function that writes in place away from the other costs' path.
        return self.function(path.clone(), **arguments)
