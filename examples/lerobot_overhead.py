"""How much steering adds to a default-size LeRobot diffusion policy, with random weights.

    python examples/lerobot_overhead.py [SAMPLER_STEPS]

Fewer sampler steps make the policy quicker, and so the share larger. LeRobot's default is 100.
"""

import statistics
import sys
import time

import torch
from lerobot.configs import FeatureType, PolicyFeature
from lerobot.policies.diffusion.modeling_diffusion import DiffusionConfig, DiffusionPolicy
from lerobot.policies.factory import make_pre_post_processors

import lexsteer as ls

STATE, SCENE = "observation.state", "observation.environment_state"


def main(steps):
    config = DiffusionConfig(
        input_features={
            STATE: PolicyFeature(FeatureType.STATE, (2,)),
            SCENE: PolicyFeature(FeatureType.ENV, (16,)),
        },
        output_features={"action": PolicyFeature(FeatureType.ACTION, (2,))},
        num_inference_steps=steps,
        device="cpu",
    )
    table = {"min": torch.zeros(2), "max": torch.full((2,), 512.0)}
    before, after = make_pre_post_processors(config, dataset_stats={STATE: table, "action": table})
    policy = DiffusionPolicy(config)
    objectives = [
        ls.Objective("zone", ls.costs.Clearance(spheres=[[256, 256, 50]])),
        ls.Objective("smooth", ls.costs.Smoothness()),
    ]
    steerer = ls.Steerer(objectives, max_step=10)
    steered = ls.adapters.lerobot.steer_policy(
        policy, steerer, preprocessor=before, postprocessor=after
    )

    # Timed inside one call, since two separate calls would differ by more than the steering.
    marks = []
    policy.diffusion.unet.register_forward_pre_hook(lambda *_: marks.append(time.perf_counter()))
    policy.diffusion.unet.register_forward_hook(lambda *_: marks.append(time.perf_counter()))
    timings = []
    for _ in range(3):
        marks.clear()
        steered.reset()
        began = time.perf_counter()
        steered.select_action(before({STATE: 512 * torch.rand(1, 2), SCENE: torch.rand(1, 16)}))
        sampling = marks[-1] - marks[0]
        timings.append((sampling, time.perf_counter() - began - sampling))
    sampling, rest = map(statistics.median, zip(*timings, strict=True))
    print(
        f"Sampling: {sampling:.1f} s. All else: {1000 * rest:.0f} ms, {rest / sampling:.2%} more."
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
