"""Refining a large batch in blocks, which fit the cache and run on all cores."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from typing import TypeVar

import numpy as np
import torch

from lexsteer.core.arrays import Indices
from lexsteer.core.loop import Refined, refine
from lexsteer.core.problem import Problem, Setup, Task
from lexsteer.core.rule import Rule

Block = TypeVar("Block")
Result = TypeVar("Result")

# Candidates in a block. With fewer, threads would spend their time waiting for each other.
_LEAST, _MOST = 128, 512
LARGE_BATCH = 2 * _LEAST


def refine_in_blocks(setup: Setup, task: Task, rule: Rule, iterations: int) -> tuple[Refined, int]:
    """As `loop.refine`, for a large batch. It uses as many threads as PyTorch does."""

    def refine_block(block: Task) -> tuple[Refined, int]:
        return refine(Problem(setup, block, steers=iterations > 0), rule, iterations)

    blocks = _split(task, _block_size(len(task.candidates)))
    parts, counts = zip(*_on_all_cores(refine_block, blocks), strict=True)
    return Refined(*map(np.concatenate, zip(*parts, strict=True))), max(counts)


def search_in_blocks(search: Callable[[Indices], int], leaders: Indices, plans: int) -> int:
    """The most that `search` gives for any block of `leaders`, each with so many `plans`."""
    size = max(_block_size(len(leaders) * plans) // plans, 1)
    return max(_on_all_cores(search, np.split(leaders, range(size, len(leaders), size))))


def _block_size(candidates: int) -> int:
    return min(max(math.ceil(candidates / torch.get_num_threads()), _LEAST), _MOST)


def _on_all_cores(work: Callable[[Block], Result], blocks: list[Block]) -> list[Result]:
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(work, blocks))


def _split(task: Task, size: int) -> list[Task]:
    """Blocks of about `size` candidates, in order: several whole robots, or a part of one."""
    robots = task.context.robots or 1
    by_robot = task.candidates.reshape(robots, -1, *task.candidates.shape[1:])
    together = max(size // by_robot.shape[1], 1)
    blocks = []
    for robot, first in product(range(0, robots, together), range(0, by_robot.shape[1], size)):
        own = slice(robot, robot + together)
        candidates = by_robot[own, first : first + size].reshape(-1, *by_robot.shape[2:])
        blocks.append(task.of_robots(own, candidates))
    return blocks
