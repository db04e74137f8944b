"""What the policy adapters share: their settings, the context, the previous plan and warm-up."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor

from lexsteer.core import checks
from lexsteer.core.arrays import to_tensor, where_rows
from lexsteer.core.context import per_robot
from lexsteer.core.decision import Decision
from lexsteer.sampling import Limits, Window
from lexsteer.steerer import Redraw, Steerer, Values

ContextSource = Mapping[str, Any] | Callable[..., Mapping[str, Any]] | None
PREVIOUS_PATH = "previous_path"


class Adapter:
    """Steers one policy's chunks, one after another. Every attribute may be replaced at any time.

    Attributes:
        context: A dict, or a function that returns the current one.
        frozen_rows: As in `Steerer.steer`.
        decision: The `Decision` behind the last chunk, or None if that call failed.
    """

    def __init__(
        self,
        steerer: Steerer,
        context: ContextSource = None,
        *,
        frozen_rows: Any = 0,
        window: Window | None = None,
    ) -> None:
        self.steerer: Steerer = checks.instance(steerer, "steerer", Steerer, "ls.Steerer(...)")
        self.window: Window | None = checks.instance(
            window, "window", Window | None, "ls.Window(5)"
        )
        self.context, self.frozen_rows = context, frozen_rows
        self.decision: Decision[Any] | None = None
        self._previous: Any = None  # (T', D), or (B, T', D) with NaN for a robot without a plan
        self._is_warming_up = False

    @property
    def frozen_rows(self) -> int:
        return self._frozen_rows

    @frozen_rows.setter
    def frozen_rows(self, rows: int) -> None:
        self._frozen_rows = checks.whole_number(rows, "frozen_rows", least=0)

    def _read_context(self, *observation: Any) -> dict[str, Any]:
        source = self.context(*observation) if callable(self.context) else self.context
        return dict(checks.instance(source or {}, "context", Mapping, "a dict"))

    def _with_previous(
        self, context: Mapping[str, Any], robots: int | None = None
    ) -> dict[str, Any]:
        """`context` with the last chosen path, unless it has its own."""
        previous = self._previous
        if previous is not None and robots is not None:
            previous = per_robot(previous) if len(previous) == robots else None
        return {PREVIOUS_PATH: previous, **context}

    def _decide(
        self,
        candidates: Any,
        context: Mapping[str, Any],
        *,
        frozen_rows: int,
        values: Values | None = None,
        limits: Limits | None = None,
        redraw: Redraw | None = None,
    ) -> Decision[Any]:
        """Steer, and remember the decision and its path."""
        self.decision = self._previous = None
        options: dict[str, Any] = {"frozen_rows": frozen_rows, "values": values, "limits": limits}
        decision = self.steerer.steer(
            candidates, context=context, redraw=None if self._is_warming_up else redraw, **options
        )
        self.decision, self._previous = decision, _path_to_follow(decision)
        if self._is_warming_up and context.get(PREVIOUS_PATH, 0) is None:
            # Costs take another branch once there is a previous plan.
            path = chosen(decision, decision.paths)
            later = {**context, PREVIOUS_PATH: per_robot(path) if decision.robots else path}
            self.steerer.steer(candidates, context=later, **options)
        return decision

    def _cut_short(self, rows: int, forgotten: Any) -> None:
        """Prepare for a new plan that comes `rows` early, as costs count executed rows.

        `forgotten` indexes the robots of a batch whose plan is no longer worth following.
        """
        if self._previous is not None:
            earlier = (torch.arange(self._previous.shape[1]) - rows).clamp(min=0)
            self._previous = self._previous[:, earlier]
            self._previous[forgotten] = torch.nan

    @contextmanager
    def _warming_up(self) -> Iterator[None]:
        """Within this block no miss raises and no observer is told. Nothing is remembered."""
        before = dict(vars(self))
        self.steerer, self._previous, self._is_warming_up = self.steerer.for_warmup(), None, True
        try:
            yield
        finally:
            vars(self).update(before)


class StandIn:
    """Reads and writes the attributes that it lacks on the object that it stands in for.

    A subclass names the attribute that holds that object, and sets it last.
    """

    _STANDS_FOR: str

    def __getattr__(self, name: str) -> Any:
        # The object is not there yet while this one is being copied.
        if self._STANDS_FOR not in vars(self) or name.startswith("__"):
            raise AttributeError(name)
        return getattr(vars(self)[self._STANDS_FOR], name)

    def __setattr__(self, name: str, value: Any) -> None:
        own = vars(self)
        if self._STANDS_FOR not in own or name in own or hasattr(type(self), name):
            super().__setattr__(name, value)
        else:
            setattr(own[self._STANDS_FOR], name, value)


def forwarded(holder: str, name: str) -> Any:
    """A property that reads and writes `name` on the attribute `holder`, which may be dotted."""
    find = attrgetter(holder)
    return property(
        attrgetter(f"{holder}.{name}"), lambda self, value: setattr(find(self), name, value)
    )


def chosen(decision: Decision[Any], by_candidate: Any) -> Any:
    """The chosen candidate's part `(...)` or `(B, ...)` of one of the decision's arrays."""
    if decision.robots is None:
        return by_candidate[decision.index]
    return by_candidate[list(range(decision.robots)), decision.index]


def _path_to_follow(decision: Decision[Any]) -> Any:
    """Standing still is no plan: costs that favour the previous one would keep the robot there."""
    path = chosen(decision, decision.paths)
    if decision.robots is None:
        return None if decision.held else path
    paths: Tensor = to_tensor(path, "paths")
    return where_rows(to_tensor(decision.held, "held"), torch.full_like(paths, torch.nan), paths)
