"""Asking the policy again. Here its first draw is never fit, and no edit can help."""

import time

import numpy as np
import pytest
import torch
from diffusers import DDIMScheduler
from navdp_stand_in import Policy

import lexsteer as ls
from lexsteer.adapters import navdp, openpi
from lexsteer.adapters.diffusers import sample_diffusion

AHEAD = ls.Objective("ahead", lambda path: -path[..., -1, 0], target=0, hard=True, guide=False)


class Turning:
    """Gives `-1` for its first `bad` calls, and `1` after."""

    def __init__(self, bad):
        self.bad, self.calls = bad, 0

    def __call__(self):
        self.calls += 1
        return 1.0 if self.calls > self.bad else -1.0


def flow(policy, steerer, **options):
    def velocity(sample, _):
        return policy() + 0.01 * sample - sample

    return ls.sample_flow(velocity, torch.ones(3, 4, 2), steerer, noise_at=0, steps=1, **options)


@pytest.mark.parametrize("bad", [0, 1, 2])
def test_a_flow_is_drawn_until_a_candidate_is_fit_and_observers_see_only_that(bad):
    policy, calls = Turning(bad), []
    decision = flow(policy, ls.Steerer([AHEAD], observers=[calls.append]))
    assert (policy.calls, len(calls)) == (1 + bad, 1)
    assert (calls[0].candidates > 0).all()
    assert torch.equal(flow(Turning(bad), ls.Steerer([AHEAD])).action, decision.action)
    assert (decision.candidates[0] != decision.candidates[1]).any() == bool(bad)


def test_it_holds_or_raises_after_the_last_redraw():
    policy = Turning(99)
    with pytest.raises(ls.ViolationError):
        flow(policy, ls.Steerer([AHEAD], redraws=4))
    assert flow(policy, ls.Steerer([AHEAD], decoder=ls.decoders.Deltas(), on_violation="hold")).held
    assert policy.calls == 5 + 3


@pytest.mark.parametrize(
    ("settings", "options"),
    [({"redraws": 0}, {}), ({}, {"frozen_rows": 1}), ({}, {"values": torch.zeros(3)})],
)
def test_no_redraw_where_it_would_be_wrong(settings, options):
    with pytest.raises(ls.ViolationError):
        flow(Turning(1), ls.Steerer([AHEAD], **settings), **options)


@pytest.mark.parametrize(("budget", "calls"), [(0.5, 1), (1.5, 2), (9, 3)])
def test_a_redraw_must_fit_the_time_budget(budget, calls, monkeypatch):
    policy = Turning(99)
    monkeypatch.setattr(time, "perf_counter", lambda: float(policy.calls))
    with pytest.raises(ls.ViolationError):
        flow(policy, ls.Steerer([AHEAD], time_budget=budget))
    assert policy.calls == calls


@pytest.mark.parametrize("kind", [np.array, torch.tensor])
def test_robots_that_have_a_fit_candidate_keep_theirs(kind):
    ends = [[1.0, -1.0, -1.0], [2.0, 2.0, np.nan], [3.0, 3.0, 3.0]]
    draws = ls.Draws(lambda number: kind(ends[number]).reshape(3, 1, 1, 1))
    decision = ls.Steerer([AHEAD]).steer(draws.candidates, redraw=draws)
    assert decision.action.reshape(-1).tolist() == [1, 2, 3]


def test_a_diffusion_is_drawn_again():
    policy, scheduler = Turning(2), DDIMScheduler(prediction_type="sample")
    decision = sample_diffusion(
        lambda sample, _: torch.full_like(sample, policy() / 2),
        torch.randn(3, 4, 2),
        ls.Steerer([AHEAD]),
        scheduler=scheduler,
        steps=2,
    )
    assert (policy.calls, decision.action[-1, 0].item()) == (4, 0.5)


def test_openpis_reply_is_that_of_the_later_draw():
    class Client:
        policy = Turning(2)

        def infer(self, _):
            return {"actions": np.full((4, 2), self.policy()), "call": self.policy.calls}

    reply = openpi.steer_policy(Client(), ls.Steerer([AHEAD]), candidates=2).infer({})
    assert (reply["call"], reply["actions"][0, 0]) == (3, 1)


def test_navdp_samples_again_from_the_same_encoding():
    class Hesitant(Policy):
        policy = Turning(10)

        def predict_noise(self, *arguments):
            self.pace = 0.6 * self.policy()
            return super().predict_noise(*arguments)

    steered = navdp.steer_policy(Hesitant(), [AHEAD])
    every, values, chosen, _ = steered.predict_pointgoal_action([[5, 0, 0]], [0], [0])
    assert (steered.policy.encodings, chosen[0, 0, -1, 0] > 3) == (1, True)
    np.testing.assert_allclose(values, every[..., -1, 1] / 6, atol=1e-5)
