"""A user's LeRobot checkpoint on LIBERO, with cameras, through the LeRobot adapter."""

from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

import lexsteer as ls
from lexsteer.benchmarks import Controller
from lexsteer.benchmarks.libero import rules
from lexsteer.benchmarks.libero.pilots import Pilot
from lexsteer.benchmarks.libero.world import Array, LiberoWorld
from lexsteer.extras import require_extra

_STATE = "observation.state"
_STATE_SHAPE, _ACTION_SHAPE = (8,), (7,)
_CAMERAS = {
    "observation.images.image": "agentview_image",
    "observation.images.image2": "robot0_eye_in_hand_image",
    "observation.images.wrist_image": "robot0_eye_in_hand_image",
}
_STEERABLE = ("diffusion", "smolvla", "pi0", "pi05")


class Checkpoint(NamedTuple):
    """A loaded policy, and its processors."""

    policy: Any
    preprocessor: Any
    postprocessor: Any


def read_config(folder: Path) -> Any:
    """The checkpoint's config, if it fits LIBERO. No weights are read."""
    require_extra("lerobot", "lerobot")
    for name in (
        "config.json",
        "model.safetensors",
        "policy_preprocessor.json",
        "policy_postprocessor.json",
    ):
        if not (folder / name).is_file():
            raise ls.InputError(
                f"{folder} has no {name}. Give the folder that a LeRobot policy and its "
                "processors were saved to; download one from the hub first."
            )
    from lerobot.configs import PreTrainedConfig
    from lerobot.policies import factory  # noqa: F401  (It registers the kinds of policy.)

    try:
        config = PreTrainedConfig.from_pretrained(folder)
    except Exception as error:  # LeRobot's parser has no error type of its own.
        raise ls.InputError(f"{folder}/config.json is no LeRobot policy's: {error}") from error
    if config.type not in _STEERABLE:
        raise ls.InputError(f"{folder} holds a {config.type} policy. Give one of {_STEERABLE}.")
    shapes = [
        feature and tuple(feature.shape)
        for feature in (config.robot_state_feature, config.action_feature)
    ]
    if shapes != [_STATE_SHAPE, _ACTION_SHAPE] or config.env_state_feature:
        raise ls.InputError(
            f"{folder} has a state of shape {shapes[0]} and an action of shape {shapes[1]}, but "
            f"LIBERO's are {_STATE_SHAPE} and {_ACTION_SHAPE}, with no environment state. Give a "
            "policy that was trained on LIBERO."
        )
    image_size(config)
    return config


def image_size(config: Any) -> int:
    """The side of the square pictures that the policy expects."""
    shapes = {name: tuple(f.shape) for name, f in config.image_features.items() if name in _CAMERAS}
    unknown = [
        name for name in config.image_features if name not in _CAMERAS and "empty" not in name
    ]
    sides = {side for shape in shapes.values() for side in shape[1:]}
    if unknown or len(sides) != 1:
        raise ls.InputError(
            f"The policy's cameras are {config.image_features or 'none'}, but LIBERO gives square "
            f"pictures of one size, named {list(_CAMERAS)}. Give a policy that was trained on them."
        )
    return int(sides.pop())


@lru_cache(maxsize=1)
def load(folder: Path) -> Checkpoint:
    """The policy in `folder`, on the device that its config names if there is one."""
    config = read_config(folder)
    from lerobot.policies.factory import get_policy_class, make_pre_post_processors

    policy = get_policy_class(config.type).from_pretrained(folder, config=config, strict=True)
    device = {"device_processor": {"device": str(config.device)}}
    processors = make_pre_post_processors(
        config, pretrained_path=str(folder), preprocessor_overrides=device
    )
    return Checkpoint(policy.eval(), *processors)


class CheckpointPilot(Pilot):
    """Calls `select_action`, with observations as LeRobot's LIBERO data sets hold them."""

    def __init__(self, controller: Controller, ball: rules.Ball, checkpoint: Checkpoint) -> None:
        super().__init__(controller, ball)
        self.checkpoint = checkpoint
        self.steered = ls.adapters.lerobot.steer_policy(
            checkpoint.policy,
            controller.steerer,
            preprocessor=checkpoint.preprocessor,
            postprocessor=checkpoint.postprocessor,
            candidates=controller.candidates,
            window=self.window,
        )

    def _must_decide(self) -> bool:
        return not self.steered.count_queued_actions()

    def _act(self, world: LiberoWorld) -> Array:
        self.steered.context = rules.context(world.states[-1], self.ball)
        batch = self.checkpoint.preprocessor(self._observe(world))
        action = self.checkpoint.postprocessor(self.steered.select_action(batch))
        return np.asarray(action[0], dtype=float)

    def _observe(self, world: LiberoWorld) -> dict[str, Any]:
        seen = world.observation
        # Not the shortest rotation: the data sets keep the quaternion's own sign.
        *axis, cosine = seen["robot0_eef_quat"]
        rotation = (
            2 * np.arccos(np.clip(cosine, -1, 1)) * np.divide(axis, np.linalg.norm(axis) or 1)
        )
        state = np.concatenate([seen["robot0_eef_pos"], rotation, seen["robot0_gripper_qpos"]])
        pictures = {
            name: torch.from_numpy(seen[_CAMERAS[name]][::-1, ::-1] / np.float32(255)).permute(
                2, 0, 1
            )
            for name in self.steered.config.image_features
            if name in _CAMERAS
        }
        return {_STATE: torch.from_numpy(state).float(), "task": world.instruction, **pictures}
