"""What another steerer would have chosen, on recorded candidates."""

from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike

import numpy as np

from lexsteer.core.arrays import to_numpy
from lexsteer.core.budget import IterationBudget
from lexsteer.core.decision import Call
from lexsteer.core.errors import CostError, InputError, ViolationError
from lexsteer.recording.calls import Recorded, read
from lexsteer.steerer import Steerer

_INPUTS = ("context", "values", "frozen_rows", "limits")


@dataclass(frozen=True, eq=False)
class Replayed:
    """One call as it was `recorded`, and as it went `now`."""

    recorded: Recorded
    now: Call

    @property
    def change(self) -> float:
        """The greatest difference between the two actions, in their own units."""
        before, after = (to_numpy(call.decision.action) for call in (self.recorded, self.now))
        return float(np.abs(np.nan_to_num(after) - np.nan_to_num(before)).max())


def replay(path: str | PathLike[str], steerer: Steerer) -> Iterator[Replayed]:
    """Steer each recorded call again, with its candidates, context, values and limits.

    The robot's later observations stay those that followed the recorded choice. A call that a time
    budget cut short is given as many iterations, so an unchanged steerer repeats itself exactly.
    """
    for number, recorded in enumerate(read(path)):
        budget = IterationBudget(recorded.decision.iterations) if recorded.was_cut_short else np.inf
        inputs = {key: getattr(recorded, key) for key in _INPUTS}
        try:
            decision = steerer.steer(recorded.candidates, time_budget=budget, **inputs)
            refused = False
        except ViolationError as error:
            decision, refused = error.decision, True
        except (InputError, CostError) as error:
            raise type(error)(f"Decision {number} in {path}: {error}") from error
        now = Call(
            recorded.candidates, decision=decision, refused=refused, was_cut_short=False, **inputs
        )
        yield Replayed(recorded, now)
