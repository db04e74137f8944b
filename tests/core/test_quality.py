"""The default rule's heuristics. They keep no promise, so only the results show a broken one."""

import numpy as np
import torch
from scenes import pillar, wavy_paths

import lexsteer as ls
from lexsteer.benchmarks.toy import objectives
from lexsteer.benchmarks.toy.world import START, Scene

ALONG = np.arange(1, 33)[:, None] / 32


def toy_figures(seeds):
    """The share of candidates in a wall, their mean lawn, the chosen ones' lawn and detour."""
    steerer = ls.Steerer(
        objectives.objectives(), max_step=0.3, edit=objectives.EDIT, rounds=1, on_violation="best"
    )
    scenes = [Scene.draw(seed) for seed in seeds]
    bends = np.random.default_rng(seeds[0]).normal(0, (1.2, 0.6, 0.3), (len(scenes), 16, 3))
    paths = np.array([ALONG * scene.goal for scene in scenes])[:, None].repeat(16, axis=1)
    paths[..., 1] += bends @ np.sin(np.pi * ALONG * (1, 2, 3)).T
    own = {key: ls.per_robot([getattr(s, key) for s in scenes]) for key in ("walls", "lawns")}
    decision = steerer.steer(paths, context={"origin": START, **own})
    _, lawn, detour = decision.costs[np.arange(len(scenes)), decision.index].mean(axis=0)
    return (decision.costs[..., 0] > 0.01).mean(), decision.costs[..., 1].mean(), lawn, detour


def test_the_toy_is_mended_as_well_as_it_was():
    # The figures are 0.090, 2.06, 0.216 and 2.14. Without waiting for an opposed level the chosen
    # lawn is 0.356, and without the overshoot 0.229. Without waiting for a level that is nearly
    # mended, 0.110 stay in a wall, and 0.100 if strides never grow back.
    in_a_wall, mean_lawn, chosen_lawn, detour = toy_figures(range(1000))
    assert in_a_wall < 0.097
    assert mean_lawn < 2.12
    assert chosen_lawn < 0.226
    assert detour < 2.25


def test_a_lower_level_slides_along_a_higher_one_and_settles():
    paths = wavy_paths(256, dtype=torch.float64)
    short = ls.Steerer([pillar(), ls.Objective("short", ls.costs.PathLength())], max_step=0.1)
    # It is 0.037, and 0.046 if a met level keeps no margin.
    assert short.refine(paths, context={"origin": [0, 0]}).costs[:, 1].mean() < 0.041

    bowl = ls.Objective("bowl", lambda path: (path - 0.3).square().sum((-2, -1)))
    steerer = ls.Steerer([bowl], max_step=0.2, edit=ls.edits.Direct())
    # It is 5e-5, and 3e-4 if a gradient that turns round does not halve the stride.
    assert steerer.refine(0.3 * torch.randn(64, 8, 2)).costs.mean() < 1.2e-4
