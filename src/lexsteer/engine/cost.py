"""The bases of built-in costs, and the wrapper that makes any function one."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

from torch import Tensor

from lexsteer.engine.arrays import Array, match, to_tensor
from lexsteer.engine.context import LEAD_IN, Arguments, Context, Signature
from lexsteer.engine.part import Part


class Cost(Part):
    """Maps paths `(..., T, D)` to costs `(...)`; lower is better.

    `target` is the value that is good enough, if there is one. With `takes_lead_in`, `compute`
    also gets `lead_in` `(..., 1, D)` where it is known: the point just before the first waypoint.
    """

    target: float | None = None
    takes_lead_in = False

    def __call__(self, path: Array, /, lead_in: Array | None = None, **context: Any) -> Tensor:
        """The cost outside a steerer. Keywords stand for context entries."""
        rows, arguments = self._bind_alone(path, context)
        if lead_in is not None and self.takes_lead_in:
            point = match(to_tensor(lead_in, LEAD_IN), rows).to(rows.dtype)
            arguments[LEAD_IN] = point.expand_as(rows[..., :1, :])
        value: Tensor = self.compute(rows, **arguments)
        return value


class WorstCase(Cost):
    """A cost that is the worst of many shortfalls, such as one for each stretch of the path.

    The gradient of a maximum mends one shortfall in each iteration. Knowing them all lets the
    engine mend every one at once.
    """

    target: float | None = 0.0

    @abstractmethod
    def shortfalls(self, path: Tensor, /, *args: Any, **arguments: Any) -> tuple[Tensor, Tensor]:
        """The shortfalls `(..., K)`, and for each the distance to go `(..., K)` that steers it.

        The two differ only where the shortfall's own gradient would not lead out.
        """

    def compute(self, path: Tensor, /, **arguments: Any) -> Tensor:
        return self.shortfalls(path, **arguments)[0].amax(-1)


class FunctionCost(Cost):
    """A user's function, with its further parameters filled by name from the context."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function
        self.signature = Signature.of(function)
        self.takes_lead_in = LEAD_IN in self.signature.named

    def bind(self, owner: str, context: Context) -> Arguments:
        return context.bind(owner, self.signature.sources(context))

    def compute(self, path: Tensor, /, **arguments: Any) -> Any:
        # The copy keeps a function that writes in place away from the other costs' path.
        return self.function(path.clone(), **arguments)
