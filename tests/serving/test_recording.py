import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from scenes import pillar, run_command, smooth, wavy_paths

import lexsteer as ls
from lexsteer.recording import Recorder, read, replay

FIRST_FORMAT = Path(__file__).with_name("format_1.decisions")


def record(path, count=3):
    with Recorder(path) as recorder:
        steerer = ls.Steerer([pillar(), smooth()], max_step=0.1, observers=[recorder])
        return [steerer.steer(wavy_paths(3, 8)) for _ in range(count)]


def steerer_of_everything(**options):
    def lean(path, side, label, settings):
        return side * path[..., 1].mean(-1) * settings["gain"] * len(label)

    objectives = [
        ls.Objective("walls", ls.costs.Clearance(ls.FromContext("sites"))),
        ls.Objective("scene", ls.costs.Clearance(ls.FromContext("scene"))),
        ls.Objective("lawn", ls.costs.FootprintRisk(ls.FromContext("lawn"), radius=0.1)),
        ls.Objective("lean", lean, tolerance=9),
    ]
    return ls.Steerer(objectives, max_step=0.1, iterations=3, **options)


def record_everything(path):
    rng = np.random.default_rng(0)
    sites = [
        ls.fields.OccupancyMap(rng.random((9, 9)) < 0.1, 0.5, (0, -2, 0.1), outside="free")
        for _ in "ab"
    ]
    scene = ls.fields.Volume((1, -0.7, -0.3), (3, 1, 0.4), 0.1)
    scene.update_from_points(rng.normal((2, 0, 0), 0.1, (20, 3)))
    lawn = ls.fields.RiskField(rng.random((8, 8)), 0.5, (0, -2), outside=0.2)
    context = {"sites": ls.fields.stack(sites), "scene": scene, "lawn": lawn, "label": "left"}
    context |= {"side": ls.per_robot([1, -1]), "settings": {"gain": 2.0}, "camera": object()}
    paths = torch.nn.functional.pad(wavy_paths(4, 6), (0, 1)).view(2, 2, 6, 3)
    with Recorder(path) as recorder:
        steerer = steerer_of_everything(observers=[recorder])
        first = steerer.steer(paths.numpy(), context=context, values=lambda c: c[..., -1, 0])
        sites[0].update(np.roll(sites[0].cells, 2))
        return first, steerer.steer(paths.bfloat16(), context=context, frozen_rows=2)


def test_an_unchanged_steerer_repeats_every_kind_of_call_exactly(tmp_path):
    decisions = record_everything(tmp_path / "run")
    replays = list(replay(tmp_path / "run", steerer_of_everything()))
    for original, replayed in zip(decisions, replays, strict=True):
        for decision in (replayed.recorded.decision, replayed.now.decision):
            torch.testing.assert_close(decision.candidates, original.candidates, atol=0, rtol=0)
            assert decision.explain() == original.explain()
    first, second = (replayed.recorded.context for replayed in replays)
    assert first["lawn"] is second["lawn"]  # An unchanged map is stored once.
    assert "not recorded" in repr(first["camera"])


def test_a_recording_in_format_1_still_opens_whole(tmp_path):
    record_everything(tmp_path / "run")  # The stored file came from these very inputs.
    replays = list(replay(FIRST_FORMAT, steerer_of_everything()))
    assert [replayed.recorded.frozen_rows for replayed in replays] == [0, 2]
    for replayed, fresh in zip(replays, read(tmp_path / "run"), strict=True):
        stored, now = replayed.recorded, replayed.now.decision
        torch.testing.assert_close(stored.candidates, fresh.candidates)
        torch.testing.assert_close(now.costs_before, fresh.decision.costs_before)
        # Costs on maps depend on how the way between rows is sampled, but the user's own does not.
        own_costs = (decision.costs_before[..., 3] for decision in (stored.decision, now))
        torch.testing.assert_close(*own_costs)


def test_a_file_that_is_torn_anywhere_keeps_its_whole_decisions_and_can_be_continued(tmp_path):
    path, sizes = tmp_path / "run", []
    for _ in range(3):
        record(path, 1)
        sizes.append(path.stat().st_size)
    whole = path.read_bytes()
    for length in [0, 5, *range(sizes[0] - 3, sizes[0] + 15), *range(30, len(whole), 997)]:
        for tail in (b"", bytes(5000)) if length > 30 else (b"",):
            path.write_bytes(whole[:length] + tail)
            kept = sum(whole[:size] == path.read_bytes()[:size] for size in sizes)
            assert len(list(read(path))) == kept
            record(path, 1)
            assert len(list(read(path))) == kept + 1


