"""Steering for LeRobot's Diffusion, SmolVLA, pi0 and pi0.5 policies."""

from importlib.util import find_spec

if find_spec("lerobot") is None:
    raise ImportError(
        "The LeRobot adapter needs its extra, and Python 3.12 or newer. "
        "In lexsteer's folder, run: pip install '.[lerobot]'"
    )

from lexsteer.adapters.lerobot.policy import SteeredPolicy, steer_policy

__all__ = ["SteeredPolicy", "steer_policy"]
