"""Asking a policy again, when none of its candidates is fit."""

import time
import zlib
from collections.abc import Callable, Sequence
from typing import Any, Generic

import numpy as np
import torch
from torch import Tensor

from lexsteer.core.arrays import ArrayT, Flags, to_kind, to_numpy, to_tensor, where_rows


class Draws(Generic[ArrayT]):
    """A policy's candidates, and the `redraw` of `Steerer.steer` for them. Making one draws once.

    Args:
        draw: Gives new candidates `(N, T, A)` or `(B, N, T, A)`. It gets the draw's number, from 0.

    Attributes:
        candidates: Each robot's latest. Robots that have a fit one keep theirs.
    """

    def __init__(self, draw: Callable[[int], ArrayT]) -> None:
        began = time.perf_counter()
        self._draw: Callable[[int], ArrayT] = draw
        self.candidates: ArrayT = draw(0)
        self._seconds = time.perf_counter() - began
        self._drawn: list[ArrayT] = [self.candidates]
        self._redrawn: list[Flags] = []

    def __call__(self, is_unfit: Flags, seconds_left: float) -> ArrayT | None:
        """Draw again for the robots that are unfit, unless that would take too long."""
        if seconds_left < self._seconds:
            return None
        self._drawn.append(self._draw(len(self._drawn)))
        self._redrawn.append(is_unfit)
        latest: ArrayT = self.latest(self._drawn)
        self.candidates = latest
        return latest

    def latest(self, by_draw: Sequence[Any]) -> Any:
        """Of something that each draw has, with a leading B in a batch: each robot's latest."""
        merged = by_draw[0]
        for is_new, drawn in zip(self._redrawn, by_draw[1:], strict=True):
            if is_new.all():
                merged = drawn
            else:
                new, old = to_tensor(drawn, "A draw"), to_tensor(merged, "A draw")
                merged = to_kind(where_rows(torch.tensor(is_new).to(new.device), new, old), drawn)
        return merged


def noise_for(number: int, noise: Tensor) -> Tensor:
    """Standard normal noise for a draw. The first gets `noise`, and the others follow from it."""
    if number == 0:
        return noise
    rng = np.random.default_rng([number, zlib.crc32(to_numpy(noise).tobytes())])
    return torch.from_numpy(rng.standard_normal(noise.shape)).to(noise)
