import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from scenes import run_command

import lexsteer as ls

EXAMPLE = Path(__file__).parents[2] / "examples/arm"


def test_the_steered_arm_touches_at_most_twice_in_100_episodes(tmp_path):
    command = [sys.executable, EXAMPLE / "run.py", "100"]
    output = subprocess.run(
        command, cwd=tmp_path, stdout=subprocess.PIPE, text=True, check=True
    ).stdout
    unsteered, steered = np.array(re.findall(r"(\d+) of 100 touched, (\d+) reached", output), int)
    assert unsteered[0] >= 50
    assert steered[0] <= 2
    assert steered[1] >= unsteered[1]


def scene(seed, count=3):
    rng = np.random.default_rng(seed)
    cloud = rng.uniform((0.28, -0.02, 0), (0.32, 0.02, 0.15), (2000, 3))
    state = np.array([-40, -50, 90, -40, 0, 20]) + rng.normal(0, 2, 6)
    chunks = (
        state + np.linspace(0, 70, 9)[1:, None] * np.eye(6)[0] + rng.normal(0, 3, (count, 1, 6))
    )
    hand, velocity = np.array([0.3, 0.15, 0.3]), np.array([0, 0, -0.2])
    person = {"person": [[*hand, 0.03]], "person_velocity": [velocity], "hand_velocity": velocity}
    return chunks, cloud, {"state": state, "hand": hand, "goal": [0.25, 0.2, 0.1], **person}


@pytest.mark.filterwarnings("error:lexsteer could not compile")
def test_a_compiled_batch_from_yaml_equals_separate_eager_calls(tmp_path, device):
    text = (EXAMPLE / "rules.yaml").read_text().replace("arm.urdf", str(EXAMPLE / "arm.urdf"))
    (tmp_path / "rules.yaml").write_text(f"{text}compile: true\n")
    compiled, eager = (ls.load_steerer(folder / "rules.yaml") for folder in (tmp_path, EXAMPLE))
    chunks, clouds, contexts = zip(scene(0), scene(1), strict=True)
    volumes = [ls.fields.Volume((0, -0.3, 0), (0.5, 0.3, 0.3)) for _ in clouds]
    for volume, cloud in zip(volumes, clouds, strict=True):
        volume.update_from_points(cloud)
    chunks = torch.tensor(np.array(chunks), device=device)
    both = {key: ls.per_robot(np.array([own[key] for own in contexts])) for key in contexts[0]}
    batch = compiled.steer(chunks, context=both | {"scene": ls.fields.stack(volumes)}, iterations=4)
    assert (batch.costs_before - batch.costs)[..., 0].max() > 0.02
    for robot in range(2):
        alone = eager.steer(
            chunks[robot], context=contexts[robot] | {"scene": volumes[robot]}, iterations=4
        )
        torch.testing.assert_close(batch.candidates[robot], alone.candidates, atol=1e-8, rtol=0)


def test_the_command_steers_an_arm_round_a_saved_cloud(tmp_path):
    chunks, cloud, context = scene(2, count=16)
    saved = "{cloud: cloud.npy, low: [0, -0.3, 0], high: [0.5, 0.3, 0.3]}"
    text = (EXAMPLE / "rules.yaml").read_text().replace("{context: scene}", saved)
    text = text.replace("iterations: 10", "iterations: 30")  # One call does a whole loop's work.
    (tmp_path / "rules.yaml").write_text(text.replace("arm.urdf", str(EXAMPLE / "arm.urdf")))
    np.save(tmp_path / "cloud.npy", cloud)
    np.savez(tmp_path / "chunks.npz", candidates=chunks, **context)
    done = run_command("steer", "rules.yaml", "chunks.npz", "--plot", "arm.png", cwd=tmp_path)
    assert re.search(r"clear +0\.0\d+ .* met", done.stdout), done.stderr
