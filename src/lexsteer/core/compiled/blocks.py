"""Refining a large batch in blocks, each of which fits the processor's cache.

Compiled code holds all the results of an iteration at once. For thousands of candidates, fetching
that memory from the system would take longer than the arithmetic.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from lexsteer.core.refinement import Refined

_NUMBERS = 8192  # in the chunks of one block
_FEW_THREADS = 4  # More of them do better by sharing the whole batch.


def split(candidates: Tensor, robots: int) -> list[Tensor]:
    """The rows of `candidates` `(M, T, A)` in each block, or no blocks if one would do.

    Each block has as many of every robot's candidates. The last overlaps the one before it, so
    that all have one shape.
    """
    count = len(candidates) // robots
    size = max(1, _NUMBERS * count // candidates.numel())
    if count <= 4 * size or not candidates.is_cpu or torch.get_num_threads() > _FEW_THREADS:
        return []
    rows = torch.arange(len(candidates)).view(robots, count)
    firsts = [*range(0, count - size, size), count - size]
    return [rows[:, first : first + size].flatten() for first in firsts]


def merge(blocks: list[Tensor], parts: Sequence[Refined]) -> Refined:
    """The whole batch's results, from those of the `blocks`."""
    rows = torch.cat(blocks)
    places = rows.new_empty(int(rows.max()) + 1)
    places[rows] = torch.arange(len(rows))
    return Refined(*[torch.cat(fields)[places] for fields in zip(*parts, strict=True)])
