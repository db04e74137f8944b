"""Users' own costs in PyTorch, which autograd differentiates."""

from abc import abstractmethod
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lexsteer.core.arguments import Arguments, Outputs, Signature
from lexsteer.core.arrays import Array, to_tensor, working_dtype
from lexsteer.core.context import Argument, Context, FromContext
from lexsteer.core.cost import BaseCost, Level, Scorer
from lexsteer.core.errors import CostError
from lexsteer.core.functions import GRADIENT, Habits, Inputs, TorchCall, TorchScorer, identity_of

LEAD_IN, TIMES = "lead_in", "times"
_ADVICE = (
    "Compute it from the path with torch operations (no detach, item, NumPy or comparisons), "
    "or pass guide=False to use it for selection only."
)


class Cost(BaseCost):
    """A cost in PyTorch, as a class. Keywords to `__init__` reach `compute` as tensors.

    With `takes_lead_in`, `compute` also gets `lead_in` `(N, 1, D)`, or None where it is unknown:
    the point just before the first waypoint.
    """

    def __init__(self, **arguments: Argument | None) -> None:
        self._habits = Habits()
        super().__init__(**arguments)

    @abstractmethod
    def compute(self, path: Tensor, /, *args: Any, **arguments: Any) -> Any:
        """The costs `(N,)` of one robot's paths `(N, T, D)`."""

    def __call__(self, path: Array, /, lead_in: Array | None = None, **context: Any) -> Tensor:
        rows = path if isinstance(path, Tensor) else to_tensor(path, "The path")
        rows, entries = rows.to(working_dtype(rows.dtype)), Context(context, None)
        arguments = Arguments.of(self._sources(entries), entries, type(self).__name__, rows).shared
        if self.takes_lead_in:
            point = None if lead_in is None else to_tensor(lead_in, LEAD_IN).to(rows)
            arguments[LEAD_IN] = None if point is None else point.expand_as(rows[..., :1, :])
        value: Tensor = self.compute(rows, **arguments)
        return value

    def scorer(self, level: Level) -> Scorer:
        sources, more = self._sources(level.context), {}
        is_asked = isinstance(source := sources.get(TIMES), FromContext) and source.key == TIMES
        is_needed = (
            isinstance(source, FromContext)
            and source.required
            and TIMES not in level.context.entries
        )
        if is_asked and (level.times is not None or is_needed):
            del sources[TIMES]
            times = level.need_times()  # With a row for each candidate, it changes in place.
            times = (
                times
                if len(times) == len(level.costs)
                else times.repeat(len(level.costs) // len(times), axis=0)
            )
            more[TIMES] = times[:, level.first : level.last]
        lead = int(self.takes_lead_in and level.has_lead_in)
        shape, own = (
            (*level.output.values.shape[:2], *level.output.shape),
            slice(level.first - lead, level.last),
        )
        values, gradients = (
            array.reshape(shape)[:, own] for array in (level.output.values, level.gradients)
        )
        call = TorchCall(
            partial(_measure, self._measure_with(level), self.takes_lead_in, lead, level.owner),
            sources | ({"target": np.array(level.target)} if self.has_guide else {}),
            level.context,
            owner=level.owner,
            advice=_ADVICE,
            habits=self._habits,
            device=level.device,
            identity=self._identity() if level.compile else None,
        )
        guide = "guide" if self.has_guide else "cost"
        with torch.inference_mode(False):
            tensors = {name: torch.from_numpy(rows) for name, rows in more.items()}
            ones = torch.from_numpy(np.ones(len(values)))
            inputs = Inputs(
                torch.from_numpy(values), guide if level.is_guided else None, ones, tensors
            )
        results = {"cost": [level.costs[:, level.number]], "guide": [], GRADIENT: [gradients]}
        results[guide].append(level.guides[:, level.number])
        return TorchScorer([call], [inputs], [results])

    def _sources(self, context: Context) -> dict[str, Any]:
        return dict(self.sources)

    def _measure_with(self, level: Level) -> Callable[..., Any]:
        return self.compute

    def _identity(self) -> Hashable:
        return type(self)


class GuidedCost(Cost):
    """A cost whose own gradient would steer badly, and that offers a guide to descend instead.

    The order is still checked, and candidates are still selected, on the cost itself.
    """

    target: float | None = 0.0
    has_guide = True

    @abstractmethod
    def cost_and_guide(
        self, path: Tensor, /, *args: Any, **arguments: Any
    ) -> tuple[Tensor, Tensor]:
        """The cost `(...)` and its guide `(...)`, which are above the keyword `target` together."""

    def compute(self, path: Tensor, /, **arguments: Any) -> Tensor:
        return self.cost_and_guide(path, target=path.new_zeros(()), **arguments)[0]

    def _measure_with(self, level: Level) -> Callable[..., Any]:
        return self.cost_and_guide


class Function(Cost):
    """A user's function, with its further parameters filled by name from the context.

    A bare function is wrapped in this class. Use it directly to fix a parameter to some numbers,
    or to fill one from a context entry of another name with `FromContext`.
    """

    def __init__(self, function: Callable[..., Any], /, **arguments: Argument | None) -> None:
        self.function, self.signature = function, Signature.of(function)
        self.takes_lead_in = LEAD_IN in self.signature.named
        super().__init__(**arguments)

    def compute(self, path: Tensor, /, **arguments: Any) -> Any:
        return self.function(path, **arguments)

    def _sources(self, context: Context) -> dict[str, Any]:
        sources = {**self.signature.sources(context), **self.sources}
        sources.pop(LEAD_IN, None)
        return sources

    def _measure_with(self, level: Level) -> Callable[..., Any]:
        return self.function

    def _identity(self) -> Hashable:
        return identity_of(self.function)


def joint_guide(shortfalls: Tensor, target: Tensor) -> Tensor:
    """A guide for the worst of `shortfalls` `(..., K)`, such as one for each stretch of a path.

    The gradient of a maximum mends one shortfall at a time. This is the length of all excesses
    over `target`, so one Newton step mends them all. Without any, it is the nearest miss.
    """
    excess = (shortfalls - target).relu().norm(dim=-1)
    return torch.where(excess > 0, target + excess, shortfalls.amax(-1))


def _measure(
    function: Callable[..., Any],
    takes_lead_in: bool,
    lead: int,
    owner: str,
    arguments: Arguments,
    rows: Tensor,
    **more: Tensor,
) -> Outputs:
    """The "cost" `(M,)` of `rows`, which begin with `lead` lead-ins, and any "guide"."""

    def for_one_robot(own: Tensor, **given: Any) -> Outputs:
        if takes_lead_in:
            given[LEAD_IN] = own[:, :1] if lead else None
        # Writing to the path must not count as a change of the lead-in.
        result = function(own[:, 1:].clone() if lead else own, **given)
        results = result if "target" in given and isinstance(result, tuple) else (result,)
        return {
            name: _checked(value, own, owner)
            for name, value in zip(("cost", "guide"), results, strict=False)
        }

    return arguments.call(for_one_robot, rows, **more)


def _checked(result: object, rows: Tensor, owner: str) -> Tensor:
    if not isinstance(result, Tensor) and hasattr(result, "__array__"):
        result = torch.as_tensor(result)
    if not isinstance(result, Tensor) or result.shape != rows.shape[:1]:
        got = f"shape {tuple(result.shape)}" if isinstance(result, Tensor) else repr(result)
        raise CostError(
            f"{owner} must return one cost for each candidate: shape ({len(rows)},), but returned "
            f"{got}. Reduce over the waypoints and coordinates only, as in .sum(dim=(-2, -1))."
        )
    return result if result.dtype == rows.dtype else result.to(rows.dtype)
