from pathlib import Path
from unittest.mock import patch

import pytest
import torch
from lerobot.policies.rtc.action_queue import ActionQueue
from lerobot.policies.rtc.configuration_rtc import RTCConfig
from lerobot.processor import IdentityProcessorStep, bind_relative_anchor
from tiny_policies import FEATURES, SCENE, STATE, make_policy, make_processors, observe

import lexsteer as ls
from lexsteer.adapters.lerobot import steer_policy

FLOWS = ["smolvla", "pi0", "pi05"]
WIDE = (-1e4, 1e4)  # Most scenes here lie outside the range that Diffusion clips to.
MET = ls.Steerer([ls.Objective("met", lambda path: path.mean((-2, -1)), target=1e9)], max_step=1)


@pytest.fixture(scope="module", params=["diffusion", *FLOWS])
def policy(request, tmp_path_factory):
    return make_policy(request.param, tmp_path_factory.mktemp("model"))


def wrap(policy, steerer, *, relative=False, fixed=None, limits=WIDE, **options):
    before, after = make_processors(policy, relative=relative, fixed=fixed)
    return (
        steer_policy(
            policy, steerer, preprocessor=before, postprocessor=after, limits=limits, **options
        ),
        before,
        after,
    )


def below_the_state(**options):
    """x must stay 150 below the robot's own x: far from where a random policy goes."""

    def ceiling(path, x):
        return (path[..., 0] - (x - 150)).relu().norm(dim=-1)

    objective = ls.Objective("ceiling", ceiling, target=0.0, hard=True)
    return ls.Steerer(
        [objective],
        max_step=100,
        decoder=ls.decoders.Absolute(dims=(0, 1), rest={2: 0.5}),
        **options,
    )


def own_x(observation):
    return {
        "x": ls.per_robot(observation[STATE][:, 0]),
        "origin": ls.per_robot(observation[STATE][:, :2]),
    }


def assert_is_the_checked_row(action, steered):
    row = 3 - steered.count_queued_actions()
    torch.testing.assert_close(action, steered.decision.action[:, row], atol=1e-3, rtol=0)


def noise_for(policy, rows):
    return torch.randn(rows, 8, 3 if policy.name == "diffusion" else 32)


def offline(policy, batch):
    """Diffusion wants its history given when nothing was queued."""
    if policy.name != "diffusion":
        return dict(batch)
    return {key: torch.stack([batch[key]] * 2, dim=1) for key in (STATE, SCENE)}


@pytest.mark.parametrize("window", [None, ls.Window()])
def test_with_nothing_to_steer_it_acts_as_the_policy_does(policy, window):
    steered, before, _ = wrap(policy, MET, candidates=1, window=window, limits=None)
    policy.reset()
    for _ in range(6):
        batch, noise = before(observe(2)), noise_for(policy, 2)
        assert torch.equal(
            steered.select_action(dict(batch), noise=noise),
            policy.select_action(dict(batch), noise=noise),
        )
    assert isinstance(steered, type(policy))
    assert steered.state_dict().keys() == policy.state_dict().keys()


def test_candidates_share_one_encoding_and_match_a_repeated_batch(policy):
    steered, before, after = wrap(policy, MET, candidates=3)
    batch, noise = offline(policy, before(observe(2))), noise_for(policy, 6)
    is_flow = policy.name in FLOWS
    model, encoder = (
        (policy.model, "embed_prefix")
        if is_flow
        else (policy.diffusion, "_prepare_global_conditioning")
    )
    with patch.object(
        type(model), encoder, autospec=True, side_effect=getattr(type(model), encoder)
    ) as spy:
        steered.predict_action_chunk(batch, noise=noise)
    assert spy.call_count == 1
    assert len(spy.call_args.args[3] if is_flow else spy.call_args.args[1][STATE]) == 2

    policy.reset()
    repeated = {
        k: v.repeat_interleave(3, dim=0) for k, v in batch.items() if isinstance(v, torch.Tensor)
    }
    expected = after(policy.predict_action_chunk(repeated, noise=noise))
    seen = steered.decision.candidates
    assert seen.shape == (2, 3, 8 if is_flow else 7, 3)  # No padding, and no row in the past.
    torch.testing.assert_close(
        seen.flatten(0, 1)[:, : expected.shape[1]], expected, atol=1e-2, rtol=1e-4
    )


