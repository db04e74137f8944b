"""Keeping a call within its time budget."""

import time
from collections import defaultdict, deque
from collections.abc import Hashable
from functools import partial
from statistics import median_low

_SAFETY = 1.15
# Reading the input, the first scoring and the selection take about as long as these iterations.
_FIXED_WORK = 4
_REMEMBERED_CALLS = 5


class Deadline:
    """For the eager loop, which can look at the clock. It starts when it is made."""

    def __init__(self, seconds: float) -> None:
        self._last = time.perf_counter()
        self._end, self._longest = self._last + seconds, 0.0
        self.has_refused = False

    def allows_another(self) -> bool:
        """Whether one more iteration fits, and the selection after it. Ask once before each."""
        now = time.perf_counter()
        self._longest, self._last = max(self._longest, now - self._last), now
        self.has_refused = now + 2 * self._longest >= self._end
        return not self.has_refused


class Pace:
    """For the compiled loop, which cannot: how many iterations fitted in the last few calls."""

    def __init__(self) -> None:
        self._seconds_each: dict[Hashable, deque[float]] = defaultdict(
            partial(deque, maxlen=_REMEMBERED_CALLS)
        )

    def iterations(self, kind: Hashable, seconds: float, most: int) -> int:
        """How many a call of this `kind` can run, from 1 up to `most`."""
        known = list(self._seconds_each[kind])
        if len(known) < 2:  # The first call compiled, and tells nothing.
            return most
        return max(1, min(most, int(seconds / (_SAFETY * median_low(known))) - _FIXED_WORK))

    def observe(self, kind: Hashable, iterations: int, seconds: float) -> None:
        """Note what a call took."""
        self._seconds_each[kind].append(seconds / (iterations + _FIXED_WORK))
