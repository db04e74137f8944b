"""Every mistake gets an error that names its cause and the next step."""

import pytest
import torch
from scenes import pillar, smooth, wavy_paths

import lexsteer as ls

FOREIGN = torch.ones((), requires_grad=True)


@pytest.mark.parametrize(
    ("cost", "message"),
    [
        (lambda path: 1 / 0, "raised ZeroDivisionError"),
        (lambda path: path.sum(), r"one cost for each candidate: shape \(8,\)"),
        (lambda path: path.sum(-1), r"returned shape \(8, 16\)"),
        (lambda path: None, "returned None"),
        (lambda path: path.detach().sum((1, 2)), "no gradient.*guide=False"),
        (lambda path: (path > 0).sum((1, 2)), "no gradient"),
        (lambda path: FOREIGN * torch.ones(len(path)), "no gradient"),
        (lambda path: path.detach().numpy().sum((1, 2)), "no gradient"),
        (lambda path: torch.special.airy_ai(path).sum((1, 2)), "gradient|differentiated"),
        (lambda path, goal: path, r"needs the context entry 'goal'.*context=\{'goal'"),
        (ls.costs.Clearance(spheres=[[0, 0, 0, 1]]), r"shape \(K, 3\)"),
    ],
)
def test_a_faulty_cost_is_named(cost, message):
    steerer = ls.Steerer([pillar(), ls.Objective("mine", cost)], max_step=0.1)
    with pytest.raises(ls.LexsteerError, match=f"(?s)Objective 'mine'.*({message})"):
        steerer.steer(wavy_paths())


def test_a_cost_that_only_selects_needs_no_gradient():
    counted = ls.Objective("count", lambda path: (path.numpy()[..., 1] > 0).sum(-1), guide=False)
    decision = ls.Steerer([counted, smooth()], max_step=0.1).steer(wavy_paths())
    assert decision.costs[decision.index, 0] <= decision.costs_before[:, 0].min()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pillar(tolerance=-1), "'pillar': the tolerance must be zero or more"),
        (lambda: pillar(tolerance=torch.nan), "finite number"),
        (lambda: pillar(target="0"), "finite number"),
        (lambda: smooth(hard=True), "'smooth' is hard, but has no target"),
        (lambda: smooth(steps=(0, 4)), r"slice\(0, 8\)"),
        (lambda: ls.Objective("a", ls.costs.Smoothness), "function or an instance"),
        (lambda: ls.Objective(len, "a"), "name must be text"),
        (lambda: ls.Steerer([], max_step=1), "at least one Objective"),
        (lambda: ls.Steerer([len], max_step=1), "at least one Objective"),
        (lambda: ls.Steerer([smooth(), smooth()], max_step=1), "Two objectives are named 'smooth'"),
        (
            lambda: ls.Steerer([ls.Objective(f"c{k}", sum) for k in range(9)], max_step=1),
            r"guide=False.*'c8'",
        ),
        (lambda: ls.Steerer([smooth()], max_step=0), "max_step must be above zero"),
        (lambda: ls.Steerer([smooth()], max_step=1, iterations=1.5), "whole number"),
        (lambda: ls.Steerer([smooth()], max_step=1, on_violation="hols"), "Did you mean 'hold'"),
        (lambda: ls.Steerer([smooth()], max_step=1, rule=ls.rules.ScaleFree), r"ScaleFree\(\)"),
        (lambda: ls.Steerer([smooth()], max_step=1, decoder=ls.decoders.Deltas), r"Deltas\(\)"),
        (
            lambda: ls.Steerer([smooth()], max_step=1, rule=ls.rules.WeightedSum([1, 2], 1)),
            "one weight for each",
        ),
        (lambda: ls.edits.Spline(3), "at least 4"),
        (lambda: ls.rules.DynamicBarrier(0.1, alpha=-1), "alpha must be zero or more"),
    ],
)
def test_bad_settings_are_refused_at_once(make, message):
    with pytest.raises(ls.InputError, match=message):
        make()


@pytest.mark.parametrize(
    ("options", "candidates", "context", "message"),
    [
        ({}, torch.zeros(0, 4, 2), None, "empty"),
        ({}, torch.zeros(4, 2), None, r"chunk\[None\]"),
        ({}, torch.zeros(2, 4, 2, dtype=torch.long), None, "floating point"),
        ({}, [[[1.0]], [[1.0], [2.0]]], None, "regular array"),
        ({}, torch.zeros(2, 4, 2), [1], "context must be a dict"),
        ({}, torch.zeros(2, 4, 2), {"origin": ls.per_robot(torch.zeros(2, 2))}, "no robot axis"),
        ({}, torch.zeros(3, 2, 4, 2), {"origin": ls.per_robot(torch.zeros(2, 2))}, "hold 3 robots"),
        ({}, torch.zeros(2, 2, 4, 2), {"origin": torch.zeros(2, 2)}, "ls.per_robot"),
        (
            {},
            torch.zeros(2, 4, 2),
            {"orgin": [0, 0]},
            "'orgin', while The decoder looks for 'origin'",
        ),
        ({}, torch.zeros(2, 4, 2), {"origin": [0, None]}, "numbers in a regular array"),
        ({"on_violation": "hold"}, torch.zeros(2, 4, 2), None, "where the robot is"),
        ({"on_violation": "hold", "decoder": torch.sin}, torch.zeros(2, 4, 2), None, "hold=..."),
        ({"decoder": lambda a: a.sum()}, torch.zeros(2, 4, 2), None, "decoder must return"),
        ({"decoder": lambda a: a.detach()}, torch.zeros(2, 4, 2), None, "decoder has no gradient"),
        ({}, torch.full((2, 4, 2), torch.nan), None, "'smooth' cannot be scored"),
    ],
)
def test_bad_calls_are_refused(options, candidates, context, message):
    with pytest.raises(ls.LexsteerError, match=message):
        ls.Steerer([smooth()], max_step=0.1, **options).steer(candidates, context=context)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"on": "tip"}, "must be one of 'path'"),
        ({"steps": slice(20, 30)}, "none of the 16 waypoints"),
    ],
)
def test_an_objective_that_would_see_nothing_is_refused(options, message):
    with pytest.raises(ls.InputError, match=f"'smooth'.*{message}"):
        ls.Steerer([smooth(**options)], max_step=0.1).steer(wavy_paths())
