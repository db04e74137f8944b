"""What ends a call before its iterations have run out."""

import time
from abc import ABC, abstractmethod


class Budget(ABC):
    """A limit on one call.

    Attributes:
        has_refused: Whether it has cut the refinement short.
    """

    has_refused = False

    def allows_another(self, used: int) -> bool:
        """Whether one more iteration may follow the `used` ones. Ask once before each."""
        self.has_refused = self.has_refused or not self._has_room(used)
        return not self.has_refused

    @property
    def seconds_left(self) -> float:
        """The time that remains for other work."""
        return 0.0

    def resume(self) -> None:  # noqa: B027
        """Say that other work has ended, whose time tells nothing of an iteration's."""

    @abstractmethod
    def _has_room(self, used: int) -> bool: ...


class Deadline(Budget):
    """Keeps a call within its time budget. It starts when it is made."""

    def __init__(self, seconds: float) -> None:
        self._last = time.perf_counter()
        self._end, self._longest = self._last + seconds, 0.0

    @property
    def seconds_left(self) -> float:
        return self._end - time.perf_counter() - 2 * self._longest

    def resume(self) -> None:
        self._last = time.perf_counter()

    def _has_room(self, used: int) -> bool:
        """The iteration must fit, and the selection after it."""
        now = time.perf_counter()
        self._longest, self._last = max(self._longest, now - self._last), now
        return now + 2 * self._longest < self._end


class IterationBudget(Budget):
    """Stops after `most` iterations in all, to repeat a call that a deadline cut short."""

    def __init__(self, most: int) -> None:
        self._most = most

    def _has_room(self, used: int) -> bool:
        return used < self._most
