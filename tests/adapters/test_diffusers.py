"""The scheduler stand-in, against real diffusers schedulers."""

import copy
import inspect
import subprocess
import sys
from itertools import product

import pytest
import torch
from diffusers import DDIMScheduler, DDPMScheduler, EulerDiscreteScheduler
from scenes import pillar, wavy_paths

import lexsteer as ls
from lexsteer.adapters.diffusers import sample_diffusion, steer_scheduler

SETUPS = list(product([DDPMScheduler, DDIMScheduler], ["epsilon", "sample", "v_prediction"]))


def make_scheduler(kind=DDPMScheduler, prediction="epsilon"):
    scheduler = kind(
        100, beta_schedule="squaredcos_cap_v2", prediction_type=prediction, clip_sample=False
    )
    scheduler.set_timesteps(10)
    return scheduler


def exact_denoiser(scheduler, mean, spread=0.1):
    """The ideal network for data that is normal around `mean`."""

    def denoiser(sample, timestep):
        alpha = scheduler.alphas_cumprod[timestep].item()
        signal, noise_level = alpha**0.5, (1 - alpha) ** 0.5
        clean = mean + signal * spread**2 / (alpha * spread**2 + 1 - alpha) * (
            sample - signal * mean
        )
        noise = (sample - signal * clean) / noise_level
        outputs = {
            "sample": clean,
            "epsilon": noise,
            "v_prediction": signal * noise - noise_level * clean,
        }
        return outputs[scheduler.config.prediction_type]

    return denoiser


def users_loop(scheduler, mean, count=8):
    torch.manual_seed(1)
    denoiser, sample = exact_denoiser(scheduler, mean), torch.randn(count, *mean.shape[1:]).to(mean)
    with torch.inference_mode():
        for timestep in scheduler.timesteps:
            sample = scheduler.step(denoiser(sample, timestep), timestep, sample).prev_sample
    return sample


@pytest.mark.parametrize(("kind", "prediction"), SETUPS)
@pytest.mark.parametrize("window", [None, ls.Window(), ls.Window(-4, on="sample")])
def test_with_nothing_to_steer_the_output_is_bit_identical(kind, prediction, window, device):
    met = ls.Objective("met", lambda path: path.mean((-2, -1)), target=1e6)
    scheduler, mean = make_scheduler(kind, prediction), wavy_paths(1, device=device)
    steered = steer_scheduler(scheduler, ls.Steerer([met], max_step=0.1), window=window)
    assert torch.equal(users_loop(steered, mean), users_loop(scheduler, mean))


@pytest.mark.parametrize(("kind", "prediction"), SETUPS)
def test_refinement_and_guidance_each_clear_the_obstacle(kind, prediction):
    scheduler, mean, cost = make_scheduler(kind, prediction), wavy_paths(1), pillar().cost
    plain = cost(users_loop(scheduler, mean))
    refining = steer_scheduler(scheduler, ls.Steerer([pillar()], max_step=0.1))
    for _ in range(2):
        sample = users_loop(refining, mean)
        assert torch.equal(sample, refining.decision.candidates)
        assert cost(refining.decision.action) <= 0 < plain.min()
    guiding = ls.Steerer([pillar()], max_step=0.1, iterations=0)
    guided = users_loop(
        steer_scheduler(scheduler, guiding, window=ls.Window(3, iterations=2)), mean
    )
    assert cost(guided).mean() < 0.7 * plain.mean()


def test_an_edit_of_the_estimate_is_what_the_scheduler_would_have_mixed_in():
    """DDIM's next sample is linear in the clean estimate, with the noise held fixed."""
    scheduler = make_scheduler(DDIMScheduler)
    lower = ls.Steerer([ls.Objective("lower", lambda path: path[..., 0, 0])], max_step=0.1)
    steered = steer_scheduler(scheduler, lower, window=ls.Window())
    noise, sample = torch.randn(2, 1, 1, 1, dtype=torch.float64)
    now, then = scheduler.timesteps[4:6]
    estimate = scheduler.step(noise, now, sample).pred_original_sample
    expected = scheduler.add_noise(estimate - 0.1, noise, then)
    torch.testing.assert_close(
        steered.step(noise, now, sample).prev_sample, expected, atol=1e-6, rtol=0
    )


