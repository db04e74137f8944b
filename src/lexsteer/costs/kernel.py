"""A user's cost as a Numba kernel, which is as quick as a built-in one."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numba
import numpy as np
from numba.core.errors import NumbaError

from lexsteer.core.arrays import Floats
from lexsteer.core.context import Argument, FromContext
from lexsteer.core.cost import KernelCost, Level, Score, Scorer, batch_of
from lexsteer.core.errors import CostError, InputError
from lexsteer.core.functions import Signature
from lexsteer.core.kernels import uncached_kernel


class Kernel(KernelCost):
    """A cost that is written for one candidate, with `if` and `for`, and compiled by Numba.

    Args:
        function: `function(path, gradient, ...)` returns the cost of `path` `(T, D)`, and adds its
            gradient to `gradient` `(T, D)`, which holds zeros. It must not change the path. Further
            parameters are filled by name from the context, as numbers or float64 arrays.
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
        self._names = list(Signature.of(self.function).named)[1:]
        if unknown := sorted(arguments.keys() - set(self._names)):
            raise InputError(f"The kernel has no parameter {unknown[0]!r}. It has {self._names}.")
        super().__init__(**{name: arguments.get(name, FromContext(name)) for name in self._names})

    def prepare(self, level: Level) -> tuple[Score, tuple[Any, ...]]:
        return self.function, tuple(
            self.need(name, level.context, level.owner) for name in self._names
        )

    def batched(self, score: Score) -> Callable[..., None]:
        return _batch(score)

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
def _batch(function: Callable[..., float]) -> Callable[..., None]:
    # A wrong index in a user's code must be an error, and not a wrong verdict.
    compiled = numba.njit(function, boundscheck=True, error_model="numpy")

    def score(
        points: Floats, times: Floats, target: float, gradient: Floats, *arguments: Any
    ) -> tuple[float, float]:
        cost = np.float64(compiled(points, gradient, *arguments))
        return cost, cost

    return uncached_kernel(batch_of(uncached_kernel(score)))
