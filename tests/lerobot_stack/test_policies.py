from pathlib import Path
from unittest.mock import patch

import pytest
import torch
from lerobot.policies.rtc.configuration_rtc import RTCConfig
from lerobot.processor import IdentityProcessorStep
from tiny_policies import FEATURES, SCENE, STATE, make_policy, make_processors, observe

import lexsteer as ls
from lexsteer.adapters.lerobot import steer_policy

FLOWS = ["smolvla", "pi0", "pi05"]
MET = ls.Steerer([ls.Objective("met", lambda path: path.mean((-2, -1)), target=1e9)], max_step=1)


@pytest.fixture(scope="module", params=["diffusion", *FLOWS])
def policy(request, tmp_path_factory):
    return make_policy(request.param, tmp_path_factory.mktemp("model"))


def wrap(policy, steerer, *, relative=False, **options):
    before, after = make_processors(policy, relative=relative)
    return (
        steer_policy(policy, steerer, preprocessor=before, postprocessor=after, **options),
        before,
        after,
    )


def below_the_state(**options):
    """x must stay 150 below the robot's own x: far from where a random policy goes."""

    def ceiling(path, x):
        return (path[..., 0] - (x - 150)).relu().norm(dim=-1)

    objective = ls.Objective("ceiling", ceiling, target=0.0, hard=True)
    return ls.Steerer(
        [objective], max_step=100, decoder=ls.decoders.Absolute(dims=(0, 1)), **options
    )


def own_x(observation):
    return {
        "x": ls.per_robot(observation[STATE][:, 0]),
        "origin": ls.per_robot(observation[STATE][:, :2]),
    }


def noise_for(policy, rows):
    return torch.randn(rows, 8, 3 if policy.name == "diffusion" else 32)


def offline(policy, batch):
    """Diffusion wants its history given when nothing was queued."""
    if policy.name != "diffusion":
        return dict(batch)
    return {key: torch.stack([batch[key]] * 2, dim=1) for key in (STATE, SCENE)}


@pytest.mark.parametrize("window", [None, ls.Window()])
def test_with_nothing_to_steer_it_acts_as_the_policy_does(policy, window):
    steered, before, _ = wrap(policy, MET, candidates=1, window=window)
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
    for step in range(8):
        observation = observe(2)
        if step % 4 == 0:
            ceiling = observation[STATE][:, 0] - 150
        batch = before(observation)
        with torch.inference_mode():
            action = after(steered.select_action(batch))
        torch.testing.assert_close(action, steered.decision.action[:, step % 4], atol=1e-3, rtol=0)
        assert (action[:, 0] <= ceiling + 1e-3).all()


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
    objective, calls = ls.Objective("table", table, on="spheres", hard=True), []
    steerer = ls.Steerer(
        [objective], decoder=arm, max_step=0.05, iterations=30, observers=[calls.append]
    )
    steered, before, after = wrap(policy, steerer, candidates=2)
    action = after(steered.select_action(before(observe(2))))
    assert steered.decision.costs_before.min() > 0
    assert arm(action)["spheres"][..., 2].min() > 0.07 - 1e-4
    assert torch.equal(steered.decision.candidates[..., 2], calls[0].candidates[..., 2])