@pytest.mark.parametrize("relative", [False, True])
@pytest.mark.parametrize("window", [None, ls.Window(1)])
def test_what_is_executed_is_what_was_checked_in_physical_units(policy, relative, window):
    steered, before, after = wrap(
        policy, below_the_state(), relative=relative, candidates=3, context=own_x, window=window
    )
    for _ in range(8):
        observation = observe(2)
        batch = before(observation)
        with torch.inference_mode():
            action = after(steered.select_action(batch))
        assert_is_the_checked_row(action, steered)
        assert (action[:, 0] <= observation[STATE][:, 0] - 150 + 1e-3).all()


def test_guidance_between_steps_reaches_the_sampler(policy):
    steerer, costs = below_the_state(iterations=0, on_violation="best"), []
    observation, noise = observe(2), noise_for(policy, 6)
    for window in (None, ls.Window(iterations=3)):
        steered, before, _ = wrap(policy, steerer, candidates=3, context=own_x, window=window)
        steered.select_action(before(observation), noise=noise)
        costs.append(steered.decision.costs.mean())
    assert costs[1] < 0.2 * costs[0]


def test_a_robot_that_must_hold_is_sent_its_own_position(policy):
    steerer = below_the_state(max_deviation=0.1, on_violation="hold")
    steered, before, after = wrap(policy, steerer, relative=True, candidates=2, context=own_x)
    observation = observe(2)
    action = after(steered.select_action(before(observation)))
    assert steered.decision.held.all()
    torch.testing.assert_close(action[:, :2], observation[STATE][:, :2], atol=1e-3, rtol=0)


def test_environments_reset_one_by_one(policy):
    steady = ls.Steerer([ls.Objective("steady", ls.costs.Consistency(1))], max_step=1, iterations=0)
    steered, before, _ = wrap(policy, steady, candidates=2)
    first, second = before(observe(2)), before(observe(2))
    with torch.inference_mode():
        steered.select_action(dict(first))
    steered.reset([1])
    steered.select_action(dict(second))
    assert (steered.decision.costs[0] > 0).all()
    assert (steered.decision.costs[1] == 0).all()
    if policy.name == "diffusion":
        assert torch.equal(
            steered._queues[STATE][0], torch.stack([first[STATE][0], second[STATE][1]])
        )
    with pytest.raises(ls.InputError, match="there are 2"):
        steered.reset(2)
    steered.reset()
    assert (steered.decision, steered.count_queued_actions()) == (None, 0)


@pytest.mark.parametrize("name", FLOWS)
def test_beside_real_time_chunking(name, tmp_path):
    policy = make_policy(name, tmp_path, rtc_config=RTCConfig(enabled=True, execution_horizon=5))
    steered, before, _ = wrap(policy, MET, candidates=1)
    batch, noise = before(observe(1)), noise_for(policy, 1)
    timing = {"prev_chunk_left_over": torch.randn(6, 3), "inference_delay": 2}
    chunk, expected = (
        p.predict_action_chunk(dict(batch), noise=noise, **timing) for p in (steered, policy)
    )
    assert torch.equal(chunk[:, 2:], expected[:, 2:])

    lower = ls.Steerer([ls.Objective("lower", lambda path: path[..., 0].mean(-1))], max_step=10)
    steered, before, _ = wrap(policy, lower, candidates=3, window=ls.Window())
    chunk = steered.predict_action_chunk(before(observe(1)), **timing)
    assert torch.equal(chunk[0, :2], timing["prev_chunk_left_over"][:2])
    assert (steered.decision.costs < steered.decision.costs_before - 50).all()


def test_what_cannot_be_steered_is_refused_by_name(tmp_path):
    from lerobot.policies.act.modeling_act import ACTConfig, ACTPolicy
    from lerobot.policies.factory import make_pre_post_processors

    policy = make_policy("diffusion", tmp_path)
    before, after = make_processors(policy)
    processors = {"preprocessor": before, "postprocessor": after}
    config = ACTConfig(
        input_features={SCENE: FEATURES[SCENE]},
        output_features=policy.config.output_features,
        dim_model=16,
        device="cpu",
    )
    with pytest.raises(ls.InputError, match="ACTPolicy cannot be steered"):
        steer_policy(ACTPolicy(config), MET, **processors)
    with pytest.raises(ls.InputError, match="no statistics for the action"):
        steer_policy(
            policy,
            MET,
            preprocessor=before,
            postprocessor=make_pre_post_processors(policy.config)[1],
        )
    after.steps = [*after.steps, IdentityProcessorStep()]
    with pytest.raises(ls.InputError, match="IdentityProcessorStep would change actions"):
        steer_policy(policy, MET, **processors)


