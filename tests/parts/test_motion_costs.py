"""Speed and acceleration limits, following a route, and consistency between plans."""

import numpy as np
import pytest
import torch
from scenes import pillar, wavy_paths

import lexsteer as ls
from lexsteer.costs import AccelerationLimit, Consistency, FollowPath, SpeedLimit

PATH = torch.tensor([[0.1, 0.0], [0.3, 0.0], [0.3, 0.4]])
ROUTE = [[0.0, -1.0], [0.0, 0.0], [2.0, 1.0]]


def test_values_are_in_physical_units():
    assert SpeedLimit(1.5, dt=0.2)(PATH) == pytest.approx(0.5)
    assert SpeedLimit(1.5, dt=0.2)(PATH, lead_in=[-0.9, 0]) == pytest.approx(3.5)
    assert AccelerationLimit(0, dt=0.1)(PATH) == pytest.approx(0.2**0.5 * 100)
    assert AccelerationLimit(0, dt=1, motion=[-2, 0])(PATH, lead_in=[0, 0]) == pytest.approx(2.1)
    assert FollowPath([[0, 1], [0.2, 1], [0.2, 1]])(PATH) == pytest.approx(
        (1 + 1.01**0.5 + 0.37**0.5) / 3
    )
    assert Consistency(1)(PATH, previous_path=PATH) == pytest.approx(0.3)
    assert (
        Consistency(1)(PATH, previous_path=None)
        == Consistency(1)(PATH, previous_path=PATH * np.nan)
        == 0
    )


@pytest.mark.parametrize(
    "cost",
    [SpeedLimit(1, dt=0.5), AccelerationLimit(1, dt=0.5), FollowPath(ROUTE), Consistency(1, ROUTE)],
)
def test_gradients_match_finite_differences(cost):
    assert torch.autograd.gradcheck(
        cost, torch.randn(5, 4, 2, dtype=torch.float64, requires_grad=True)
    )


def test_limits_hold_while_a_goal_pulls():
    objectives = [
        ls.Objective("speed", SpeedLimit(1.0, dt=0.1), hard=True),
        ls.Objective("acceleration", AccelerationLimit(4.0, dt=0.1), hard=True),
        ls.Objective("goal", ls.costs.GoalDistance([5, 0])),
    ]
    steerer = ls.Steerer(objectives, max_step=0.1, decoder=ls.decoders.Deltas(), iterations=40)
    action = steerer.steer(0.1 * torch.randn(8, 10, 2)).action
    assert action.norm(dim=1).max() <= 0.1 + 1e-6
    assert action[:, 0].sum() > 0.6


def sides_chosen(objectives):
    """Replan 20 times between equally good ways above and below the pillar."""
    steerer, previous, sides = ls.Steerer(objectives, max_step=0.1, iterations=0), None, []
    for _ in range(20):
        paths = wavy_paths(16)
        paths[..., 1] = (1 + 0.1 * torch.rand(16, 1)) * torch.randn(16, 1).sign()
        previous = steerer.steer(paths, context={"previous_path": previous}).action
        sides.append(previous[8, 1].sign().item())
    return set(sides)


def test_consistency_stops_the_flip_flop():
    assert len(sides_chosen([pillar()])) == 2
    assert len(sides_chosen([pillar(), ls.Objective("steady", Consistency(0))])) == 1


def test_consistency_never_outranks_safety():
    steady, paths = ls.Objective("steady", Consistency(0)), wavy_paths()
    through_the_pillar = paths[0] * torch.tensor([1, 0])
    decision = ls.Steerer([pillar(), steady], max_step=0.1).steer(
        paths, context={"previous_path": through_the_pillar}
    )
    assert decision.satisfied.all()
    with pytest.raises(
        ls.InputError, match="'steady' would keep the previous plan at the expense of 'pillar'"
    ):
        ls.Steerer([steady, pillar()], max_step=0.1)
