"""Steering for LeRobot's Diffusion, SmolVLA, pi0 and pi0.5 policies."""

from lexsteer.extras import require_extra

require_extra("lerobot", "lerobot")

from lexsteer.adapters.lerobot.policy import SteeredPolicy, steer_policy  # noqa: E402

__all__ = ["SteeredPolicy", "steer_policy"]
