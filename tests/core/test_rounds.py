"""Later rounds, which jump out of the basin that descent has ended in."""

from pathlib import Path

import numpy as np
import pytest
import torch
from scenes import dense, furthest

import lexsteer as ls
from lexsteer.benchmarks.toy import objectives
from lexsteer.benchmarks.toy.world import START, Scene

LINE = np.linspace((0, 0), (4, 0), 25)[None, 1:]
STEPS = np.diff(LINE, axis=1, prepend=0)
HERE = {"origin": [0.0, 0.0]}
EDITS = (None, ls.edits.Direct(), ls.edits.Spline(), ls.edits.Spline(pin_end=True))


def wall(low=-0.8, high=0.8):
    """A thin wall on a map, which `LINE` meets squarely. It gives no sideways gradient."""
    y, x = np.mgrid[-5:5:0.05, -2:8:0.05] + 0.025
    cells = (abs(x - 2) < 0.1) & (y > low) & (y < high)
    return ls.fields.OccupancyMap(cells, 0.05, (-2, -5))


def clear(*ends, **options):
    return ls.Objective("wall", ls.costs.Clearance(wall(*ends), radius=0.1), **options)


def gap_to_wall(path, low=-0.8, high=0.8):
    x, y = dense(np.vstack([(0, 0), path])).T
    return np.hypot((abs(x - 2) - 0.1).clip(0), np.maximum(low - y, y - high).clip(0)).min()


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("decoder", [ls.decoders.Absolute(), ls.decoders.Deltas()])
def test_a_wall_that_is_met_squarely_is_passed_and_always_the_same_way(edit, decoder):
    actions = STEPS if isinstance(decoder, ls.decoders.Deltas) else LINE
    arrives = ls.Objective("goal", ls.costs.GoalDistance([4, 0]), target=0.3)
    steerer = ls.Steerer([clear(), arrives], decoder=decoder, edit=edit, rounds=1)
    assert not steerer.steer(actions, context=HERE).satisfied.all()
    steerer.rounds = None
    decision = steerer.steer(actions, context=HERE)
    assert decision.satisfied.all()
    assert gap_to_wall(decision.paths[0]) > 0.09
    np.testing.assert_array_equal(steerer.steer(actions, context=HERE).action, decision.action)


@pytest.mark.parametrize("side", [-1, 1])
def test_the_way_round_is_the_one_nearest_to_the_proposal(side):
    ends = sorted([-2.0 * side, 0.6 * side])
    steerer = ls.Steerer([clear(*ends, hard=True)], edit=ls.edits.Spline(pin_end=True))
    aside = side * steerer.steer(LINE, context=HERE).action[:, 1]
    assert 0.69 < aside.max() < 0.9
    assert aside.min() > -0.2


def test_no_round_follows_one_that_meets_every_target():
    candidates = np.concatenate([LINE, LINE * (1, 0) + LINE[..., ::-1]])
    decision = ls.Steerer([clear()], iterations=3).steer(candidates, context=HERE)
    assert decision.index == 1
    assert decision.iterations <= 3
    np.testing.assert_array_equal(decision.action, candidates[1])


def test_a_soft_miss_is_given_up_at_once_and_a_hard_one_uses_every_round():
    options = {"edit": ls.edits.Spline(pin_end=True), "on_violation": "best", "iterations": 4}
    scored = []

    def never(path):
        scored.append(len(path))
        return 1 + path[..., 1].square().sum(-1)

    for hard, rounds in ((False, 2), (True, 8)):
        scored.clear()
        level = ls.Objective("never", never, target=0, hard=hard)
        decision = ls.Steerer([level], **options).steer(LINE)
        assert 4 * (rounds - 2) < decision.iterations <= 4 * rounds
        np.testing.assert_array_equal(decision.action, LINE[0])


@pytest.mark.parametrize("edit", EDITS)
def test_jumps_keep_pins_frozen_rows_limits_and_unread_channels(edit):
    actions = np.concatenate([STEPS, np.full((1, 24, 1), 0.7)], axis=-1).astype(np.float32)
    decoder = ls.decoders.Deltas(dims=(0, 1), limits=(-0.3, 0.3))
    steerer = ls.Steerer([clear(-0.5, 0.5, hard=True)], decoder=decoder, edit=edit)
    action = steerer.steer(actions, frozen_rows=3).action
    np.testing.assert_array_equal(action[:3], actions[0, :3])
    np.testing.assert_array_equal(action[:, 2], actions[0, :, 2])
    assert abs(action[:, :2]).max() <= np.float32(0.3)
    assert gap_to_wall(action[:, :2].cumsum(0), -0.5, 0.5) > 0.09


