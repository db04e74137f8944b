"""The checks on a steerer's settings, and the `Setup` that they make."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from lexsteer.core import checks
from lexsteer.core.cost import BaseCost, KernelCost
from lexsteer.core.decoder import AS_FRAMES, Decoder
from lexsteer.core.edit import Edit
from lexsteer.core.errors import InputError
from lexsteer.core.objective import Objective
from lexsteer.core.order import Order
from lexsteer.core.problem import Setup
from lexsteer.core.rule import Rule
from lexsteer.core.solver import MAX_GUIDED_LEVELS
from lexsteer.costs.functions import Function as FunctionCost
from lexsteer.decoders.functions import Function
from lexsteer.decoders.positions import Absolute
from lexsteer.edits import Smooth
from lexsteer.rules import ScaleFree

MAX_ITERATIONS = 10_000
MAX_ROUNDS = 1000
MAX_REDRAWS = 100


def setup_of(settings: Mapping[str, Any]) -> Setup:
    """What the checked `settings` bring to every call."""
    objectives, decoder = settings["objectives"], settings["decoder"]
    settings["rule"].check([objective.name for objective in objectives if objective.guide])
    costs = [o.cost if isinstance(o.cost, BaseCost) else FunctionCost(o.cost) for o in objectives]
    order, leaves = Order.of(objectives), [cost.leaves for cost in costs]
    return Setup(
        objectives,
        costs,
        frozenset(
            (o.on or leaf.reads) + AS_FRAMES * leaf.takes_frames
            for o, own in zip(objectives, leaves, strict=True)
            for leaf in own
        ),
        order,
        np.array([costs[level].has_guide for level in order.guided], np.bool_),
        decoder,
        settings["edit"],
        settings["max_step"],
        settings["max_deviation"],
        settings["on_violation"] == "hold",
        settings["compile"],
        isinstance(decoder, Function)
        or not all(isinstance(leaf, KernelCost) for own in leaves for leaf in own),
    )


def _checked_objectives(objectives: Iterable[Objective], _: str) -> tuple[Objective, ...]:
    example = '[ls.Objective("name", cost)]'
    checked = tuple(objectives) if isinstance(objectives, Iterable) else ()
    if not checked or not all(isinstance(objective, Objective) for objective in checked):
        raise InputError(f"objectives must list at least one Objective, like {example}.")
    names = [objective.name for objective in checked]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"Two objectives are named {name!r}. Give each its own name.")
    for level, objective in enumerate(checked):
        cost = objective.cost
        if isinstance(cost, BaseCost) and (reason := cost.check_rank(checked[level + 1 :])):
            raise InputError(f"{objective.label} {reason}. Move it below that objective.")
    guided = [objective.name for objective in checked if objective.guide]
    if len(guided) > MAX_GUIDED_LEVELS:
        raise InputError(
            f"At most {MAX_GUIDED_LEVELS} objectives can guide, but {len(guided)} do. Let some "
            "share a level, with ls.costs.Worst or ls.costs.Sum, or "
            f"pass guide=False to the lowest: {guided[MAX_GUIDED_LEVELS:]}."
        )
    return checked


def _checked_decoder(decoder: object, name: str) -> Decoder:
    if decoder is None:
        return Absolute()
    if callable(decoder) and not isinstance(decoder, Decoder | type):
        return Function(decoder)
    checked: Decoder = checks.instance(decoder, name, Decoder, "ls.decoders.Deltas()")
    return checked


def _checked_policy(value: str, name: str) -> str:
    checks.one_of(value, name, ("raise", "hold", "best"))
    return value


def _checked_observers(observers: Iterable[object], name: str) -> list[object]:
    return [
        checks.instance(observer, "An observer", Callable, "ls.recording.Recorder(path)")
        for observer in checks.instance(observers, name, Iterable, "[recorder]")
    ]


def _positive_or_none(value: float | None, name: str) -> float | None:
    return None if value is None else checks.positive(value, name)


def _checked_rounds(rounds: int | None, name: str) -> int | None:
    return None if rounds is None else checks.whole_number(rounds, name, least=1, most=MAX_ROUNDS)


checked_count = partial(checks.whole_number, least=0, most=MAX_ITERATIONS)
CHECKS: dict[str, Callable[[Any, str], object]] = {
    "objectives": _checked_objectives,
    "max_step": _positive_or_none,
    "decoder": _checked_decoder,
    "edit": lambda edit, name: checks.instance(edit or Smooth(), name, Edit, "ls.edits.Spline()"),
    "rule": lambda rule, name: checks.instance(
        rule or ScaleFree(), name, Rule, "ls.rules.ScaleFree()"
    ),
    "iterations": checked_count,
    "rounds": _checked_rounds,
    "redraws": partial(checks.whole_number, least=0, most=MAX_REDRAWS),
    "max_deviation": _positive_or_none,
    "on_violation": _checked_policy,
    "compile": lambda value, _: bool(value),
    "time_budget": _positive_or_none,
    "observers": _checked_observers,
}
"""For each setting, a function of its value and name that gives the value to keep."""
