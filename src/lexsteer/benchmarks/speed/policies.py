"""One chunk from each of three full-size LeRobot policies, with and without steering.

The weights are random, which changes no timing, and nothing is downloaded. Each policy sees two
cameras and gives a hand's position in metres, three angles and a gripper.
"""

import gc
from collections.abc import Iterator, Sequence
from importlib import import_module
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor

import lexsteer as ls
from lexsteer.benchmarks.speed.section import Section
from lexsteer.benchmarks.speed.stopwatch import Job, added_time, in_rounds, summary
from lexsteer.extras import MissingExtraError, require_extra

POLICIES = {"Diffusion, 10 steps": "diffusion", "SmolVLA": "smolvla", "pi0.5": "pi05"}
CANDIDATES, ITERATIONS = 16, 15
SECONDS = 50.0  # for each policy: some 60 rounds of the largest on an H100

_STATE, _CHANNELS = "observation.state", 7
_CAMERAS = ("observation.images.top", "observation.images.wrist")
_PICTURE = (3, 224, 224)
_REACH = 0.3  # in metres, from the middle of the workspace

# SmolVLA's backbone is SmolVLM2 with 500 million parameters. LeRobot asks the hub for its sizes.
_SMOLVLM: dict[str, Any] = {
    "text_config": {
        "model_type": "llama",
        "hidden_size": 960,
        "intermediate_size": 2560,
        "num_hidden_layers": 32,
        "num_attention_heads": 15,
        "num_key_value_heads": 5,
        "head_dim": 64,
        "vocab_size": 49280,
    },
    "vision_config": {
        "hidden_size": 768,
        "intermediate_size": 3072,
        "num_hidden_layers": 12,
        "num_attention_heads": 12,
        "image_size": 512,
        "patch_size": 16,
    },
    "scale_factor": 4,
    "pad_token_id": 0,
}


def sections(device: torch.device, repeats: int = 1) -> Iterator[Section]:
    """One table for each policy, or one note if LeRobot is not installed."""
    try:
        for name, jobs in groups(device):
            times = in_rounds(jobs, repeats * SECONDS, device)
            jobs.clear()  # So that this policy is freed before the next is built.
            yield _section(name, times, device)
    except MissingExtraError as error:
        yield Section(("policies",), {}, "Full-size policies are left out.", (), (), [str(error)])


def groups(
    device: torch.device | str, names: Sequence[str] = tuple(POLICIES)
) -> Iterator[tuple[str, dict[str, Job]]]:
    """Each policy's name, and its jobs. A job ends when its first action has reached the host."""
    require_extra("lerobot", "lerobot")
    for name in names:
        yield name, jobs_for(build(POLICIES[name], torch.device(device)))
        gc.collect()  # pi0.5 alone takes 8 GB.


def build(kind: str, device: torch.device) -> Any:
    """The policy of that LeRobot type, at its default size."""
    from lerobot.configs import FeatureType, PolicyFeature
    from lerobot.policies.factory import get_policy_class, make_policy_config

    def made(**options: Any) -> Any:
        cameras = {name: PolicyFeature(FeatureType.VISUAL, _PICTURE) for name in _CAMERAS}
        config = make_policy_config(
            kind,
            input_features={_STATE: PolicyFeature(FeatureType.STATE, (_CHANNELS,)), **cameras},
            output_features={"action": PolicyFeature(FeatureType.ACTION, (_CHANNELS,))},
            device=device.type,
            **options,
        )
        with device:  # Drawing billions of weights on the host would take minutes.
            policy = get_policy_class(kind)(config)
        return policy.to(device).eval()

    torch.manual_seed(0)
    if kind == "diffusion":
        policy = made(num_inference_steps=10, pretrained_backbone_weights=None)
        scheduler = policy.diffusion.noise_scheduler  # Its tables belong on the host, as usual.
        policy.diffusion.noise_scheduler = type(scheduler).from_config(scheduler.config)
        return policy
    if kind == "pi05":
        return made(dtype=torch.bfloat16)
    tokenizer = SimpleNamespace(fake_image_token_id=1, global_image_token_id=2)
    processor = SimpleNamespace(
        from_pretrained=lambda *_, **__: SimpleNamespace(tokenizer=tokenizer)
    )
    with (
        TemporaryDirectory() as folder,
        patch("lerobot.policies.smolvla.smolvlm_with_expert.AutoProcessor", processor),
    ):
        import_module("transformers").SmolVLMConfig(**_SMOLVLM).save_pretrained(folder)
        return made(vlm_model_name=folder, load_vlm_weights=False)


