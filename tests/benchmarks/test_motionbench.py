import json

import numpy as np
import pytest
from scenes import run_command

from lexsteer.benchmarks.motionbench import task
from lexsteer.benchmarks.motionbench.judge import Judge


@pytest.fixture
def bench(shared_data, monkeypatch):
    monkeypatch.setenv("LEXSTEER_DATA", str(shared_data))
    return task.MotionBench()


def test_the_command_solves_problems_of_every_kind_and_reports_each(shared_data, tmp_path):
    options = ("--episodes", "28", "--workers", "1", "--methods", "selection-only,scale-free")
    done = run_command(
        "bench", "motionbench", *options, "--data", shared_data, "--out", "run", cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr
    selection, default = json.loads((tmp_path / "run/results.json").read_text())["methods"].values()
    assert selection["success_rate"] < 0.6
    assert default["success_rate"] >= 27 / 28
    assert default["violation_rate"] == selection["violation_rate"] == 0
    assert {name: own["episodes"] for name, own in default["groups"].items()} == dict.fromkeys(
        task.KINDS, 4
    )
    assert "table_under_pick" in (tmp_path / "run/report.html").read_text()


def test_the_judge_finds_each_kind_of_fault_and_the_one_invalid_problem(bench):
    def judge(kind, number):
        problem = bench.problem(kind, number)
        return Judge(bench.urdf, bench.srdf, task.JOINTS, problem), problem

    assert len(task.PROBLEMS) == 699
    invalid, problem = judge(*task.INVALID)
    assert invalid.contact_at(problem.goal) == "hits the scene"
    cage, problem = judge("cage", 1)
    assert cage.contact_at(problem.start) is cage.contact_at(problem.goal) is None
    assert cage.fault(problem.goal[None]) == "hits the scene"
    assert cage.fault(problem.start[None]) == "not at the goal"
    assert cage.fault(np.array([problem.start + 9, problem.goal])) == "beyond a joint's limit"
    assert cage.contact_at(np.array([0, -0.385, 0, -3.056, 0, 0.571, 0.785])) == "hits itself"


def test_missing_data_gives_one_line_that_says_where_to_get_it(tmp_path):
    done = run_command("bench", "motionbench", "--data", tmp_path, cwd=tmp_path)
    assert "KavrakiLab/vamp" in done.stderr
    assert len(done.stderr.splitlines()) == 1
