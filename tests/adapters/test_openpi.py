"""The openpi adapter in process. Its queue is the one that the LeRobot adapter uses too."""

import numpy as np
import pytest
import torch
from openpi_client.action_chunk_broker import ActionChunkBroker
from openpi_client.base_policy import BasePolicy

import lexsteer as ls
from lexsteer.adapters.openpi import steer_policy

ROWS = 8
AWAY = [[50.0, 50.0, 0.3]]
DECODERS = {
    "deltas": ls.decoders.Deltas,
    "world": ls.decoders.Absolute,
    "robot": lambda **options: ls.decoders.Absolute(frame="robot", **options),
}


class Straight(BasePolicy):
    """Drives one unit along x in each row, and says so in the way that `kind` names."""

    def __init__(self, kind="deltas"):
        self.kind, self.noises = kind, []

    def infer(self, obs, *, noise=None):
        self.noises.append(noise)
        steps = np.tile([1.0, 0.0], (ROWS, 1))
        ahead = steps.cumsum(0)
        actions = {"deltas": steps, "robot": ahead, "world": ahead + obs["at"]}[self.kind]
        return {"actions": actions, "policy_timing": {"infer_ms": 1.0}}


def clear(**options):
    cost = ls.costs.Clearance(spheres=ls.FromContext("posts"))
    return ls.Objective("clear", cost, **{"hard": True} | options)


def wrap(policy, *objectives, rows=None, horizon=ROWS, **options):
    decoder = DECODERS[policy.kind](rows=rows)
    settings = {"max_step": 0.2, "iterations": 0, "on_violation": "best"} | options
    return steer_policy(
        policy,
        ls.Steerer(objectives, decoder=decoder, **settings),
        candidates=1,
        context={"origin": "at"},
        steering_only={"posts": "posts"},
        action_horizon=horizon,
    )


def plans(steered, posts_at):
    """The steps at which a robot that follows the straight line is given a new chunk."""
    steps, at = [], np.zeros(2)
    for step in range(steered.action_horizon):
        at[0], before = step, len(steered.noises)  # The same array, as a driver may fill it.
        steered.infer({"at": at, "posts": posts_at(step)})
        steps += [step] * (len(steered.noises) - before)
    return steps


def appears(x, step):
    return lambda now: [[x, 0.0, 0.3]] if now >= step else AWAY


@pytest.mark.parametrize("kind", DECODERS)
@pytest.mark.parametrize(
    ("x", "expected"),
    [(6.5, [0, 3]), (3.5, [0, 3]), (9.0, [0])],
    ids=["ahead", "before the next waypoint", "beyond the end"],
)
def test_queued_rows_are_checked_against_each_new_observation(kind, x, expected):
    assert plans(wrap(Straight(kind), clear()), appears(x, 3))[:2] == expected


@pytest.mark.parametrize("kind", ["deltas", "world"])
def test_an_obstacle_behind_the_robot_or_a_soft_objective_leaves_the_queue_alone(kind):
    assert plans(wrap(Straight(kind), clear()), appears(1.0, 3)) == [0]
    assert plans(wrap(Straight(kind), clear(hard=False)), appears(6.0, 3)) == [0]


def test_a_miss_that_was_accepted_counts_again_only_when_it_grows():
    assert plans(wrap(Straight(), clear()), appears(7.5, 0)) == [0]
    growing = plans(wrap(Straight(), clear()), lambda now: [[7.5, 0.0, 0.3 + 0.1 * (now >= 4)]])
    assert growing == [0, 4]


@pytest.mark.parametrize(
    ("steps", "rows", "x", "expected"),
    [
        (slice(0, 4), None, 4.9, [0]),
        (slice(0, 4), None, 3.5, [0, 2]),
        (slice(4, None), None, 5.0, [0, 2]),
        (slice(4, None), None, 3.0, [0]),
        (slice(1, 2), None, 3.5, [0]),
        (None, slice(0, 4), 4.9, [0]),
        (None, slice(0, 4), 3.5, [0, 2]),
    ],
)
def test_slices_keep_to_their_rows_as_the_chunk_shortens(steps, rows, x, expected):
    steered = wrap(Straight(), clear(steps=steps), rows=rows, horizon=4)
    assert plans(steered, appears(x, 2))[:2] == expected


@pytest.mark.parametrize("kind", ["deltas", "world"])
def test_a_slice_from_the_start_moves_on_with_a_longer_queue(kind):
    by_steps = wrap(Straight(kind), clear(steps=slice(0, 2)))
    by_rows = wrap(Straight(kind), clear(), rows=slice(0, 2))
    assert plans(by_steps, appears(5.0, 0))[:2] == plans(by_rows, appears(5.0, 0))[:2] == [0, 3]


