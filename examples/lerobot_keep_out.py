"""Train a small LeRobot diffusion policy, load it, and keep it out of a zone that it never saw.

    python examples/lerobot_keep_out.py [FOLDER]

A point moves across a 512 x 512 pixel table to a goal; actions are absolute positions. The first
run trains for a minute or two and saves the checkpoint in FOLDER. Both policies are then run by
LeRobot's own evaluation loop, on vectorised environments.
"""

import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch
from lerobot.configs import FeatureType, PolicyFeature
from lerobot.policies.diffusion.modeling_diffusion import DiffusionConfig, DiffusionPolicy
from lerobot.policies.factory import make_pre_post_processors
from lerobot.processor import PolicyProcessorPipeline
from lerobot.scripts.lerobot_eval import eval_policy

import lexsteer as ls

STATE, GOAL = "observation.state", "observation.environment_state"
SPEED = 12.0  # pixels for each step
HORIZON = 16
ZONE = {"center": (256.0, 256.0), "radius": 50.0}
EPISODES = 20


class Table(gym.Env):
    """The point jumps to each action. An episode remembers how near the zone it came."""

    metadata = {"render_fps": 10}  # noqa: RUF012
    task = task_description = "reach the goal"
    _max_episode_steps = 80
    action_space = gym.spaces.Box(0, 512, (2,))
    observation_space = gym.spaces.Dict(
        {"agent_pos": action_space, "environment_state": action_space}
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.goal = self.np_random.uniform((40, 200), (80, 312), (2, 2)).astype("f4")
        self.goal[0] += 390
        # A finished environment restarts without a seed, and LeRobot ignores what it does then.
        self.is_scored = seed is not None
        if self.is_scored:
            self.nearest = np.inf
        return self.observe(), {}

    def step(self, action):
        way = np.linspace(self.position, action, 20)
        if self.is_scored:
            self.nearest = min(self.nearest, np.linalg.norm(way - ZONE["center"], axis=1).min())
        self.position = action
        arrived = bool(np.linalg.norm(action - self.goal) < 20)
        return self.observe(), float(arrived), arrived, False, {"is_success": arrived}

    def observe(self):
        return {"agent_pos": self.position, "environment_state": self.goal}


def demonstrations(count):
    """Straight runs at constant speed from anywhere to the right edge. Row 0 is in the past."""
    position = 512 * torch.rand(count, 1, 2)
    goal = torch.tensor([420, 180]) + torch.tensor([60, 150]) * torch.rand(count, 1, 2)
    distance = (goal - position).norm(dim=-1, keepdim=True)
    travelled = (SPEED * torch.arange(HORIZON)[:, None]).minimum(distance)
    before = position + SPEED * torch.randn(count, 1, 2)
    return {
        STATE: torch.cat([before, position], dim=1),
        GOAL: goal.repeat(1, 2, 1),
        "action": position + travelled * (goal - position) / distance,
    }


def train(folder, steps=2500):
    kinds = {STATE: FeatureType.STATE, GOAL: FeatureType.ENV}
    config = DiffusionConfig(
        input_features={key: PolicyFeature(kind, (2,)) for key, kind in kinds.items()},
        output_features={"action": PolicyFeature(FeatureType.ACTION, (2,))},
        horizon=HORIZON,
        n_action_steps=4,
        down_dims=(32, 64),
        diffusion_step_embed_dim=32,
        prediction_type="sample",
        num_inference_steps=10,
        device="cpu",
    )
    table = {"min": torch.zeros(2), "max": torch.full((2,), 512.0)}
    preprocessor, postprocessor = make_pre_post_processors(
        config, dataset_stats=dict.fromkeys((STATE, GOAL, "action"), table)
    )
    policy = DiffusionPolicy(config)
    optimiser = torch.optim.AdamW(policy.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=steps)
    for _ in range(steps):
        batch = preprocessor(demonstrations(48))
        loss, _ = policy(batch | {"action_is_pad": torch.zeros(48, HORIZON, dtype=torch.bool)})
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    for part in (preprocessor, postprocessor, policy):
        part.save_pretrained(folder)


def evaluate(name, policy, preprocessor, postprocessor):
    tables = gym.vector.SyncVectorEnv([Table] * EPISODES)
    nothing = PolicyProcessorPipeline(steps=[])
    results = eval_policy(
        tables, policy, nothing, nothing, preprocessor, postprocessor, EPISODES, start_seed=0
    )
    arrived = results["aggregated"]["pc_success"]
    entered = sum(nearest < ZONE["radius"] for nearest in tables.get_attr("nearest"))
    print(f"{name}: {arrived:.0f}% arrive, {entered} of {EPISODES} enter the zone")


def main(folder):
    torch.manual_seed(0)
    if not (folder / "model.safetensors").exists():
        train(folder)
    policy = DiffusionPolicy.from_pretrained(folder)
    preprocessor, postprocessor = make_pre_post_processors(policy.config, pretrained_path=folder)

    steerer = ls.Steerer(
        [  # All in pixels: the adapter undoes the normalisation.
            ls.Objective(
                "zone", ls.costs.Clearance(spheres=[ZONE], radius=5), tolerance=1, hard=True
            ),
            ls.Objective("steady", ls.costs.Consistency(executed=4), guide=False),
        ],
        max_step=10,
        edit=ls.edits.Spline(),
        on_violation="hold",
    )
    steered = ls.adapters.lerobot.steer_policy(
        policy,
        steerer,
        preprocessor=preprocessor,
        postprocessor=postprocessor,
        candidates=8,
        context=lambda observation: {"origin": ls.per_robot(observation[STATE])},
    )
    evaluate("unsteered", policy, preprocessor, postprocessor)
    evaluate("steered", steered, preprocessor, postprocessor)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "runs/lerobot-keep-out"))