def test_a_pinned_end_stays_and_so_does_a_channel_that_a_function_ignores():
    pinned = ls.Steerer([clear(hard=True)], edit=ls.edits.Spline(pin_end=True))
    assert pinned.steer(LINE, context=HERE).action[-1].tolist() == [4, 0]
    actions = np.concatenate([LINE, np.ones((1, 24, 1))], axis=-1)
    own = ls.Steerer([clear(hard=True)], decoder=lambda chunk: chunk[..., :2])
    assert (own.steer(actions, context=HERE).action[:, 2] == 1).all()


@pytest.mark.parametrize(
    ("options", "reach"), [({"max_deviation": 0.5}, 0.5), ({"max_step": 0.03}, 0.45)]
)
def test_no_round_goes_beyond_the_reach(options, reach):
    edit = ls.edits.Spline(pin_end=True)
    steerer = ls.Steerer([clear(hard=True)], edit=edit, on_violation="best", **options)
    decision = steerer.steer(torch.tensor(LINE), context=HERE)
    assert not decision.satisfied[0]
    assert furthest(decision.paths, decision.paths_before) <= reach + 1e-9


def test_max_deviation_lets_the_search_go_further_than_its_steps_would():
    options = {"edit": ls.edits.Spline(pin_end=True), "max_step": 0.03, "max_deviation": 50}
    decision = ls.Steerer([clear(hard=True)], **options).steer(LINE, context=HERE)
    assert abs(decision.action[:, 1]).max() < 1.2


def test_a_soft_gain_never_costs_a_hard_objective():
    lane = ls.Objective("lane", ls.costs.KeepIn(boxes=[[-1, -0.3, 5, 0.3]]), hard=True)
    steerer = ls.Steerer([clear(), lane], edit=ls.edits.Spline(pin_end=True))
    assert steerer.steer(LINE, context=HERE).satisfied.tolist() == [False, True]


def test_an_arm_jumps_with_its_free_joints_alone():
    arm = ls.decoders.Kinematics(
        Path(__file__).parents[2] / "examples/arm/arm.urdf",
        joints=["pan", "lift", "elbow", "flex", "roll", "gripper"],
        tip="tip",
        spheres={"jaw": [[0.02, 0, 0, 0.02]]},
        frozen=["roll"],
    )
    sweep = np.linspace([-0.6, 0, 0, 0, 0.1, 0.3], [0.6, 0, 0, 0, 0.1, 0.3], 17)
    middle = arm(sweep)["path"][8]

    def in_ball(path):  # It has no gradient at all.
        return ((path - middle).norm(dim=-1) < 0.03).any(-1) + 0 * path.sum((-2, -1))

    steerer = ls.Steerer([ls.Objective("ball", in_ball, target=0, hard=True)], decoder=arm)
    action = steerer.steer(sweep[None, 1:], context={"state": sweep[0]}).action
    np.testing.assert_array_equal(action[:, 4:], sweep[1:, 4:])


@pytest.mark.parametrize("threads", [1, 2])
def test_each_robot_of_a_large_batch_searches_as_if_alone(threads):
    torch.set_num_threads(threads)
    origins = np.linspace((0, -1.6), (0, 1.6), 40)
    steerer = ls.Steerer([clear()], decoder=ls.decoders.Deltas(), edit=EDITS[-1])
    together = steerer.steer(STEPS[None].repeat(40, 0), context={"origin": ls.per_robot(origins)})
    assert together.satisfied.all()
    for robot in range(0, 40, 3):
        alone = steerer.steer(STEPS, context={"origin": origins[robot]})
        np.testing.assert_allclose(together.action[robot], alone.action, atol=1e-9)


def test_the_baselines_are_plain_descent_unless_they_are_given_rounds():
    options = {"rule": ls.rules.WeightedSum([1], 1.0), "edit": EDITS[-1]}
    assert not ls.Steerer([clear()], **options).steer(LINE, context=HERE).satisfied[0]
    assert ls.Steerer([clear()], rounds=4, **options).steer(LINE, context=HERE).satisfied[0]


@pytest.mark.parametrize("rounds", [0, -1, 1.5, True, 10**6])
def test_bad_rounds_are_refused(rounds):
    with pytest.raises(ls.InputError, match="rounds"):
        ls.Steerer([clear()], rounds=rounds)


