import pytest
import torch
from scenes import RULES, furthest, pillar, smooth, wavy_paths

import lexsteer as ls

POINT = torch.tensor([[[1.0, 2.0]]], dtype=torch.float64)


def linear(name, slope, **options):
    return ls.Objective(
        name, lambda path: (path[..., 0, :] * path.new_tensor(slope)).sum(-1), **options
    )


def one_step(objectives, rule, max_step=100.0):
    refined = ls.Steerer(objectives, max_step=max_step, rule=rule, iterations=1).refine(POINT)
    return (refined.candidates - POINT).flatten().tolist(), refined.multipliers[0].tolist()


@pytest.mark.parametrize(
    ("target", "alpha", "beta", "required"),
    [
        (0.0, 0.5, 9.0, 1.0),
        (0.0, 100.0, 0.5, 2.0),
        (None, 0.0, 0.75, 3.0),
        (0.0, 0.0, 1.0, 0.0),
        (5.0, 1.0, 1.0, 0.0),
    ],
)
def test_the_barrier_takes_the_step_of_the_formula(target, alpha, beta, required):
    objectives = [linear("top", [2.0, 0.0], target=target), linear("lower", [-1.0, 1.0])]
    step, multipliers = one_step(objectives, ls.rules.DynamicBarrier(0.1, alpha, beta))
    multiplier = (required + 2) / 4
    assert step == pytest.approx([-0.1 * (2 * multiplier - 1), -0.1])
    assert multipliers == pytest.approx([0.1 * multiplier, 0.1])


def test_the_barrier_lets_a_clear_path_approach_an_obstacle():
    clearance = ls.Objective("far", ls.costs.Clearance(spheres=[[9.0, 2.0, 1.0]]))
    step, _ = one_step([clearance, linear("on", [-1.0, 0.0])], ls.rules.DynamicBarrier(0.1))
    assert step == pytest.approx([0.1, 0.0])


def test_the_weighted_sum_descends_the_costs_that_are_above_target():
    objectives = [
        linear("a", [1.0, 0.0]),
        linear("b", [0.0, 1.0]),
        linear("c", [1.0, 1.0], target=9),
    ]
    step, _ = one_step(objectives, ls.rules.WeightedSum([3, 4, 5], 0.1))
    assert step == pytest.approx([-0.3, -0.4])


def test_the_trust_region_shortens_the_step_without_turning_it():
    objectives = [linear("a", [1.0, 0.0]), linear("b", [0.0, 1.0])]
    step, _ = one_step(objectives, ls.rules.WeightedSum([3, 4], 1.0), max_step=0.5)
    assert step == pytest.approx([-0.3, -0.4])


@pytest.mark.parametrize("rule", RULES)
def test_every_rule_clears_an_obstacle(rule, device):
    steerer = ls.Steerer([pillar(tolerance=0.01), smooth()], max_step=0.1, rule=RULES[rule](2))
    decision = steerer.steer(wavy_paths(device=device)[1:])
    assert decision.costs_before[:, 0].min() > 0.01
    assert decision.satisfied.all()


@pytest.mark.parametrize("rule", ["scale-free", "barrier"])
def test_eight_levels_keep_their_order(rule):
    """Level k wants coordinate k // 2 at +1 or -1; each odd level opposes the one above."""
    objectives = [
        ls.Objective(f"{k}", lambda p, k=k: 1 - (-1) ** k * p[..., 0, k // 2], target=0.0)
        for k in range(8)
    ]
    steerer = ls.Steerer(objectives, max_step=0.3, rule=RULES[rule](8), iterations=60)
    action = steerer.steer(torch.zeros(1, 1, 4)).action
    torch.testing.assert_close(action, torch.ones(1, 4), atol=0.03, rtol=0)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    "costs",
    [
        (lambda p: 0 * p.sum((1, 2)), lambda p: 0 * p.sum((1, 2))),
        (lambda p: p.sum((1, 2)), lambda p: 3 * p.sum((1, 2))),
        (lambda p: p.sum((1, 2)), lambda p: -3 * p.sum((1, 2))),
        (lambda p: (p - p.detach()).abs().sqrt().sum((1, 2)), lambda p: p.sum((1, 2))),
        (lambda p: 1e37 * p.sum((1, 2)), lambda p: 1e-42 * p[:, 0, 0]),
        (lambda p: (p[:, 0, 0] - 0.24).log(), lambda p: p.sum((1, 2))),
    ],
    ids=["zero", "parallel", "opposed", "nan", "extreme", "undefined nearby"],
)
def test_degenerate_gradients_never_give_nan(rule, costs, device):
    objectives = [ls.Objective(name, cost) for name, cost in zip("ab", costs, strict=True)]
    paths = wavy_paths(device=device)
    decision = ls.Steerer(objectives, max_step=0.1, rule=RULES[rule](2)).steer(paths)
    assert furthest(decision.candidates, paths).max() <= 1.5001
    assert not decision.costs.isnan().any()


def test_the_default_rule_slides_along_a_hinge():
    inside = ls.Objective("disc", lambda path: (path[..., 0, :].norm(dim=-1) - 1).relu(), target=0)
    steerer = ls.Steerer(
        [inside, ls.Objective("goal", ls.costs.GoalDistance([3, 0]))], max_step=0.3, iterations=30
    )
    decision = steerer.steer(torch.tensor([[[0.0, 0.99]]]))
    assert decision.costs[0].tolist() == pytest.approx([0.0, 2.0], abs=0.03)
    assert decision.satisfied.all()


def test_the_default_rule_converges_on_a_cost_without_a_target():
    bowl = ls.Objective("bowl", lambda path: (path - 0.3).square().sum((-2, -1)))
    steerer = ls.Steerer([bowl], max_step=0.2, edit=ls.edits.Direct(), iterations=40)
    decision = steerer.steer(0.3 * torch.randn(4, 8, 2))
    assert (decision.candidates - 0.3).abs().max() < 1e-3


def test_a_level_does_not_wait_for_one_that_it_does_not_oppose():
    objectives = [linear("far", [1.0, 0.0], target=-50), linear("near", [0.0, 1.0], target=1.5)]
    assert ls.Steerer(objectives, max_step=0.1).steer(POINT).satisfied.tolist() == [False, True]
