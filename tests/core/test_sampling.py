import pytest
import torch
from scenes import pillar, wavy_paths

import lexsteer as ls
from lexsteer.sampling import Step

CEILING = ls.Objective("ceiling", lambda path: path[..., 0, 0], target=0.0)


def gaussian_flow(noise_at, mean, spread=0.2):
    """The exact velocity that carries standard noise to a normal around `mean`."""

    def velocity(sample, time):
        share = 1 - time if noise_at else time
        gain = (share * spread**2 - (1 - share)) / ((share * spread) ** 2 + (1 - share) ** 2)
        return (1 - 2 * noise_at) * (mean + gain * (sample - share * mean))

    return velocity


@pytest.mark.parametrize("noise_at", [0, 1])
@pytest.mark.parametrize("window", [None, ls.Window(), ls.Window(2, 5, on="sample")])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_with_nothing_to_steer_the_output_is_the_plain_samplers(noise_at, window, dtype, device):
    velocity = gaussian_flow(noise_at, -500.0)
    sample = noise = torch.randn(4, 3, 2).to(device, dtype) - 20
    step = -1 / 8 if noise_at else 1 / 8
    for index in range(8):
        sample = sample + step * velocity(sample, noise_at + index * step)
    steerer = ls.Steerer([CEILING], max_step=0.1)
    decision = ls.sample_flow(velocity, noise, steerer, noise_at=noise_at, steps=8, window=window)
    assert torch.equal(decision.candidates, sample)


@pytest.mark.parametrize("on", ["estimate", "sample"])
def test_both_time_directions_steer_alike(on):
    mean, noise = wavy_paths(1, dtype=torch.float64), torch.randn(8, 16, 2, dtype=torch.float64)
    steerer = ls.Steerer([pillar()], max_step=0.2, iterations=0)
    forward, backward, plain = (
        ls.sample_flow(gaussian_flow(at, mean), noise, steerer, noise_at=at, window=window)
        for at, window in ((0, ls.Window(on=on)), (1, ls.Window(on=on)), (0, None))
    )
    torch.testing.assert_close(forward.candidates, backward.candidates)
    assert forward.costs.mean() < 0.5 * plain.costs.mean()


@pytest.mark.parametrize(
    ("on", "scored", "moved"), [("estimate", 8.0, 0.025), ("sample", 2.0, 0.1)]
)
def test_an_edit_moves_the_sample_by_its_share_of_the_clean_one(on, scored, moved):
    seen = {}
    window = ls.Window(0, 1, on=on, observer=seen.__setitem__)
    steerer = ls.Steerer([CEILING], max_step=0.1, iterations=0)
    decision = ls.sample_flow(
        lambda x, t: torch.full_like(x, 8.0),
        torch.zeros(1, 1, 1),
        steerer,
        noise_at=0,
        steps=4,
        window=window,
    )
    assert list(seen) == [0]
    assert seen[0].costs_before.item() == scored
    assert decision.action.item() == pytest.approx(8 - moved)


def test_action_limits_do_not_clip_a_noisy_sample():
    steerer = ls.Steerer([CEILING], max_step=0.1, decoder=ls.decoders.Absolute(limits=(-1, 1)))
    sample = torch.full((1, 1, 1), -3.0)
    assert torch.equal(
        ls.Window(on="sample").guide(steerer, Step(0, 2, sample, sample, 0.5), None), sample
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": ls.Window(12)}, "none of the sampler's 10 steps"),
        ({"window": (0.5, 1.0)}, r"ls.Window\(5\)"),
        ({"noise_at": 0.5}, "0 or 1"),
        ({"velocity": lambda x, t: x[0]}, "sample's shape"),
    ],
)
def test_bad_sampler_settings_are_refused(options, message):
    arguments = {"velocity": lambda x, t: x, "noise": torch.zeros(2, 3, 2), "noise_at": 0}
    with pytest.raises(ls.InputError, match=message):
        ls.sample_flow(steerer=ls.Steerer([CEILING], max_step=1), **arguments | options)


@pytest.mark.parametrize("window", [None, ls.Window(), ls.Window(on="sample")])
def test_edits_stay_within_the_calls_limits(window):
    steerer, noise = ls.Steerer([CEILING], max_step=0.1), torch.randn(4, 1, 1)
    decision = ls.sample_flow(
        lambda x, t: (0.9 - x) / (1 - t),
        noise,
        steerer,
        noise_at=0,
        window=window,
        limits=(0.75, 1),
    )
    assert 0.75 <= decision.candidates.min() <= decision.candidates.max() < 0.8
