import re
import subprocess
import sys

import torch
from doc_examples import ROOT, run_page
from tiny_policies import IMAGE, make_policy, make_processors, observe

EXAMPLE = ROOT / "examples" / "lerobot_keep_out.py"


def test_a_trained_checkpoint_stays_out_of_the_zone_in_lerobots_evaluation_loop(tmp_path):
    done = subprocess.run([sys.executable, EXAMPLE, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    plain, steered = (map(int, row) for row in re.findall(r"(\d+)% arrive, (\d+) of", done.stdout))
    (arrive, enter), (still_arrive, still_enter) = plain, steered
    assert min(arrive, still_arrive) >= 90
    assert still_enter == 0 < 10 <= enter


def test_the_docs_example_runs(tmp_path):
    policy = make_policy("diffusion", tmp_path)
    before, after = make_processors(policy)
    given = {"policy": policy, "preprocessor": before, "postprocessor": after}
    run_page("docs/lerobot.md", tmp_path, observation=observe(2), **given)


def test_the_speed_benchmark_times_the_adapter_beside_the_plain_policy():
    from lexsteer.benchmarks.speed import adapters

    jobs = dict(adapters.groups())["A small LeRobot diffusion policy"]
    assert jobs["a batch, then steer"]()[0].shape == (16, 3)
    assert jobs["the LeRobot adapter"]().shape == (1, 3)


def test_the_full_size_benchmark_steers_candidates_that_need_it(tmp_path, monkeypatch):
    from lexsteer.benchmarks.speed import policies

    monkeypatch.setattr(policies, "_CAMERAS", (IMAGE,))
    monkeypatch.setattr(policies, "_PICTURE", (3, 56, 56))
    monkeypatch.setattr(policies, "_CHANNELS", 3)
    monkeypatch.setattr(policies, "build", lambda kind, _: make_policy(kind, tmp_path))
    [(_, jobs)] = policies.groups("cpu", ["SmolVLA"])
    actions = {name: (torch.manual_seed(0), job())[1] for name, job in jobs.items()}
    assert list(actions) == ["unsteered", "selection only", "steered"]
    assert not torch.equal(actions["steered"], actions["selection only"])
