import math

import numpy as np
import pytest
import torch
from scenes import RULES, pillar, smooth

import lexsteer as ls
from lexsteer.decoders import Absolute, Deltas, Function, Lagged

POSE = {"origin": [1.0, 2.0], "heading": math.pi / 2}
LAYOUT = {"offset": (0.1, -0.1), "dims": (2, 0), "rows": slice(1, -1), "limits": (-2, (1.5, 2))}
LAYOUT["rest"] = {1: 0.0, 3: 0.5}
DECODERS = [
    Deltas((0.5, 2), **LAYOUT),
    Absolute((0.5, 2), **LAYOUT),
    Absolute((0.5, 2), frame="robot", **LAYOUT),
    Lagged((0.3, 0.5), [[0.5, 0.2], [0.1, 0.1]], scale=(0.5, 2), motion=None, **LAYOUT),
]


def test_deltas_are_unnormalised_turned_and_summed_from_the_origin():
    actions = torch.tensor([[1.0, 0.0, 9.0], [5.0, 1.0, 9.0]])
    path = Deltas(0.5, offset=(0.5, 0), dims=(0, 1), limits=(-1, 1))(actions, **POSE)
    torch.testing.assert_close(path, torch.tensor([[1.0, 3.0], [0.5, 4.0]]))


def test_absolute_actions_use_the_pose_only_in_the_robots_frame():
    actions = torch.tensor([[1.0, 0.0]])
    assert Absolute(2.0)(actions, **POSE).tolist() == [[2.0, 0.0]]
    torch.testing.assert_close(
        Absolute(2.0, frame="robot")(actions, **POSE), torch.tensor([[1.0, 4.0]])
    )


def test_lagged_follows_its_recurrence():
    gain, lag = np.array([0.2, 0.4]), np.array([[1.2, 0.5], [-0.5, 0.1]])
    commands, motion = np.random.default_rng(0).normal(size=(2, 9, 2))
    moves = [motion[1], motion[0]]
    for command in commands:
        moves.append(gain * command + lag[0] * moves[-1] + lag[1] * moves[-2])
    path = Lagged(gain, lag)(commands, motion=motion[:2], origin=[1, 1])
    np.testing.assert_allclose(path, 1 + np.cumsum(moves[2:], axis=0))


@pytest.mark.parametrize("decoder", DECODERS)
def test_gradients_match_finite_differences(decoder):
    actions = (0.3 * torch.randn(2, 6, 4, dtype=torch.float64)).requires_grad_()
    assert torch.autograd.gradcheck(lambda a: decoder(a, **POSE), actions)


@pytest.mark.parametrize("decoder", DECODERS)
def test_a_path_space_edit_lands_where_it_was_aimed(decoder):
    third = ls.Objective("third", lambda path: path[..., 2, 0])
    steerer = ls.Steerer(
        [third], max_step=0.01, decoder=decoder, edit=ls.edits.Direct(pin_end=True), iterations=1
    )
    decision = steerer.steer(torch.zeros(1, 8, 4, dtype=torch.float64), context=POSE)
    expected = torch.zeros(1, 6, 2, dtype=torch.float64)
    expected[0, 2, 0] = -0.01
    torch.testing.assert_close(decision.paths - decision.paths_before, expected)


@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize(
    "edit", [None, ls.edits.Direct(), ls.edits.Spline(5), ls.edits.Spline(5, fit=True)]
)
@pytest.mark.parametrize("rule", RULES)
def test_what_is_not_read_is_never_edited_and_limits_hold(decoder, edit, rule, device):
    actions = (3 * torch.randn(4, 10, 4)).to(device)
    steerer = ls.Steerer(
        [smooth()], max_step=0.3, decoder=decoder, edit=edit, rule=RULES[rule](1), iterations=4
    )
    decision = steerer.steer(actions, context=POSE)
    refined = decision.candidates
    assert torch.equal(refined[..., [1, 3]], actions[..., [1, 3]])
    assert torch.equal(refined[:, [0, -1]], actions[:, [0, -1]])
    assert refined[:, 1:-1, 2].max() <= 1.5
    assert decision.edits.any()


def test_limits_hold_after_rounding():
    up = ls.Objective("up", lambda path: -path.sum((-2, -1)))
    steerer = ls.Steerer([up], max_step=0.1, decoder=Absolute(limits=(-0.3, 0.3)))
    assert 0.29 < steerer.steer(torch.zeros(1, 1, 1, dtype=torch.bfloat16)).action.item() <= 0.3


@pytest.mark.parametrize("decoder", DECODERS)
def test_the_stand_still_action_decodes_to_the_robots_position(decoder):
    never = ls.Objective("never", lambda path: 1 + 0 * path.sum((-2, -1)), target=0, hard=True)
    steerer = ls.Steerer([never], max_step=0.1, decoder=decoder, on_violation="hold")
    actions = torch.rand(1, 6, 4)
    action = steerer.steer(actions, context={"origin": [0.2, 0.4], "heading": 1.0}).action
    path = decoder(action, origin=[0.2, 0.4], heading=1.0)
    torch.testing.assert_close(path, torch.tensor([0.2, 0.4]).expand(4, 2))
    assert action[:, [1, 3]].tolist() == [[0, 0.5]] * 6


def test_rest_and_hold_functions_say_how_the_rest_stands_still():
    inside = torch.tensor([[[2.0, 0.0, 0.7]]])
    options = {"max_step": 1e-3, "on_violation": "hold"}
    with_yaw = ls.Steerer(
        [pillar(hard=True)], decoder=Deltas(dims=(0, 1), rest={2: 0.0}), **options
    )
    assert with_yaw.steer(inside).action.tolist() == [[0, 0, 0]]
    decoder = Function(lambda a: a[..., :2], hold=lambda a, joints: joints.expand_as(a))
    action = (
        ls.Steerer([pillar(hard=True)], decoder=decoder, **options)
        .steer(inside, context={"joints": [1.0, 2, 3]})
        .action
    )
    assert action.tolist() == [[1, 2, 3]]


@pytest.mark.parametrize(
    ("make", "context", "message"),
    [
        (lambda: Deltas(0.0), {}, "scale must not be zero"),
        (lambda: Deltas(dims=(0, 0)), {}, "each channel to read once"),
        (lambda: Deltas(dims=(0, 5)), {}, "channel 5, but the actions have only 3"),
        (lambda: Deltas((1, 2)), {}, "reads 3 channels"),
        (lambda: Deltas(limits=(1, -1)), {}, "low <= high"),
        (lambda: Deltas(limits=((0, 0), (1, 1))), {}, "limits for 2 channels"),
        (lambda: Deltas(rows=slice(9, None)), {}, "leaves none"),
        (lambda: Deltas(), {"origin": [0, 0]}, r"shape \(3,\)"),
        (lambda: Deltas(), {"heading": [0, 0]}, "heading.*must be one number"),
        (lambda: Lagged(0.2, 1.1), {}, "never come to rest"),
        (lambda: Lagged(0.2, 0.5), {}, "needs the context entry 'motion'"),
        (lambda: Lagged(0.2, 0.5), {"motion": [0, 0]}, r"shape \(1, 3\)"),
    ],
)
def test_a_decoder_that_does_not_fit_is_refused(make, context, message):
    with pytest.raises(ls.InputError, match=message):
        ls.Steerer([smooth()], max_step=1, decoder=make()).steer(
            torch.zeros(1, 4, 3), context=context
        )
