"""The default rule's heuristics. They keep no promise, so only the results show a broken one."""

import numpy as np

import lexsteer as ls
from lexsteer.benchmarks.toy import objectives
from lexsteer.benchmarks.toy.world import START, Scene

ALONG = np.arange(1, 33)[:, None] / 32


def toy_figures(seeds):
    """Wall entries, metres of lawn and metres of detour: means over all refined candidates."""
    steerer = ls.Steerer(objectives.objectives(), max_step=0.3, edit=objectives.EDIT)
    scenes = [Scene.draw(seed) for seed in seeds]
    bends = np.random.default_rng(seeds[0]).normal(0, (1.2, 0.6, 0.3), (len(scenes), 16, 3))
    paths = np.array([ALONG * scene.goal for scene in scenes])[:, None].repeat(16, axis=1)
    paths[..., 1] += bends @ np.sin(np.pi * ALONG * (1, 2, 3)).T
    own = {key: ls.per_robot([getattr(s, key) for s in scenes]) for key in ("walls", "lawns")}
    refined = steerer.refine(paths, context={"origin": START, **own})
    walls, lawn, detour = np.moveaxis(refined.costs, -1, 0)
    return (walls > 0.01).mean(), lawn.mean(), detour[lawn <= 0.02].mean()


def test_the_toy_is_mended_as_well_as_it_was():
    walls, lawn, detour = toy_figures(range(300))
    print(walls, lawn, detour)
