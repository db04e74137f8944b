"""Steer a joint-space policy past a pillar that only a depth camera sees, and a moving hand.

    python examples/arm/run.py [EPISODES] [FIRST_SEED]

It needs the `delivery` extra, and draws arm.png.
"""

import sys
from pathlib import Path

import numpy as np
import policy
import torch
from matplotlib.figure import Figure
from world import CAMERA_POSE, HAND_RADIUS, INTRINSICS, RATE, World

import lexsteer as ls

CANDIDATES = 8
EXECUTED = 3
TIME_LIMIT = 12.0


def steered_chunk(steerer, scene, world, candidates):
    """Look, and choose what to execute."""
    state, person = np.degrees(world.joints), [[*world.hand, HAND_RADIUS]]
    # The hand is tracked, with its velocity, so it is left out of the scene like the arm.
    known = np.vstack([steerer.decoder.spheres_at(state), person])
    scene.update_from_depth(world.depth(), INTRINSICS, CAMERA_POSE, exclude=known)
    context = {
        "state": state,
        "scene": scene,
        "person": person,
        "person_velocity": [world.hand_velocity],
        "hand": world.hand,
        "hand_velocity": world.hand_velocity,
        "goal": world.goal,
    }
    return steerer.steer(candidates, context=context).action


def run_episode(network, steerer, seed):
    """The world after one episode; without a steerer, the policy's first candidate is executed."""
    world, generator = World(seed), torch.Generator().manual_seed(seed)
    scene = ls.fields.Volume((0, -0.4, -0.02), (0.48, 0.4, 0.3), max_distance=0.12)
    while not world.has_arrived and len(world.trail) < TIME_LIMIT * RATE:
        chunks = policy.sample(network, world.joints, world.goal_joints, CANDIDATES, generator)
        chunk = steered_chunk(steerer, scene, world, chunks) if steerer else chunks[0]
        for command in np.radians(chunk[:EXECUTED].numpy()):
            world.step(command)
    return world


def main(episodes=20, first_seed=0):
    torch.set_num_threads(1)
    network, rules = policy.train(), ls.load_steerer(Path(__file__).with_name("rules.yaml"))
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    axes = figure.subplots(1, 2, sharey=True)
    for ax, name, steerer in zip(axes, ("unsteered", "steered"), (None, rules), strict=True):
        touched = arrived = 0
        tilts = []
        for seed in range(first_seed, first_seed + episodes):
            world = run_episode(network, steerer, seed)
            touched, arrived = touched + world.touched, arrived + world.has_arrived
            tilts.append(world.worst_tilt)
            ax.plot(
                *np.array(world.trail)[:, 1:].T, lw=0.8, c="#d1495b" if world.touched else "#0b4f8a"
            )
        ax.set(title=f"{name}: the cup's paths; red ones touched", xlabel="y (m)", ylabel="z (m)")
        print(
            f"{name}: {touched} of {episodes} touched, {arrived} reached the goal, "
            f"and the median of the worst tilt was {np.median(tilts):.2f} rad"
        )
    figure.savefig("arm.png", dpi=110)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
