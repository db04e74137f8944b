import numpy as np
import pytest
from navdp_stand_in import Agent, Policy

import lexsteer as ls
from lexsteer.adapters import navdp

GOALS = np.array([[30.0, 15.0, 0.0], [-3.0, 1.0, 0.0]])
OUT_OF_REACH = ls.Objective("left", lambda path: 99 - path[..., 1].mean(-1), target=0, hard=True)


def clear_of(*sphere, **options):
    return ls.Objective("clear", ls.costs.Clearance(spheres=[sphere]), **options)


def predict(steered):
    return steered.predict_pointgoal_action(GOALS, np.zeros((2, 8)), np.zeros((2, 1)))


def test_the_returned_trajectory_is_the_checked_one_in_the_robots_frame():
    pose = {"origin": ls.per_robot([[10, 0], [0, 0]]), "heading": np.pi / 2}
    steered = navdp.steer_policy(Policy(), [clear_of(10, 2, 0.5, hard=True)], context=lambda: pose)
    every, values, chosen, worst = predict(steered)
    assert (every.shape, values.shape, chosen.shape, worst.shape) == (
        (2, 16, 24, 3),
        (2, 16),
        (2, 2, 24, 3),
        (2, 2, 24, 3),
    )
    decision = steered.decision
    in_world = np.stack([10 - chosen[0, 0, :, 1], chosen[0, 0, :, 0]], axis=1)
    np.testing.assert_allclose(in_world, decision.paths[0, decision.index[0]], atol=1e-5)
    assert (
        np.linalg.norm(in_world - (10, 2), axis=1).min()
        >= 0.5
        > 0.5 - decision.costs_before[0, :, 0].min()
    )
    assert decision.index[1] == values[1].argmax()  # Nothing else tells that robot's plans apart.
    assert (steered.policy.encodings, chosen.flags.writeable) == (1, False)


def test_the_policy_gets_a_near_goal_and_progress_the_original():
    steered = navdp.steer_policy(Policy(), [clear_of(0, 50, 1)])
    every = predict(steered)[0]
    np.testing.assert_allclose(steered.policy.goals, [[80**0.5, 20**0.5, 0], [0, 1, 0]], rtol=1e-6)
    distances = np.linalg.norm(every[:, :, -1, :2] - GOALS[:, None, :2], axis=-1)
    np.testing.assert_allclose(steered.decision.costs[..., 1], distances, rtol=1e-5)


def test_a_short_plan_is_zeroed_before_it_is_checked():
    steered = navdp.steer_policy(Policy(pace=0.03), [clear_of(0.2, 0, 0.1)])
    chosen = predict(steered)[2]
    assert not chosen[..., :2].any()
    assert chosen[..., 2].all()
    np.testing.assert_allclose(steered.decision.costs_before[..., 0], -0.1, rtol=1e-5)


@pytest.mark.parametrize(("obstacle_y", "turns"), [(50.0, True), (0.8, False)])
def test_the_stop_rules_sideways_target_is_used_only_where_it_is_safe(obstacle_y, turns):
    steered = navdp.steer_policy(Policy(), [clear_of(0, obstacle_y, 0.3)])
    steered.stop_threshold = 5.0
    chosen = predict(steered)[2]
    assert (chosen[..., :2] == (0, 1)).all() == turns
    assert steered.decision.satisfied.all()


def test_the_papers_objectives_steer_off_a_lawn():
    lawn = ls.fields.RiskField.ramp(
        ls.fields.from_polygons([[(2, -0.1), (3, -0.1), (3, 2), (2, 2)]], 0.05)
    )
    ground = ls.fields.RiskField(np.zeros((200, 200)), 0.1, (-10, -10))
    steered = navdp.steer_policy(Policy(), ls.navigation.paper_objectives(ground, lawn))
    predict(steered)
    assert [objective.tolerance for objective in steered.steerer.objectives] == [0.1, 0.05, 1.5]
    assert steered.decision.costs_before[..., 1].min() > 0.5
    assert steered.decision.satisfied.all()


