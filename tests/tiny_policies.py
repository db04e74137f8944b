"""LeRobot's real policies and processors, with tiny random weights and no download."""

from importlib import import_module
from types import SimpleNamespace
from unittest.mock import patch

import torch
from lerobot.configs import FeatureType, PolicyFeature
from lerobot.policies.factory import get_policy_class, make_policy_config
from lerobot.processor import AbsoluteActionsProcessorStep, RelativeActionsProcessorStep
from lerobot.processor.factory import (
    make_default_policy_processor_steps,
    make_policy_processor_pipelines,
)
from transformers import SmolVLMConfig

STATE, IMAGE, SCENE = "observation.state", "observation.images.top", "observation.environment_state"
FEATURES = {
    STATE: PolicyFeature(FeatureType.STATE, (3,)),
    IMAGE: PolicyFeature(FeatureType.VISUAL, (3, 56, 56)),
    SCENE: PolicyFeature(FeatureType.ENV, (2,)),
}


def make_policy(name, folder, **options):
    inputs = (STATE, SCENE) if name == "diffusion" else (STATE, IMAGE)
    options |= {
        "input_features": {key: FEATURES[key] for key in inputs},
        "output_features": {"action": PolicyFeature(FeatureType.ACTION, (3,))},
        "n_action_steps": 4,
        "device": "cpu",
    }
    torch.manual_seed(0)
    build = {"diffusion": _diffusion, "smolvla": _smolvla}.get(name, _pi)
    return build(name, folder, options).eval()


def make_processors(policy, *, relative=False, fixed=None):
    """The policy's own steps, without the tokenizer, which would need a download.

    The channel `fixed` never varied in the data set.
    """
    low, high = torch.tensor([100.0, -40.0, 0.0]), torch.tensor([300.0, 20.0, 1.0])
    if fixed is not None:
        low[fixed] = high[fixed]
    numbers = {
        "min": low,
        "max": high,
        "q01": low,
        "q99": high,
        "mean": (low + high) / 2,
        "std": (high - low) / 4,
    }
    stats = {
        "action": numbers,
        STATE: numbers,
        SCENE: {"min": -torch.ones(2), "max": torch.ones(2)},
    }
    steps = make_default_policy_processor_steps(policy.config, stats)
    anchor = RelativeActionsProcessorStep(enabled=relative)
    restore = AbsoluteActionsProcessorStep(enabled=relative, relative_step=anchor)
    return make_policy_processor_pipelines(
        input_steps=[steps.add_batch_dim, anchor, steps.normalize, steps.to_device],
        output_steps=[steps.unnormalize, restore, steps.to_cpu],
    )


def observe(robots):
    return {
        STATE: torch.tensor([200.0, -10.0, 0.5]) + 10 * torch.randn(robots, 3),
        SCENE: torch.rand(robots, 2),
        IMAGE: torch.rand(robots, 3, 56, 56),
        "observation.language.tokens": torch.randint(20, (robots, 5)),
        "observation.language.attention_mask": torch.ones(robots, 5, dtype=torch.bool),
    }


def _build(name, **options):
    return get_policy_class(name)(make_policy_config(name, **options))


def _diffusion(name, folder, options):
    small = {
        "down_dims": (16, 32),
        "diffusion_step_embed_dim": 16,
        "horizon": 8,
        "num_inference_steps": 4,
    }
    return _build(name, noise_scheduler_type="DDIM", **small, **options)


def _smolvla(name, folder, options):
    sizes = {
        "hidden_size": 32,
        "intermediate_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
    }
    text = {
        **sizes,
        "model_type": "llama",
        "num_key_value_heads": 2,
        "head_dim": 16,
        "vocab_size": 64,
    }
    vision = {**sizes, "image_size": 56, "patch_size": 14}
    SmolVLMConfig(text_config=text, vision_config=vision, pad_token_id=0).save_pretrained(folder)
    tokenizer = SimpleNamespace(fake_image_token_id=1, global_image_token_id=2)
    with patch("lerobot.policies.smolvla.smolvlm_with_expert.AutoProcessor") as processor:
        processor.from_pretrained.return_value.tokenizer = tokenizer
        small = {
            "num_vlm_layers": 2,
            "resize_imgs_with_padding": (56, 56),
            "chunk_size": 8,
            "num_steps": 4,
        }
        return _build(name, vlm_model_name=str(folder), load_vlm_weights=False, **small, **options)


def _pi(name, folder, options):
    module = import_module(f"lerobot.policies.{name}.modeling_{name}")
    full_size = module.PaliGemmaForConditionalGenerationWithPiGemma

    def shrunk(config):
        sizes = {
            "hidden_size": 32,
            "intermediate_size": 32,
            "num_hidden_layers": 1,
            "num_attention_heads": 2,
        }
        config.vision_config.update({**sizes, "projection_dim": 32})
        config.projection_dim = 32
        return full_size(config=config)

    gemma = SimpleNamespace(width=32, depth=2, mlp_dim=32, num_heads=8, num_kv_heads=1, head_dim=16)
    with patch.multiple(
        module,
        get_gemma_config=lambda _: gemma,
        PaliGemmaForConditionalGenerationWithPiGemma=shrunk,
    ):
        return _build(
            name, image_resolution=(56, 56), chunk_size=8, num_inference_steps=4, **options
        )