def test_it_stands_in_for_the_scheduler():
    scheduler = make_scheduler(DDIMScheduler)
    steered = copy.deepcopy(steer_scheduler(scheduler, ls.Steerer([pillar()], max_step=0.1)))
    assert "eta" in inspect.signature(steered.step).parameters
    assert (len(steered), steered.config.num_train_timesteps) == (100, 100)
    steered.timesteps = steered.timesteps[-1:]
    sample = wavy_paths()
    result = steered.step(model_output=0 * sample, timestep=0, sample=sample, return_dict=False)
    assert type(result) is tuple
    assert torch.equal(result[0], steered.decision.candidates)


def test_robots_share_the_rows_and_one_that_holds_gets_only_stand_still_rows():
    def ceiling(path, height):
        return path[..., 1].amax(-1) - height

    steerer = ls.Steerer(
        [ls.Objective("ceiling", ceiling, target=0, hard=True)], max_step=0.1, on_violation="hold"
    )
    context = {"height": ls.per_robot([9.0, -9.0]), "origin": [0.0, 0.5]}
    steered = steer_scheduler(make_scheduler(), steerer, robots=2, context=lambda: context)
    mean = wavy_paths(1)
    sample = users_loop(steered, mean)
    assert torch.equal(sample[:4], users_loop(make_scheduler(), mean)[:4])
    assert (sample[4:] == torch.tensor([0.0, 0.5])).all()


def test_one_call_samples_a_batch():
    scheduler = make_scheduler()
    steerer = ls.Steerer([pillar(hard=True)], max_step=0.1)
    denoiser = exact_denoiser(scheduler, wavy_paths(1))
    decision = sample_diffusion(
        denoiser, torch.randn(3, 8, 16, 2), steerer, scheduler=scheduler, window=ls.Window(5)
    )
    assert decision.action.shape == (3, 16, 2)
    assert decision.satisfied.all()


def test_other_schedulers_and_foreign_timesteps_are_refused():
    steerer = ls.Steerer([pillar()], max_step=0.1)
    with pytest.raises(ls.InputError, match="EulerDiscreteScheduler cannot be steered"):
        steer_scheduler(EulerDiscreteScheduler(), steerer)
    with pytest.raises(ls.InputError, match="Timestep 7"):
        steer_scheduler(make_scheduler(DDIMScheduler), steerer).step(wavy_paths(), 7, wavy_paths())


@pytest.mark.parametrize("kind", [DDPMScheduler, DDIMScheduler])
@pytest.mark.parametrize("window", [None, ls.Window(), ls.Window(on="sample")])
@pytest.mark.parametrize(
    ("options", "reach"),
    [
        ({}, 1.0),
        ({"clip_sample_range": 0.95}, 0.95),
        ({"thresholding": True, "clip_sample_range": 5.0}, 1.0),
    ],
)
def test_edits_stay_within_the_range_that_the_scheduler_clips_to(kind, window, options, reach):
    higher = ls.Steerer([ls.Objective("up", lambda path: -path[..., 1].mean(-1))], max_step=0.1)
    line = torch.stack([torch.linspace(-0.9, 0.9, 8), torch.full((8,), 0.9)], dim=1)

    def highest(**more):
        scheduler, noise = kind(20, prediction_type="sample", **options), torch.randn(2, 8, 2)
        decision = sample_diffusion(
            lambda x, t: line + 0 * x, noise, higher, scheduler=scheduler, steps=4, **more
        )
        return decision.candidates.max()

    assert reach - 0.02 < highest(window=window) <= reach
    assert highest(limits=(-2, 2)) > 1.1


def test_a_loop_that_executes_any_row_gets_none_that_misses():
    floor = ls.Objective("floor", lambda path: -path[..., 0, 1], target=0, hard=True)
    steered = steer_scheduler(make_scheduler(), ls.Steerer([floor], max_step=0.1, iterations=0))
    mean = torch.zeros(1, 4, 2)
    plain, sample = users_loop(make_scheduler(), mean), users_loop(steered, mean)
    is_fit = plain[:, 0, 1] >= 0
    assert 0 < is_fit.sum() < len(plain)
    assert torch.equal(sample[is_fit], plain[is_fit])
    assert (sample[~is_fit] == steered.decision.action).all()


def test_only_this_adapter_needs_diffusers():
    script = """
import sys
sys.modules["diffusers"] = None
import lexsteer as ls
ls.adapters.navdp, ls.adapters.openpi, ls.recording, ls.sample_flow
ls.adapters.diffusers
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "line 6" in done.stderr
    assert "pip install '.[diffusers]'" in done.stderr