def test_what_cannot_be_steered_is_refused():
    with pytest.raises(ls.InputError, match="str has no rgbd_encoder"):
        navdp.steer_policy("policy", [])
    with pytest.raises(ls.InputError, match=r"navdp\.DECODER"):
        navdp.steer_policy(Policy(), ls.Steerer([clear_of(0, 0, 1)], max_step=0.1))
    with pytest.raises(AttributeError, match="not steered"):
        navdp.steer_policy(Policy(), []).predict_nogoal_action()


def test_warmup_refuses_and_remembers_nothing_and_frozen_rows_are_not_edited():
    calls = []
    steered = navdp.steer_policy(Policy(), [OUT_OF_REACH], observers=[calls.append])
    steered.warmup(GOALS, np.zeros((2, 8)), np.zeros((2, 1)))
    assert (calls, steered.decision) == ([], None)
    steered.frozen_rows = 4
    with pytest.raises(ls.ViolationError):
        predict(steered)
    change = calls[0].decision.candidates - calls[0].candidates
    assert not change[:, :, :4].any()
    assert change.any()


def test_an_agents_warmup_leaves_its_memory_and_its_stop_rule_alone():
    steered = navdp.steer_policy(Agent(), [OUT_OF_REACH])
    steered.reset(2, -3.0)
    steered.warmup(GOALS, np.zeros((2, 8)), np.zeros((2, 1)))
    assert (steered.frames, steered.decision) == ([], None)
    assert steered.navi_former.stop_threshold == -3
    with pytest.raises(ls.ViolationError):
        steered.step_pointgoal(GOALS, np.zeros((2, 8)), np.zeros((2, 1)))
    assert len(steered.frames) == 1


def step(steered):
    return steered.step_pointgoal(GOALS, np.zeros((2, 8)), np.zeros((2, 1)))


@pytest.mark.parametrize(("threshold", "turns"), [(5.0, True), (-3, False), (None, False)])
def test_an_agent_takes_its_settings_as_arrays_as_navdps_server_passes_them(threshold, turns):
    steered = navdp.steer_policy(Agent(), [clear_of(0, 50, 1)])
    steered.reset(np.array(2), np.array(threshold))
    assert (step(steered)[..., :2] == (0, 1)).all() == turns


def test_settings_on_a_wrapped_agent_reach_its_steering():
    calls, agent = [], Agent()
    steered = navdp.steer_policy(agent, [clear_of(2, 0, 0.5)], observers=[calls.append])
    steered.reset(2, -3.0)
    steered.frozen_rows = 4
    step(steered)
    change = calls[0].decision.candidates - calls[0].candidates
    assert (change[:, :, :4].any(), change.any()) == (False, True)

    steered.stop_threshold, steered.frames = 5.0, []
    steered.steerer = ls.Steerer([clear_of(0, 50, 1)], decoder=navdp.DECODER, max_step=0.1)
    chosen = step(steered)
    # The frozen rows run on, and only then does the robot turn aside.
    np.testing.assert_allclose(chosen[:, 4:, :2] - chosen[:, 3:4, :2] - (0, 1), 0, atol=1e-6)
    assert (chosen[:, 3, 0] > 0.5).all()
    assert (len(steered.frames), len(calls), hasattr(agent, "frames")) == (1, 1, False)


def test_no_step_is_longer_than_the_scheduler_allows():
    far = ls.Objective("far", lambda path: -path[..., -1, 0])
    steered = navdp.steer_policy(Policy(pace=0.9), [far], edit=ls.edits.Direct())
    steps = np.diff(predict(steered)[0], axis=2, prepend=0)
    assert steps.max() == pytest.approx(0.25, abs=1e-6)


def test_the_goal_is_placed_exactly_on_a_utm_grid():
    calls, origin = [], np.array([500_000.01, 5_400_000.2])
    steered = navdp.steer_policy(Policy(), [], context={"origin": origin}, observers=[calls.append])
    predict(steered)
    goals = np.array(calls[0].context["goal"].value.tolist())
    np.testing.assert_allclose(goals - origin, GOALS[:, :2], atol=1e-6)
