"""Refining a large batch in blocks, which fit the cache and run on all cores."""

import math
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import torch

from lexsteer.core.loop import Refined, refine
from lexsteer.core.problem import Problem, Setup, Task
from lexsteer.core.rule import Rule

# Candidates in a block. With fewer, threads would spend their time waiting for each other.
_LEAST, _MOST = 128, 512
LARGE_BATCH = 2 * _LEAST


def refine_in_blocks(setup: Setup, task: Task, rule: Rule, iterations: int) -> tuple[Refined, int]:
    """As `loop.refine`, for a large batch. It uses as many threads as PyTorch does."""

    def refine_block(block: Task) -> tuple[Refined, int]:
        return refine(Problem(setup, block, steers=iterations > 0), rule, iterations)

    threads = torch.get_num_threads()
    size = min(max(math.ceil(len(task.candidates) / threads), _LEAST), _MOST)
    with ThreadPoolExecutor(threads) as pool:
        parts, counts = zip(*pool.map(refine_block, _split(task, size)), strict=True)
    return Refined(*map(np.concatenate, zip(*parts, strict=True))), max(counts)


def _split(task: Task, size: int) -> list[Task]:
    """Blocks of about `size` candidates, in order: several whole robots, or a part of one."""
    robots = task.context.robots or 1
    by_robot = task.candidates.reshape(robots, -1, *task.candidates.shape[1:])
    together = max(size // by_robot.shape[1], 1)
    blocks = []
    for robot, first in product(range(0, robots, together), range(0, by_robot.shape[1], size)):
        own = slice(robot, robot + together)
        blocks.append(
            task._replace(
                candidates=by_robot[own, first : first + size].reshape(-1, *by_robot.shape[2:]),
                context=task.context.of_robots(own),
                limits=task.limits
                if task.limits is None or len(task.limits) == 1
                else task.limits[own],
            )
        )
    return blocks