def jobs_for(policy: Any) -> dict[str, Job]:
    """A chunk from the policy alone, from the best of many candidates, and from refined ones."""
    before, after = _processors(policy.config)
    words = getattr(policy.config, "tokenizer_max_length", 1)
    device = next(policy.parameters()).device
    prompt = {
        "observation.language.tokens": torch.randint(20, (1, words), device=device),
        "observation.language.attention_mask": torch.ones(1, words, device=device).bool(),
    }
    start = torch.full((1, _CHANNELS), -_REACH)
    observation = {_STATE: start} | {name: torch.rand(1, *_PICTURE) for name in _CAMERAS}
    batch = before(observation) | prompt

    def job(planner: Any) -> Job:
        def first_action() -> Tensor:
            planner.reset()
            with torch.inference_mode():
                action: Tensor = after(planner.select_action(dict(batch)))
            return action

        return first_action

    def steered(iterations: int) -> Any:
        # Random weights scatter waypoints all over the workspace, so every candidate needs edits.
        ball = ls.costs.Clearance(spheres=[[0.0, 0.0, 0.0, _REACH / 2]], radius=0.02)
        steerer = ls.Steerer(
            [ls.Objective("ball", ball), ls.Objective("smooth", ls.costs.Smoothness())],
            decoder=ls.decoders.Absolute(dims=(0, 1, 2)),
            max_step=0.01,
            iterations=iterations,
        )
        return ls.adapters.lerobot.steer_policy(
            policy,
            steerer,
            preprocessor=before,
            postprocessor=after,
            candidates=CANDIDATES,
            context=lambda seen: {"origin": ls.per_robot(seen[_STATE][:, :3])},
        )

    return {
        "unsteered": job(policy),
        "selection only": job(steered(0)),
        "steered": job(steered(ITERATIONS)),
    }


def _section(name: str, times: dict[str, list[float]], device: torch.device) -> Section:
    methods = {method: summary(own) for method, own in times.items()}
    added, rounds = added_time(times["selection only"], times["steered"]), len(times["steered"])
    note = (
        f"Refinement adds {added['ms']:.2f} ms to selection only, or {added['percent']:.2f}% "
        f"(95% interval: {added['low_percent']:.2f}% to {added['high_percent']:.2f}%, "
        f"from {rounds} rounds)."
    )
    return Section(
        ("policies", name),
        {"methods": methods, "refinement_adds": added, "rounds": rounds},
        f"{name}, on {device}: one chunk, {CANDIDATES} candidates, {ITERATIONS} iterations",
        ("", "Median ms", "99% ms"),
        [(key, f"{row['median_ms']:.1f}", f"{row['p99_ms']:.1f}") for key, row in methods.items()],
        [note],
    )


def _processors(config: Any) -> Any:
    """The policy's own steps without its tokenizer, which would need a download."""
    from lerobot.processor.factory import (
        make_default_policy_processor_steps,
        make_policy_processor_pipelines,
    )

    reach = torch.full((_CHANNELS,), _REACH)
    ends = {"min": -reach, "max": reach, "q01": -reach, "q99": reach}
    numbers = ends | {"mean": 0 * reach, "std": reach / 2}
    steps = make_default_policy_processor_steps(config, {_STATE: numbers, "action": numbers})
    return make_policy_processor_pipelines(
        input_steps=[steps.to_device, steps.normalize],
        output_steps=[steps.unnormalize, steps.to_cpu],
    )
