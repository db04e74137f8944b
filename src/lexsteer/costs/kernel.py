"""A user's cost as a Numba kernel, which is as quick as a built-in one."""

import inspect
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numba
import numpy as np
from numba.core.errors import NumbaError

from lexsteer.core.arrays import Floats, to_numpy
from lexsteer.core.context import Argument, FromContext
from lexsteer.core.cost import KernelCost, Level, Score, Scorer, batch_of
from lexsteer.core.errors import CostError, InputError
from lexsteer.core.kernels import uncached_kernel
from lexsteer.costs.functions import TIMES


class Kernel(KernelCost):
    """A cost that is written for one candidate, with `if` and `for`, and compiled by Numba.

    Args:
        function: `function(path, gradient, ...)` returns the cost of `path` `(T, D)`, and adds its
            gradient to `gradient` `(T, D)`, which holds zeros. A third parameter named `times`
            gets the decoder's `(T,)`. Further ones are filled by name from the context, as numbers
            or float64 arrays.
        takes_lead_in: Whether `path` begins with the point before the first waypoint, if known.
        **arguments: Fix parameters to numbers, or fill them from entries of other names.
    """

    def __init__(
        self,
        function: Callable[..., float],
        /,
        *,
        takes_lead_in: bool = False,
        **arguments: Argument,
    ) -> None:
        self.function: Callable[..., Any] = getattr(function, "py_func", function)
        self.takes_lead_in = takes_lead_in
        parameters = list(inspect.signature(self.function).parameters.values())[2:]
        names = [parameter.name for parameter in parameters]
        if unknown := sorted(arguments.keys() - set(names)):
            raise InputError(f"The kernel has no parameter {unknown[0]!r}. It has {names}.")
        self._defaults = {
            each.name: None
            if each.default is each.empty
            else to_numpy(each.default, each.name)[None]
            for each in parameters
        }
        self._takes_times = TIMES in names and TIMES not in arguments
        if self._takes_times and names[0] != TIMES:
            raise InputError("A kernel's times must come right after its path and its gradient.")
        if self._takes_times:
            del self._defaults[TIMES]
        entries = {name: FromContext(name, value is None) for name, value in self._defaults.items()}
        super().__init__(**entries | arguments)

    def prepare(self, level: Level) -> tuple[Score, tuple[Any, ...]]:
        if self._takes_times:
            level.need_times()
        given = {name: self.read(name, level.context, level.owner) for name in self._defaults}
        arguments = [self._defaults[name] if own is None else own for name, own in given.items()]
        return self.function, (level.output.shape, *arguments)

    def batched(self, score: Score) -> Callable[..., None]:
        return _batch(score, self._takes_times)

    def scorer(self, level: Level, aim: float | None = None) -> Scorer:
        scorer = super().scorer(level, aim)

        def score(live: Any) -> None:
            try:
                scorer(live)
            except Exception as error:
                verb = "cannot be compiled" if isinstance(error, NumbaError) else "raised"
                raise CostError(f"{level.owner} {verb}: {type(error).__name__}: {error}") from error

        return score


@lru_cache(maxsize=256)
def _batch(function: Callable[..., float], takes_times: bool) -> Callable[..., None]:
    # A wrong index in a user's code must be an error, and not a wrong verdict.
    compiled = numba.njit(function, boundscheck=True, error_model="numpy")
    skipped = int(not takes_times)

    def score(
        points: Floats,
        times: Floats,
        target: float,
        gradient: Floats,
        waypoint: tuple[int, ...],
        *arguments: Any,
    ) -> tuple[float, float]:
        # The copies keep what the function writes from the levels below.
        shape, more = (len(points), *waypoint), (times.copy(), *arguments)[skipped:]
        cost = np.float64(compiled(points.copy().reshape(shape), gradient.reshape(shape), *more))
        return cost, cost

    return uncached_kernel(batch_of(uncached_kernel(score)))
