"""The built-in worlds, policies and tasks."""

import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env

import lexsteer as ls
from lexsteer.benchmarks import Episode
from lexsteer.benchmarks.avoiding import demo, objectives, policy, rollout, world
from lexsteer.benchmarks.networks import FlowPolicy
from lexsteer.benchmarks.runner.tasks import load_task
from lexsteer.benchmarks.speed import textbook
from lexsteer.benchmarks.toy import policy as toy_policy
from lexsteer.benchmarks.toy.world import Scene


def drive(rule, routes, extra=()):
    worlds = [world.AvoidingWorld(extra) for _ in routes]
    controller = demo.make_controller(rule)
    rollout.drive(
        worlds, routes, FlowPolicy.load(policy.WEIGHTS, policy.ARCHITECTURE), controller, 7
    )
    return worlds


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_avoiding_world_is_a_gymnasium_world_that_sees_a_jump_through_a_cylinder():
    check_env(world.AvoidingWorld(), skip_render_check=True)
    scene = world.AvoidingWorld()
    assert scene.step(np.array([0.0, 0.25]))[2]
    assert scene.collided


def test_the_world_scores_the_human_demonstrations_as_d3il_does(shared_data):
    with np.load(shared_data / "d3il" / "d3il_avoiding_demos.npz") as data:
        episodes = np.split(data["measured_xy"], data["episode_offsets"][1:-1])
        gates = data["gates"].tolist()
    for episode, expected in zip(episodes, gates, strict=True):
        scene = world.AvoidingWorld()
        for point in episode:
            if scene.step(point - scene.position)[2]:
                break
        assert (scene.succeeded, scene.gates) == (True, expected)


def test_the_lag_decoder_predicts_the_lagging_world():
    scene, actions = world.AvoidingWorld(lag=True), torch.rand(12, 2, dtype=torch.float64)
    displacements = actions.numpy() * policy.ACTION_SCALE + policy.ACTION_MEAN
    for displacement in displacements[:4]:
        scene.step(displacement)
    predicted = objectives.LAG_DECODER(actions[4:], origin=scene.position, motion=scene.last_motion)
    np.testing.assert_allclose(predicted, [scene.step(d)[0][:2] for d in displacements[4:]])


def test_the_shipped_policy_is_good_and_varied():
    worlds = drive("unsteered", world.ROUTES * 15)
    assert np.mean([scene.succeeded for scene in worlds]) > 0.95
    assert len({tuple(scene.gates) for scene in worlds if scene.succeeded}) == 24


@pytest.mark.parametrize(("extra", "least_gates"), [((), 0.95), ([(0.5, 0.08, 0.03)], 0.7)])
def test_steering_takes_every_route_and_gives_a_blocked_one_up(extra, least_gates):
    worlds = drive("scale-free", world.ROUTES, extra)
    assert all(scene.succeeded for scene in worlds)
    missed = [scene.gates_missed(route) for scene, route in zip(worlds, world.ROUTES, strict=True)]
    assert 1 - np.mean(missed) > least_gates


def test_the_toy_scores_paths_by_its_own_geometry():
    scene = Scene(
        np.zeros(2), np.array([[1, -1, 1.2, 1]]), np.array([[2, -1, 4, 1], [3, -1, 5, 1]])
    )
    assert scene.score(np.array([[0, 0], [6, 0], [6, 2]])) == pytest.approx((0.1, 3, 8), abs=0.005)


def test_two_thirds_of_the_toys_unsteered_paths_enter_a_wall_and_all_arrive():
    outcomes = [load_task("toy").run({"rule": "unsteered"}, Episode(k, k, k)) for k in range(150)]
    assert 0.55 < np.mean([outcome.violation for outcome in outcomes]) < 0.78
    assert all(outcome.success for outcome in outcomes)


@pytest.mark.parametrize("name", ["toy", "avoiding", "avoiding-lag"])
def test_every_method_runs_and_repeats_itself(name):
    task = load_task(name)
    for method in task.methods():
        first, second = (
            task.run(method.grid[-1] | method.variant, Episode(1, 2, 3)) for _ in range(2)
        )
        assert first.path == second.path
        assert len(first.path) > 2


def test_the_textbook_loop_takes_the_same_steps_as_the_papers_rule():
    costs = (
        lambda p: (0.5 - p[..., 1]).relu().square().sum(-1),
        lambda p: p.square().sum((-2, -1)),
    )
    paths = torch.randn(6, 8, 2, dtype=torch.float64)
    expected = textbook.steer(
        paths, lambda p: p, costs, (0.1, 0), step_size=0.1, max_step=0.15, iterations=15
    )
    order = [ls.Objective("a", costs[0], target=0.0, tolerance=0.1), ls.Objective("b", costs[1])]
    rule, edit = ls.rules.DynamicBarrier(0.1), ls.edits.Direct()
    action = ls.Steerer(order, max_step=0.15, rule=rule, edit=edit).steer(paths).action
    torch.testing.assert_close(action, expected)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"xy": np.zeros((9, 2))}, "Cannot read demonstrations"),
        (
            {"measured_xy": np.array([None]), "episode_offsets": [0, 1]},
            "Cannot read demonstrations",
        ),
        ({"measured_xy": np.zeros((9, 3)), "episode_offsets": [0, 9]}, r"shape \(rows, 2\)"),
        ({"measured_xy": np.zeros((9, 2)), "episode_offsets": [0, 9]}, "Episode 0 .* never passes"),
    ],
)
def test_bad_demonstrations_are_refused(arrays, message, tmp_path):
    np.savez(tmp_path / "demos.npz", **arrays)
    with pytest.raises(ls.InputError, match=message):
        policy.train(tmp_path / "demos.npz")


def test_weights_of_another_task_are_refused():
    with pytest.raises(ls.InputError, match="another task"):
        FlowPolicy.load(toy_policy.WEIGHTS, policy.ARCHITECTURE)
