"""The default rule's heuristics. They keep no promise, so only the results show a broken one."""

import numpy as np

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