def test_a_second_writer_is_refused(tmp_path):
    with Recorder(tmp_path / "run"), pytest.raises(ls.InputError, match="being recorded to"):
        Recorder(tmp_path / "run")


def test_decisions_survive_a_process_that_is_killed(tmp_path):
    script = """
import os, torch, lexsteer as ls
steerer = ls.Steerer([ls.Objective("x", ls.costs.Smoothness())], max_step=1)
steerer.observers.append(ls.recording.Recorder("run"))
for _ in range(5):
    steerer.steer(torch.randn(2, 4, 2))
os._exit(9)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=False)
    assert len(list(read(tmp_path / "run"))) == 5


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: b"notes", "no recording"),
        (lambda data: data.replace(b"decisions 1", b"decisions 2"), "Upgrade"),
        (lambda data: data[:22] + b"\xff" + data[23:], "damaged"),
        (lambda data: data[:500] + b"spoilt" + data[506:], "damaged"),
    ],
)
def test_other_and_damaged_files_are_refused_and_left_as_they_are(spoil, message, tmp_path):
    record(path := tmp_path / "run")
    path.write_bytes(spoilt := spoil(path.read_bytes()))
    for use in (Recorder, lambda path: list(read(path))):
        with pytest.raises(ls.InputError, match=message):
            use(path)
    assert path.read_bytes() == spoilt


def test_a_refusal_is_recorded_and_a_changed_config_shows_what_it_would_have_done(tmp_path):
    config = "max_step: 0.1\nobjectives: [{name: post, hard: true, cost: %s}]"
    for name, radius in (("strict", 9), ("lax", 0.3)):
        cost = f"{{type: clearance, spheres: [[2, 0, {radius}]]}}"
        (tmp_path / f"{name}.yaml").write_text(config % cost)
    np.save(tmp_path / "chunks.npy", wavy_paths().numpy())
    assert (
        run_command(
            "steer", "strict.yaml", "chunks.npy", "--record", "run", cwd=tmp_path
        ).returncode
        == 3
    )
    done = run_command("replay", "lax.yaml", "run", "--explain", cwd=tmp_path)
    assert "Decision 0: refused before, candidate" in done.stdout
    assert done.stdout.endswith("1 of 1 decisions change.\n")
    done = run_command("replay", "lax.yaml", "run", "--json", "--rerun", "run.rrd", cwd=tmp_path)
    line = json.loads(done.stdout)
    assert (line["recorded"]["action"], line["replayed"]["satisfied"]) == (None, [True])
    assert (tmp_path / "run.rrd").stat().st_size > 1000


def test_rerun_gets_the_maps_the_paths_and_each_levels_cost(tmp_path):
    record_everything(tmp_path / "run")
    with ls.adapters.rerun.RerunLogger(tmp_path / "run.rrd") as logger:
        list(replay(tmp_path / "run", steerer_of_everything(observers=[logger])))
        ls.Steerer([pillar()], max_step=0.1, observers=[logger]).steer(wavy_paths())
    command = [sys.executable, "-m", "rerun", "rrd", "print", tmp_path / "run.rrd"]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    world = ("proposed", "refined", "chosen", "regions/walls/map", "regions/scene/map")
    for entity in (*(f"world/{name}" for name in world), "costs/lawn/before", "costs/lean/after"):
        assert f"/lexsteer/robot_1/{entity}" in listing
    assert "/lexsteer/world/regions/pillar/spheres" in listing


@pytest.mark.parametrize(
    "limits", [(-0.1, 0.1), ([0, -0.1], np.inf), (-torch.ones(1, 2) / 10, torch.tensor([9, 0.1]))]
)
def test_limits_are_recorded_and_replayed(limits, tmp_path):
    paths = wavy_paths(3, 8)[None]
    with Recorder(tmp_path / "run") as recorder:
        steerer = ls.Steerer([pillar()], max_step=0.1, observers=[recorder])
        limited, free = (steerer.steer(paths, limits=own) for own in (limits, None))
    assert not torch.equal(limited.candidates, free.candidates)
    first, second = replay(tmp_path / "run", ls.Steerer([pillar()], max_step=0.1))
    assert torch.equal(first.now.decision.candidates, limited.candidates)
    assert (len(first.recorded.limits), second.recorded.limits, second.change) == (2, None, 0)
