"""Steps that follow from the size of the proposal."""

import numpy as np
import pytest
import torch
from scenes import furthest, pillar, smooth, wavy_paths

import lexsteer as ls


@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_the_unit_of_length_does_not_matter(scale):
    paths = wavy_paths(dtype=torch.float64)
    plain = ls.Steerer([pillar(hard=True), smooth()]).steer(paths)
    scaled = ls.costs.Clearance(spheres=[[2 * scale, 0, 0.5 * scale]])
    other = ls.Steerer([ls.Objective("pillar", scaled, hard=True), smooth()]).steer(scale * paths)
    torch.testing.assert_close(other.action / scale, plain.action)


def test_each_candidate_steps_by_a_share_of_its_own_way():
    paths = torch.linspace(0, 1, 9)[:, None] * torch.tensor([[[1.0, 0]], [[10, 0]], [[0, 0]]])
    paths[2, 3] = torch.nan
    left = ls.Objective("left", lambda path: -path[..., 1].sum(-1))
    moved = furthest(ls.Steerer([left], iterations=1).refine(paths).candidates, paths)
    assert moved[:2].tolist() == pytest.approx([0.05, 0.5])


@pytest.mark.parametrize("creep", [0.0, 1e-4])
def test_a_robot_that_stands_still_gets_out_of_the_way(creep):
    cart = ls.costs.Clearance(spheres=[[3, 0.1, 0.4]], sphere_velocities=[[-2, 0]])
    steerer = ls.Steerer(
        [ls.Objective("cart", cart, hard=True)], decoder=ls.decoders.Deltas(rate=10)
    )
    path = steerer.steer(np.full((1, 20, 2), creep)).paths[0]
    assert 0.25 < abs(path).max() < 1


def test_a_far_goal_does_not_make_a_slow_robot_leap():
    goal = ls.Objective("goal", ls.costs.GoalDistance([50, 0]), target=0.1)
    paths = 0.025 * wavy_paths()
    decision = ls.Steerer([pillar(), goal]).steer(paths)
    assert 0.05 < furthest(decision.candidates, paths).max() < 0.1


def test_a_plan_deep_in_a_zone_is_refused_and_not_thrown_out_of_it():
    zone = ls.Objective("zone", ls.costs.KeepOut(spheres=[[2, 1, 50]]), hard=True)
    with pytest.raises(ls.ViolationError, match="follows from the proposal's size"):
        ls.Steerer([zone]).steer(wavy_paths())