def test_warmup_refuses_and_remembers_nothing_and_frozen_rows_are_not_edited(policy):
    calls = []
    steerer = below_the_state(iterations=1, observers=[calls.append])
    steered, before, _ = wrap(policy, steerer, candidates=2, context=own_x, frozen_rows=2)
    steered.warmup(before(observe(2)))
    assert (calls, steered.decision, steered.count_queued_actions()) == ([], None, 0)
    with pytest.raises(ls.ViolationError):
        steered.select_action(before(observe(2)))
    given, refined = calls[0].candidates, calls[0].decision.candidates
    assert torch.equal(refined[:, :, :2], given[:, :, :2])
    assert not torch.equal(refined, given)


def test_the_policy_is_asked_again_for_the_environment_that_has_no_fit_candidate(policy):
    seen = []

    def refuses_at_first(path):
        seen.append(path)
        return (torch.arange(len(path)) >= 2) * float(len(seen) == 1)

    level = ls.Objective("once", refuses_at_first, target=0, hard=True, guide=False)
    steered, before, after = wrap(policy, ls.Steerer([level]), candidates=2)
    action = after(steered.select_action(before(observe(2))))
    assert torch.equal(seen[1][:2], seen[0][:2])
    assert not torch.equal(seen[1][2:], seen[0][2:])
    torch.testing.assert_close(action, steered.decision.action[:, 0], atol=1e-3, rtol=0)


def test_a_joint_space_policy_is_steered_through_its_kinematics(policy):
    # Its three channels range over 100 to 300, -40 to 20 and 0 to 1, in the data set's units.
    arm = ls.decoders.Kinematics(
        Path(__file__).parents[2] / "examples/arm/arm.urdf",
        joints=["elbow", "lift", "gripper"],
        fixed={"pan": 0, "flex": 0, "roll": 0},
        tip="tip",
        spheres={"forearm": [[0.1, 0, 0, 0.02]], "jaw": [[0.02, 0, 0, 0.02]]},
        scale=[0.005, 0.01, 1],
        max_joint_step=0.3,
    )
    table = ls.costs.Clearance(half_spaces=[[0, 0, 0.05, 0, 0, 1]])
    objective = ls.Objective("table", table, on="spheres", hard=True)
    steerer = ls.Steerer([objective], decoder=arm, max_step=0.05, iterations=30)
    steered, before, after = wrap(policy, steerer, candidates=2)
    action = after(steered.select_action(before(observe(2))))
    assert steered.decision.costs_before.min() > 0
    assert arm(action)["spheres"][..., 2].min() > 0.07 - 1e-4


def at(x, robots=1):
    observation = observe(robots)
    observation[STATE][:, 0] = torch.as_tensor(x)
    return observation


@pytest.mark.parametrize("relative", [False, True])
def test_queued_actions_are_dropped_when_they_would_miss_and_only_then(policy, relative):
    calls = []
    steerer = below_the_state(edit=ls.edits.Direct(), observers=[calls.append])
    steered, before, after = wrap(policy, steerer, relative=relative, candidates=2, context=own_x)
    bind_relative_anchor(steered, before)  # As LeRobot's own loops do.
    counts = []
    for x in (200.0, 210.0, -900.0, -890.0):
        observation, noise = at([200.0, x], robots=2), noise_for(policy, 4)
        action = after(steered.select_action(before(observation), noise=noise))
        assert_is_the_checked_row(action, steered)
        assert action[1, 0] <= x - 150 + 1e-3
        counts.append(len(calls))
    assert counts == [1, 1, 2, 2]
    assert calls[1].context["previous_path"].value[1].isnan().all()


def test_a_plan_that_comes_early_is_relative_to_the_present_state(tmp_path):
    policy, calls = make_policy("smolvla", tmp_path), []
    steerer = below_the_state(edit=ls.edits.Direct(), observers=[calls.append])
    steered, before, _ = wrap(policy, steerer, relative=True, candidates=1, context=own_x)
    bind_relative_anchor(steered, before)
    steered.select_action(before(at(200.0)))
    observation, noise = at(-900.0), noise_for(policy, 1)
    steered.select_action(before(observation), noise=noise)
    before, after = make_processors(policy, relative=True)
    expected = after(policy.predict_action_chunk(before(observation), noise=noise))
    torch.testing.assert_close(calls[1].candidates[:, 0], expected, atol=1e-2, rtol=0)


