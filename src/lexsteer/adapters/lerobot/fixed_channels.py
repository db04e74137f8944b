"""Channels that never varied in the data set. The postprocessor gives them one value, always."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from lexsteer.adapters.base import chosen
from lexsteer.adapters.lerobot.units import ActionUnits
from lexsteer.core.decision import Decision
from lexsteer.core.errors import ViolationError
from lexsteer.steerer import Steerer


def as_executed(
    decision: Decision[Tensor], steerer: Steerer, units: ActionUnits, context: Mapping[str, Any]
) -> Decision[Tensor]:
    """The batched decision, made to describe what will leave the postprocessor.

    Edits leave such a channel alone, but the stand-still action may give it another value.

    Raises:
        ViolationError: With the channel's own value, the action misses a hard objective.
    """
    action = torch.where(units.scale == 0, units.offset, decision.action[:, None])
    if torch.equal(action[:, 0], decision.action):
        return decision
    scored = steerer.refine(action, context=context, iterations=0)
    allowed = [
        torch.inf if objective.target is None else objective.target + objective.tolerance
        for objective in decision.objectives
    ]
    costs = scored.costs[:, 0]
    is_no_worse = decision.satisfied & (costs <= chosen(decision, decision.costs))
    satisfied = is_no_worse | (costs <= costs.new_tensor(allowed))
    parts: dict[str, Any] = {}
    for name, own in (("candidates", action), ("paths", scored.paths), ("costs", scored.costs)):
        parts[name] = getattr(decision, name).clone()
        parts[name][torch.arange(len(action)), decision.index] = own[:, 0]
    executed = replace(decision, action=action[:, 0], satisfied=satisfied, **parts)

    # The decoder's limits may also have moved the channel before the action was checked.
    is_lost = decision.satisfied & ~satisfied & ~decision.held[:, None]
    for level, objective in enumerate(decision.objectives):
        if objective.hard and is_lost[:, level].any() and steerer.on_violation != "best":
            raise ViolationError(
                f"{objective.label} is met only with another value in an action channel that "
                "never varied in the data set. Widen the decoder's limits to include its value.",
                executed,
            )
    return executed
