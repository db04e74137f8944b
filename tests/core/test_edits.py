import numpy as np
import pytest
import torch
from scenes import RULES, furthest, pillar, smooth, wavy_paths
from scipy.interpolate import make_lsq_spline

import lexsteer as ls

DECODERS = {
    "none": None,
    "deltas": ls.decoders.Deltas(0.25, limits=(-3, 3)),
    "lagged": ls.decoders.Lagged(0.3, 0.6, motion=None),
    "function": lambda actions: (3 * actions).sin().cumsum(-2),
}
UP = ls.Objective("up", lambda path: -path[..., 1].mean(-1))
DIAGONAL = ls.Objective("diagonal", lambda path: -path.sum((-2, -1)))


def straight(waypoints=24):
    x = torch.linspace(0, 6, waypoints, dtype=torch.float64)
    return torch.stack([x, 0 * x], dim=-1)[None]


def spline_fit(path, control_points=7):
    places = np.linspace(0, 1, len(path))
    knots = np.r_[[0] * 3, np.linspace(0, 1, control_points - 2), [1] * 3]
    weights = np.r_[1e6, np.ones(len(path) - 1)]
    return torch.tensor(make_lsq_spline(places, path.numpy(), knots, w=weights)(places))


@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize("edit", [ls.edits.Direct(), ls.edits.Spline()])
@pytest.mark.parametrize("waypoints", [8, 500])
def test_one_step_moves_the_furthest_waypoint_by_max_step(decoder, edit, waypoints, device):
    steerer = ls.Steerer([UP], max_step=0.05, decoder=DECODERS[decoder], edit=edit, iterations=1)
    decision = steerer.steer(0.1 * torch.randn(4, waypoints, 2, dtype=torch.float64).to(device))
    moved = furthest(decision.paths, decision.paths_before)
    assert moved.min() > 0.04
    assert moved.max() <= 0.05 + 1e-9


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_max_deviation_bounds_the_whole_edit(rule, decoder, dtype, device):
    steerer = ls.Steerer(
        [DIAGONAL], max_step=0.1, max_deviation=0.25, decoder=DECODERS[decoder], rule=RULES[rule](1)
    )
    decision = steerer.steer((0.1 * torch.randn(8, 10, 2)).to(device, dtype))
    moved = furthest(decision.paths, decision.paths_before)
    assert moved.min() > 0.15
    assert moved.max() <= 0.25 + 1e-6


@pytest.mark.parametrize("edit", [ls.edits.Direct(perpendicular=True), ls.edits.Spline()])
def test_perpendicular_edits_keep_the_pace(edit):
    moved = (
        ls.Steerer([DIAGONAL], max_step=0.1, edit=edit, iterations=1).steer(straight()).action
        - straight()[0]
    )
    assert moved[:, 0].abs().max() < 1e-12
    assert moved[:, 1].max() == pytest.approx(0.1)


@pytest.mark.parametrize("edit", [ls.edits.Direct(perpendicular=True), ls.edits.Spline()])
def test_a_pull_along_the_path_moves_nothing(edit):
    diagonal = straight()[..., :1].expand(1, 24, 2).float()
    assert torch.equal(
        ls.Steerer([DIAGONAL], max_step=0.1, edit=edit).steer(diagonal).candidates, diagonal
    )


@pytest.mark.parametrize(
    "edit",
    [
        ls.edits.Direct(pin_start=True, pin_end=True),
        ls.edits.Spline(pin_end=True),
        ls.edits.Spline(pin_end=True, fit=True),
    ],
)
def test_pinned_ends_stay(edit):
    paths = wavy_paths(dtype=torch.float64)
    refined = ls.Steerer([UP], max_step=0.1, edit=edit).steer(paths).candidates
    torch.testing.assert_close(refined[:, [0, -1]], paths[:, [0, -1]])
    assert furthest(refined, paths).min() > 0.5


def test_the_offset_is_a_clamped_cubic_spline():
    path = wavy_paths(1, dtype=torch.float64) + 0.02 * torch.randn(1, 16, 2)
    offset = (
        ls.Steerer([pillar()], max_step=0.1, edit=ls.edits.Spline()).steer(path).action - path[0]
    )
    assert offset.abs().max() > 0.1
    assert offset[0].tolist() == [0, 0]
    torch.testing.assert_close(spline_fit(offset), offset, atol=1e-8, rtol=0)


def test_the_papers_fit_is_scipys_least_squares_spline():
    path = straight() + 0.1 * torch.randn(1, 24, 2)
    idle = ls.Objective("idle", lambda path: 0 * path.sum((-2, -1)))
    steerer = ls.Steerer(
        [idle], max_step=0.1, edit=ls.edits.Spline(fit=True), rule=ls.rules.DynamicBarrier(1)
    )
    torch.testing.assert_close(steerer.steer(path).action, spline_fit(path[0]), atol=1e-8, rtol=0)


@pytest.mark.parametrize(
    "edit", [ls.edits.Direct(perpendicular=True), ls.edits.Spline(), ls.edits.Spline(pin_end=True)]
)
def test_restriction_and_trust_region_keep_the_barrier(edit):
    """With alpha = 0, an opposed pull must leave a linear top cost exactly where it is."""
    slope = torch.rand(16, 2, dtype=torch.float64)
    objectives = [ls.Objective("top", lambda p: (p * slope).sum((-2, -1)), target=-99), DIAGONAL]
    rule = ls.rules.DynamicBarrier(10.0, alpha=0.0)
    decision = ls.Steerer(objectives, max_step=0.05, edit=edit, rule=rule).steer(
        wavy_paths(dtype=torch.float64)
    )
    torch.testing.assert_close(decision.costs[:, 0], decision.costs_before[:, 0])
    assert (decision.costs[:, 1] < decision.costs_before[:, 1] - 0.1).all()


def test_a_step_is_not_planned_on_actions_that_are_at_their_limit():
    cost = ls.Objective("ahead", lambda path: -(100 * path[..., 0] + path[..., 1]).sum(-1))
    steerer = ls.Steerer(
        [cost], max_step=0.1, decoder=ls.decoders.Absolute(limits=(-1, 1)), iterations=5
    )
    action = steerer.steer(torch.tensor([[[1.0, 0.0]]])).action
    assert action[0].tolist() == pytest.approx([1.0, 0.5])


@pytest.mark.parametrize(
    ("options", "shape", "message"),
    [
        ({"edit": ls.edits.Spline(fit=True), "decoder": torch.sin}, (2, 8, 2), "map it back"),
        ({"edit": ls.edits.Direct(perpendicular=True)}, (2, 8, 1), "1-D path"),
        ({"edit": ls.edits.Spline()}, (2, 1, 2), "pins every waypoint"),
    ],
)
def test_an_edit_that_cannot_work_is_refused(options, shape, message):
    with pytest.raises(ls.InputError, match=message):
        ls.Steerer([smooth()], max_step=0.1, **options).steer(torch.randn(shape))