@pytest.mark.parametrize("bound", [None, 0, 1])
def test_two_steered_policies_share_the_processors_of_relative_actions(bound, tmp_path):
    policy = make_policy("pi05", tmp_path)
    before, after = make_processors(policy, relative=True)
    pair = [steer_policy(policy, MET, preprocessor=before, postprocessor=after) for _ in "ab"]
    if bound is not None:
        bind_relative_anchor(pair[bound], before)
    for step in range(7):
        batch = before(observe(2))
        acting = pair if step > 1 else pair[:1]
        actions = [steered.select_action(dict(batch)) for steered in acting]
        for action, steered in zip(actions, acting, strict=True):
            assert_is_the_checked_row(after(action), steered)


@pytest.mark.parametrize("order", ["compile, then steer", "steer, then compile"])
@pytest.mark.parametrize("name", ["diffusion", "smolvla"])
def test_a_policy_that_lerobot_has_compiled_is_steered(name, order, tmp_path):
    from lerobot.rollout.context import _wrap_predict_action_chunk_with_torch_compile as compiled

    policy = make_policy(name, tmp_path)
    if order == "compile, then steer":
        assert compiled(policy, backend="eager", mode=None)
    steered, before, after = wrap(policy, below_the_state(), candidates=2, context=own_x)
    if order == "steer, then compile":
        assert compiled(steered, backend="eager", mode=None)
    assert (
        after(steered.predict_action_chunk(offline(policy, before(at(200.0)))))[..., 0].max() < 51
    )
    assert after(steered.select_action(before(at(200.0))))[0, 0] < 51


def test_a_method_that_was_replaced_in_another_way_is_refused(tmp_path):
    policy = make_policy("diffusion", tmp_path)
    own = policy.select_action
    policy.select_action = lambda batch: 2 * own(batch)
    with pytest.raises(ls.InputError, match="select_action was replaced"):
        wrap(policy, MET)


def test_a_policy_with_memory_shows_the_context_function_the_present_state(tmp_path):
    memory = {"use_proprioceptive_memory": True, "memory_frames": 3, "memory_stride": 1}
    seen = []
    steered, before, _ = wrap(
        make_policy("pi05", tmp_path, **memory),
        below_the_state(),
        candidates=2,
        context=lambda observation: (seen.append(observation[STATE]), own_x(observation))[1],
    )
    states = []
    for _ in range(5):
        states.append((observation := observe(2))[STATE])
        steered.select_action(before(observation))
    history = before(observe(2)) | {
        STATE: torch.stack([before(at(0, 2))[STATE], before(observation)[STATE]], 1)
    }
    steered.predict_action_chunk(history)
    torch.testing.assert_close(torch.stack(seen), torch.stack([*states, states[-1]]))


def test_edits_stay_within_the_range_that_diffusion_clips_to(tmp_path):
    lower = ls.Steerer([ls.Objective("lower", lambda path: path[..., 0].mean(-1))], max_step=100)
    policy = make_policy("diffusion", tmp_path)
    steered, before, after = wrap(policy, lower, candidates=2, limits=None, window=ls.Window())
    chunk = steered.predict_action_chunk(offline(policy, before(observe(2))))
    assert chunk.abs().max() <= 1
    assert after(chunk)[..., 0].min() == pytest.approx(100, abs=1e-3)


def test_a_channel_that_never_varied_is_left_alone_and_the_others_steer(policy):
    seen = []
    below = ls.Objective("below", lambda path: path.sum(-1).relu().mean(-1), target=0, hard=True)
    steered, before, after = wrap(
        policy,
        ls.Steerer([below], max_step=100, iterations=40),
        fixed=1,
        candidates=2,
        context=lambda observation: seen.append(observation[STATE]),
    )
    observation = observe(2)
    action = after(steered.select_action(before(observation)))
    assert_is_the_checked_row(action, steered)
    assert (steered.decision.action[..., 1] == 20).all()
    assert (steered.decision.costs_before > 1).all()
    torch.testing.assert_close(seen[0], observation[STATE])


def test_a_hold_is_described_with_the_one_value_that_such_a_channel_can_take(policy):
    steerer = below_the_state(max_deviation=0.1, on_violation="hold")
    steered, before, after = wrap(policy, steerer, fixed=1, candidates=2, context=own_x)
    action = after(steered.select_action(before(at(-500.0))))
    decision = steered.decision
    assert_is_the_checked_row(action, steered)
    assert (decision.held.item(), decision.satisfied.item()) == (True, False)
    assert (decision.paths[0, decision.index[0], :, 1] == 20).all()