@pytest.mark.parametrize("max_step", [0.3, None])
def test_the_toys_lawn_is_all_but_gone(max_step):
    scenes, along = [Scene.draw(seed) for seed in range(300)], np.arange(1, 33)[:, None] / 32
    bends = np.random.default_rng(0).normal(0, (1.2, 0.6, 0.3), (len(scenes), 16, 3))
    paths = np.array([along * scene.goal for scene in scenes])[:, None].repeat(16, axis=1)
    paths[..., 1] += bends @ np.sin(np.pi * along * (1, 2, 3)).T
    own = {key: ls.per_robot([getattr(s, key) for s in scenes]) for key in ("walls", "lawns")}
    steerer = ls.Steerer(objectives.objectives(), max_step=max_step, edit=objectives.EDIT)
    actions = steerer.steer(paths, context={"origin": START, **own}).action
    scores = [scene.score(np.vstack([START, a])) for scene, a in zip(scenes, actions, strict=True)]
    entries, lawns, _ = np.transpose(scores)
    assert entries.max() <= 0.01
    assert lawns.mean() < 0.02  # One round leaves 0.2.


@pytest.mark.parametrize("count", [5, 16])
def test_a_cost_with_a_constant_for_each_candidate_keeps_its_true_verdict(count):
    paths = torch.tensor(LINE) + torch.linspace(-0.1, 0.1, count)[:, None, None] * torch.eye(2)[1]
    near = ls.Objective("near", lambda path: (path - paths).square().sum((1, 2)))
    steerer = ls.Steerer([clear(hard=True), near], edit=EDITS[-1], on_violation="best")
    decision = steerer.warmup(paths, context=HERE)
    torch.testing.assert_close(decision.costs[:, 1], near.cost(decision.candidates))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("edit", EDITS)
def test_a_coordinate_of_the_path_that_no_cost_looks_at_is_left_alone(edit, dtype):
    gripper = np.where(np.arange(24) < 12, 0.3, 0.35).reshape(1, 24, 1)
    actions = np.concatenate([LINE, gripper], axis=-1).astype(dtype)
    steerer = ls.Steerer([clear(hard=True)], edit=edit)
    action = steerer.steer(actions, context={"origin": [0, 0, 0.3]}).action
    assert gap_to_wall(action[:, :2]) > 0.09
    np.testing.assert_allclose(
        action[:, 2], actions[0, :, 2], atol=0.01 if edit in EDITS[2:] else 0
    )


def test_a_coordinate_that_a_higher_cost_reads_but_does_not_mind_is_left_alone():
    actions = np.concatenate([LINE, np.full((1, 24, 1), 0.3)], axis=-1)
    low = ls.Objective("low", ls.costs.KeepOut(half_spaces=[[0, 0, 50, 0, 0, -1]]), hard=True)
    steerer = ls.Steerer([low, clear(hard=True)])
    action = steerer.steer(actions, context={"origin": [0, 0, 0.3]}).action
    assert gap_to_wall(action[:, :2]) > 0.09
    np.testing.assert_array_equal(action[:, 2], 0.3)


def test_a_coordinate_stays_changed_if_a_lower_hard_level_needs_that():
    def leans(path):  # A robot may swerve only if it leans too.
        return path[..., 1].abs().amax(-1) - 1000 * path[..., 2].abs().amax(-1)

    actions = np.concatenate([LINE, np.zeros((1, 24, 1))], axis=-1)
    lower = ls.Objective("leans", leans, target=0, hard=True, guide=False)
    steerer = ls.Steerer([clear(hard=True), lower])
    assert steerer.steer(actions, context={"origin": [0, 0, 0]}).satisfied.all()


def test_a_candidate_that_will_not_mend_a_hard_miss_is_given_up_only_beside_a_fit_one():
    def heights(*starts, hard=True):
        low = ls.Objective("low", lambda path: path[..., 1].amax(-1), target=0, hard=hard)
        steerer = ls.Steerer([low], max_step=0.1, edit=EDITS[1], rounds=1, on_violation="best")
        candidates = np.array([[[0.0, start]] for start in starts])
        return steerer.steer(candidates).costs[:, 0], steerer.refine(candidates).costs[:, 0]

    steered, refined = heights(-1, 1.2, 9)
    assert steered[1] <= 0
    assert steered[2] == pytest.approx(8.8)
    assert (
        refined[2] == heights(-1, 9, hard=False)[0][1] == heights(9, 10)[0][0] == pytest.approx(7.5)
    )