def test_a_cost_that_needs_a_whole_chunk_is_checked_too():
    def weighted(path, posts):
        depths = (posts[0, 2] - (path - posts[0, :2]).norm(dim=-1)).relu()
        return depths @ torch.ones(ROWS).to(depths)

    objective = ls.Objective("weighted", weighted, target=0, hard=True)
    assert plans(wrap(Straight("world"), objective), appears(6.0, 3))[:2] == [0, 3]


def test_the_previous_plan_stays_in_step_with_the_queue():
    steady = ls.Objective("steady", ls.costs.Consistency(4), target=0, tolerance=0.1, hard=True)
    steered = wrap(Straight(), clear(), steady, horizon=4)
    for step in range(8):
        steered.infer({"at": [step, 0.0], "posts": AWAY})
    assert len(steered.noises) == 2


def test_an_unchanged_context_still_shows_a_map_that_was_updated():
    cells = np.zeros((4, 20), dtype=bool)
    walls = ls.fields.OccupancyMap(cells, 1.0, (-2, -2), outside="free")
    steered = wrap(Straight(), ls.Objective("walls", ls.costs.Clearance(walls), hard=True))
    steered.steering_only = None
    for step in range(5):
        if step == 4:
            assert len(steered.noises) == 1
            cells[:, 9] = True  # At x = 7, which the last four rows alone would not reach.
            walls.update(cells)
        steered.infer({"at": [0.0, 0.0]})
    assert len(steered.noises) == 2


def test_the_queue_answers_as_openpis_broker_does():
    steered = wrap(Straight("world"), clear(), horizon=3)
    broker = ActionChunkBroker(Straight("world"), action_horizon=3)
    steered.warmup({"at": [5.0, 5.0], "posts": AWAY})
    for step in range(6):
        if step == 4:
            steered.reset(), broker.reset()
        observation = {"at": np.array([0.0, step]), "posts": AWAY}
        ours, theirs = steered.infer(observation), broker.infer(observation)
        np.testing.assert_array_equal(ours["actions"], theirs["actions"])
        assert ours["policy_timing"] == theirs["policy_timing"]


def test_noise_starts_the_first_candidate_or_each():
    steered, observation = wrap(Straight(), clear(), horizon=None), {"at": [0, 0], "posts": AWAY}
    steered.candidates, noise = 3, np.random.default_rng(0).normal(size=(3, ROWS, 32))
    steered.infer(observation, noise=noise)
    steered.infer(observation, noise=noise[0])
    np.testing.assert_array_equal(steered.noises[:4], noise[[0, 1, 2, 0]])
    assert steered.noises[4:] == [None, None]
    with pytest.raises(ls.InputError, match=r"\(3, T, A\) for all"):
        steered.infer(observation, noise=noise[:2])


def test_the_rows_that_run_meanwhile_are_the_ones_that_are_checked():
    steered = wrap(Straight(), clear(), horizon=None, on_violation="raise")
    steered.frozen_rows = "running"
    observation = {"at": [0.0, 0.0], "posts": [[4.0, 2.0, 0.3]]}
    assert steered.infer(observation | {"running": 2})["steering"]["satisfied"] == [True]
    with pytest.raises(ls.ViolationError):
        steered.infer(observation | {"running": [[1.0, 1.0], [1.0, 1.0]]})
    with pytest.raises(ls.InputError, match=r"shape \(K, 2\)"):
        steered.infer(observation | {"running": [1.0, 1.0]})


@pytest.mark.parametrize("kind", ["deltas", "world"])
def test_given_only_their_number_those_rows_are_found_on_the_last_plan(kind):
    steered = wrap(Straight(kind), clear(), horizon=None, iterations=15)
    steered.frozen_rows = 2
    observation = {"at": np.zeros(2), "posts": [[5.0, -0.1, 0.8]]}
    first, path = steered.infer(observation)["actions"], steered.decision.paths[0]
    assert abs(path[4, 1] - path[2, 1]) > 0.1  # The policy's own rows would go straight on.
    again = steered.infer(observation)["actions"]
    np.testing.assert_array_equal(again, first)
    second = steered.infer(observation | {"at": path[2] + 0.01})["actions"]
    np.testing.assert_array_equal(second[:2], first[3:5])
    np.testing.assert_allclose(steered.decision.paths[0, :2], path[3:5], atol=0.011)
    steered.reset()
    fresh = steered.infer(observation | {"at": path[4]})["actions"]
    np.testing.assert_array_equal(fresh[:2], Straight(kind).infer({"at": path[4]})["actions"][:2])