@pytest.mark.parametrize("relative", [False, True])
@pytest.mark.parametrize(("executed", "delay", "frozen"), [(1, 5, 5), (2, 2, 2), (6, 5, 2)])
def test_the_rows_that_run_during_a_delay_are_frozen_whatever_the_horizon(
    executed, delay, frozen, relative, tmp_path
):
    from lerobot.inference.prediction import _prepare_continuation

    rtc, calls = RTCConfig(enabled=True, execution_horizon=3), []
    lower = ls.Objective("lower", lambda path: path[..., 0].mean(-1))
    steerer = ls.Steerer([lower], max_step=10, iterations=2, observers=[calls.append])
    policy = make_policy("smolvla", tmp_path, rtc_config=rtc)
    steered, before, after = wrap(policy, steerer, relative=relative, candidates=2)
    queue, chunk = ActionQueue(rtc), steered.predict_action_chunk(before(observe(1)))
    queue.merge(chunk[0], after(chunk)[0], 0)
    steered.predict_action_chunk(before(observe(1)))  # One that came late, and was discarded.
    for _ in range(executed):
        queue.get()
    batch, running = before(observe(1)), queue.get_processed_left_over()
    left_over = _prepare_continuation(
        queue.get_left_over(),
        running,
        model_action_dim=3,
        horizon=3,
        device="cpu",
        relative_step=before.steps[1] if relative else None,
        normalizer_step=before.steps[2],
    )
    chunk = steered.predict_action_chunk(
        batch, prev_chunk_left_over=left_over, inference_delay=delay
    )
    assert calls[-1].frozen_rows == frozen
    for rows in (after(chunk)[0], *calls[-1].decision.candidates[0]):
        torch.testing.assert_close(rows[:frozen], running[:frozen], atol=1e-3, rtol=0)

    # Rows from a chunk that this policy never gave are frozen too.
    steered.predict_action_chunk(batch, prev_chunk_left_over=torch.randn(3, 3), inference_delay=5)
    assert calls[-1].frozen_rows == 5


def test_without_real_time_chunking_the_frozen_rows_are_found_on_the_last_plan(tmp_path):
    context = {"origin": ls.per_robot([[0.0, 0.0]])}
    steerer = ls.Steerer(MET.objectives, decoder=ls.decoders.Absolute(dims=(0, 1)), max_step=1)
    policy = make_policy("smolvla", tmp_path)
    steered, before, after = wrap(policy, steerer, context=context, frozen_rows=2)
    first = after(steered.predict_action_chunk(before(observe(1))))
    context["origin"] = ls.per_robot(first[:, 2, :2])
    second = after(steered.predict_action_chunk(before(observe(1))))
    torch.testing.assert_close(second[:, :2], first[:, 3:5], atol=1e-3, rtol=0)


def test_settings_can_be_replaced(tmp_path):
    steered, before, after = wrap(make_policy("diffusion", tmp_path), MET)
    steered.steerer, steered.context, steered.candidates = below_the_state(), own_x, 3
    assert after(steered.select_action(before(at(200.0))))[0, 0] < 51
    assert steered.decision.costs.shape == (1, 3, 1)
    with pytest.raises(ls.InputError, match="frozen_rows"):
        steered.frozen_rows = -1


def test_under_real_time_chunking_a_robot_holds_where_it_will_be(tmp_path):
    rtc = RTCConfig(enabled=True, execution_horizon=3)
    steered, before, after = wrap(make_policy("smolvla", tmp_path, rtc_config=rtc), MET)
    first = steered.predict_action_chunk(before(at(200.0)))
    never = ls.Objective("never", lambda path: 1e4 + path[..., 0].mean(-1), target=0, hard=True)
    steered.steerer = ls.Steerer([never], max_step=1, on_violation="hold")
    steered.context = lambda seen: {"origin": ls.per_robot(seen[STATE])}
    timing = {"prev_chunk_left_over": first[0, 1:4], "inference_delay": 5}
    chunk = steered.predict_action_chunk(before(at(200.0)), **timing)
    assert steered.decision.held.all()
    expected = after(first)[:, [1, 2, 3, 4, 5, 5, 5, 5]]
    torch.testing.assert_close(after(chunk), expected, atol=1e-3, rtol=0)
