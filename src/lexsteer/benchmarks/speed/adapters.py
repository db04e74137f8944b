"""What the policy adapters add. In every group, the first job is the same work without one."""

from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

import lexsteer as ls
from lexsteer.benchmarks.speed.parts import Case
from lexsteer.benchmarks.speed.stopwatch import Job

_STEPS = 10
_STATE, _SCENE = "observation.state", "observation.environment_state"


def groups() -> Iterator[tuple[str, dict[str, Job]]]:
    """Each group's name, and its jobs. Steerers only select, so that what is added shows."""
    if find_spec("diffusers"):
        yield "A network that answers at once", _samplers()
    if find_spec("lerobot"):
        yield "A small LeRobot diffusion policy", _lerobot()


def _samplers() -> dict[str, Job]:
    case = Case(ls.costs.PathLength(), options={"decoder": ls.adapters.navdp.DECODER})
    chunks, steerer = case.chunks(), case.steerer(iterations=0)
    plain = import_module("diffusers").DDPMScheduler(_STEPS)

    def denoise(scheduler: Any) -> torch.Tensor:
        sample = chunks
        for timestep in scheduler.timesteps:
            sample = scheduler.step(chunks, timestep, sample).prev_sample
        return sample

    stand_in = ls.adapters.diffusers.steer_scheduler(plain, steerer)
    network = SimpleNamespace(
        device="cpu",
        predict_size=chunks.shape[1],
        noise_scheduler=plain,
        rgbd_encoder=lambda *_: torch.zeros(1, 1),
        point_encoder=lambda goals: goals,
        predict_noise=lambda *_: chunks,
        predict_critic=lambda *_: chunks[:, 0, 0],
    )
    navdp = ls.adapters.navdp.steer_policy(network, steerer)
    return {
        "a scheduler, then steer": lambda: steerer.steer(denoise(plain)),
        "steer_scheduler": lambda: denoise(stand_in),
        "the NavDP adapter": lambda: navdp.predict_pointgoal_action(np.ones((1, 3)), None, None),
    }


def _lerobot() -> dict[str, Job]:
    from lerobot.configs import FeatureType, PolicyFeature
    from lerobot.policies.diffusion.modeling_diffusion import DiffusionConfig, DiffusionPolicy
    from lerobot.policies.factory import make_pre_post_processors

    config = DiffusionConfig(
        input_features={
            _STATE: PolicyFeature(FeatureType.STATE, (3,)),
            _SCENE: PolicyFeature(FeatureType.ENV, (3,)),
        },
        output_features={"action": PolicyFeature(FeatureType.ACTION, (3,))},
        down_dims=(16, 32),
        num_inference_steps=_STEPS,
        device="cpu",
    )
    table = {"min": -torch.ones(3), "max": torch.ones(3)}
    before, after = make_pre_post_processors(config, dataset_stats={_STATE: table, "action": table})
    policy, steerer, count = DiffusionPolicy(config), Case().steerer(iterations=0), Case.candidates
    steered = ls.adapters.lerobot.steer_policy(
        policy, steerer, preprocessor=before, postprocessor=after, candidates=count
    )

    def plan(planner: Any, rows: int) -> Any:
        planner.reset()
        return planner.select_action(before(dict.fromkeys((_STATE, _SCENE), torch.zeros(rows, 3))))

    chunks = Case().chunks()
    return {
        "a batch, then steer": lambda: (plan(policy, count), steerer.steer(chunks)),
        "the LeRobot adapter": lambda: plan(steered, 1),
    }
