import json
import re
import sys

import numpy as np
import pytest
import torch
from scenes import run_command, wavy_paths

from lexsteer.cli import main
from lexsteer.cli.output import print_table


@pytest.fixture
def lexsteer(monkeypatch, capsys, tmp_path):
    """Runs the command in this process and in an empty folder; gives its status and its output."""

    def run(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["lexsteer", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize("options", [(), ("--compile",)])
def test_the_demo_steers_round_a_new_obstacle_and_draws_it(options, tmp_path):
    scene = ("--episodes", 12, "--route", "0,1,3", "--obstacle", "0.58,0.2,0.02")
    done = run_command("demo", *scene, *options, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    # PyTorch 2.2 cannot compile a gradient, so there the demo warns and runs uncompiled.
    assert "could not compile" not in done.stderr or torch.__version__ < "2.3"
    assert re.search(r"Collisions +[1-9]\d* of 12 +0 of 12\nSuccess +\d+% +100%", done.stdout)
    assert (tmp_path / "lexsteer-demo.png").read_bytes().startswith(b"\x89PNG")


def test_trained_weights_run_in_the_demo_and_are_not_overwritten(lexsteer, shared_data):
    train = (
        "train",
        "avoiding",
        "--steps",
        20,
        "--data",
        shared_data / "d3il/d3il_avoiding_demos.npz",
    )
    assert lexsteer(*train)[0] == 0
    assert lexsteer("demo", "--weights", "avoiding.safetensors", "--episodes", 1)[0] == 0
    assert "--force" in lexsteer(*train)[1]


def test_the_toy_trains_on_its_own_data(lexsteer, tmp_path):
    assert lexsteer("train", "toy", "--steps", 10, "--out", "new/toy.safetensors")[0] == 0
    assert (tmp_path / "new" / "toy.safetensors").stat().st_size < 5e6


def test_a_built_in_benchmark_writes_its_results_and_its_study(tmp_path):
    methods = ("--methods", "unsteered,scale-free")
    assert run_command("bench", "toy", "--episodes", 2, *methods, cwd=tmp_path).returncode == 0
    (folder,) = (tmp_path / "runs").iterdir()
    results = json.loads((folder / "results.json").read_text())
    assert {"episodes", "success_rate", "violation_rate", "preference_cost", "decision_ms"} <= set(
        results["methods"]["scale-free"]
    )
    assert len(results["studies"]["units"]["arms"]) == 15
    assert "Multipliers along the Euler steps" in (folder / "report.html").read_text(
        encoding="utf-8"
    )


def test_the_speed_benchmark_reports_all_contenders(lexsteer, monkeypatch, tmp_path):
    monkeypatch.setattr("lexsteer.benchmarks.speed.stopwatch._ROUNDS", 1)
    monkeypatch.setattr("lexsteer.benchmarks.speed.batches.ROBOTS", (2,))
    monkeypatch.setattr("lexsteer.benchmarks.speed.maps.SIDES", (200,))
    command = ("bench", "speed", "--episodes", 2, "--out", HIDING)
    status, output = lexsteer(*command)
    assert (status, f"Wrote {SPELT}/results.json" in output) == (0, True), output
    results = json.loads((tmp_path / HIDING / "results.json").read_text())
    assert {name: list(row["methods"]) for name, row in results["workloads"].items()} == {
        "paper": ["textbook", "default", "rounds=1"],
        **{name: ["textbook", "default"] for name in ("hand", "arm")},
        "cheap": ["textbook", "default", "compile=True"],
    }
    assert all(results[section] for section in ("directions", "batches", "maps"))
    assert "already holds results" in lexsteer(*command)[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("demo", "--route", "2,0,0"), "no route 2,0,0"),
        (("demo", "--route", "left"), "like --route 1,0,2"),
        (("demo", "--obstacle", "0.5,0.1"), "three numbers"),
        (("demo", "--obstacle", "0.5,0.1,30"), "covers the rod's start"),
        (("demo", "--out", "demo.txt"), "ends in .png"),
        (("demo", "--weights", "none.safetensors"), "Cannot read weights"),
        (("train", "avoiding"), "--data"),
        (("train", "avoiding", "--data", "none.npz"), "Cannot read demonstrations"),
        (("bench", "toys"), "no benchmark 'toys'"),
        (("bench", "nowhere:Task"), "Cannot import the task"),
        (("bench", "json:loads"), "subclass of"),
        (("bench", "toy", "--methods", "best"), "no method 'best'"),
        (("bench", "toy", "--episodes", 10**7), "Split it over seeds"),
    ],
)
def test_mistakes_end_in_one_line(arguments, message, lexsteer):
    status, output = lexsteer(*arguments)
    assert status == 1
    assert message in output.splitlines()[-1]


@pytest.fixture
def saved(tmp_path):
    """A config whose hard objective needs the context, and candidates in both kinds of file."""
    (tmp_path / "rules.yaml").write_text(
        "max_step: 0.1\nobjectives:\n"
        "  - {name: pillar, hard: true, cost: {type: clearance, spheres: {context: spheres}}}"
    )
    paths = wavy_paths().numpy()
    paths[0] = np.nan
    np.save(tmp_path / "paths.npy", paths.astype(">f4"))
    spheres = [[[2, 0, 0.5]], [[2, 9, 0.5]]]
    np.savez(
        tmp_path / "batch.npz", candidates=[paths, paths], spheres=spheres, values=[range(8)] * 2
    )
    return paths


def test_steer_explains_draws_and_saves(lexsteer, saved, tmp_path):
    files = ("--out", "action.npy", "--plot", "picture.png")
    status, output = lexsteer(
        "steer", "rules.yaml", "paths.npy", "--context", "spheres=[[2,0,0.7]]", *files
    )
    assert (status, output.startswith("Chose candidate")) == (0, True)
    assert np.linalg.norm(np.load(tmp_path / "action.npy") - (2, 0), axis=1).min() >= 0.7
    assert (tmp_path / "picture.png").exists()


def test_steer_reads_a_batch_with_its_context_and_values_and_prints_json(lexsteer, saved):
    status, output = lexsteer(
        "steer", "rules.yaml", "batch.npz", "--per-robot", "spheres", "--json"
    )
    decision = json.loads(output, parse_constant=pytest.fail)
    assert (status, decision["index"][1], decision["costs"][0][0]) == (0, 7, [None])
    np.testing.assert_array_equal(decision["action"][1], saved[7])


def test_steer_writes_no_action_that_misses_a_hard_objective(lexsteer, saved, tmp_path):
    status, output = lexsteer(
        "steer", "rules.yaml", "paths.npy", "--context", "spheres=[[2,0,9]]", "--out", "a.npy"
    )
    assert (status, "MISSED" in output, (tmp_path / "a.npy").exists()) == (3, True, False)


def test_steer_refuses_pickles_broken_files_and_its_own_input_as_output(lexsteer, saved, tmp_path):
    np.save(tmp_path / "pickle.npy", np.array([{}]))
    np.savez(tmp_path / "unnamed.npz", saved, saved)
    (tmp_path / "cut.npy").write_bytes((tmp_path / "paths.npy").read_bytes()[:-9])
    np.savez_compressed(tmp_path / "damaged.npz", saved)
    with (tmp_path / "damaged.npz").open("r+b") as file:
        file.seek(59)  # The first compressed bytes.
        file.write(b"\xff" * 8)
    for arguments, message in (
        (["damaged.npz"], "not a whole"),
        (["pickle.npy"], "plain numbers"),
        (["cut.npy"], "not a whole"),
        (["unnamed.npz"], "Name the candidates"),
        (["gone.npy"], "Cannot read gone.npy"),
        (["paths.npy"], "context entry 'spheres'"),
        (["paths.npy", "--out", "paths.npy"], "would replace the candidates"),
    ):
        status, output = lexsteer("steer", "rules.yaml", *arguments)
        assert (status, message in output, output.count("\n")) == (1, True, 1), output


HIDING = "a\x1b[2J\r\n\x9b\u202e"
SPELT = r"a\x1b[2J\r\n\x9b\u202e"


def test_control_characters_in_names_stay_text(lexsteer, saved, tmp_path, capsys):
    (tmp_path / "keys.yaml").write_text(f"{json.dumps(HIDING)}: 1")
    for arguments in (
        ("steer", HIDING, "paths.npy"),
        ("steer", "keys.yaml", "paths.npy"),
        ("steer", "rules.yaml", HIDING),
        ("steer", "rules.yaml", "paths.npy", "--out", HIDING),
        ("bench", f"{HIDING}:Task"),
        ("train", "toy", "--steps", 10, "--out", f"{HIDING}.safetensors"),
    ):
        last = lexsteer(*arguments)[1].splitlines()[-1]
        assert (SPELT in last, last.isprintable()) == (True, True), last
    print_table([HIDING], [[HIDING]])
    assert capsys.readouterr().out.split() == [SPELT, SPELT]
