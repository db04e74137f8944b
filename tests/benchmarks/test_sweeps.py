import numba
import numpy as np
import pytest
import torch

import lexsteer as ls
from lexsteer.benchmarks.speed import (
    batches,
    directions,
    parts,
    policies,
    scenes,
    startup,
    stopwatch,
    sweeps,
    timing,
)
from lexsteer.benchmarks.speed.workloads import Workload

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def _one_call_each(monkeypatch):
    monkeypatch.setattr(stopwatch, "_ROUNDS", 1)
    monkeypatch.setattr(stopwatch, "_MOST_CALLS", 1)


def test_every_part_size_peer_and_interface_is_timed(monkeypatch):
    monkeypatch.setattr(parts, "CANDIDATES", (1, 160))
    monkeypatch.setattr(scenes, "SCENES", 2)
    sections = {section.keys[-1]: section for section in sweeps.sections(compile=False)}

    timed = " ".join(sections["parts"].figures)
    # KeepOut is Clearance, and every case has Smoothness.
    bases = {"Cost", "Function", "GuidedCost", "joint_guide", "KeepOut", "Smoothness"}
    assert [name for name in ls.costs.__all__ if name not in bases and name not in timed] == []
    sizes = sections["sizes"].figures
    memory = [sizes[f"candidates {count}"]["default"]["peak_mb"] for count in (1, 160)]
    assert 10 * memory[0] < memory[1]
    (forms,) = sections["scenes"].figures.values()
    assert {"as boxes", "as a new cloud of 100000 points"} < set(forms)
    for section in sections.values():
        assert all(len(row) == len(section.header) for row in section.rows)


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.empty(10**6, dtype=torch.float32),
        lambda: np.empty(10**6, np.float32),
        numba.njit(lambda: np.empty(10**6, np.float32)),
    ],
    ids=["torch", "numpy", "numba"],
)
def test_peak_memory_is_the_most_that_is_held_at_once(make):
    def job():
        for _ in range(3):
            make()

    job()
    assert stopwatch.peak_megabytes(job) == pytest.approx(4, abs=0.1)


def test_every_solver_finds_the_same_directions():
    ours, *others = (np.asarray(job()) for job in directions.jobs_for(64, seed=0).values())
    for theirs in others:
        np.testing.assert_allclose(theirs, ours, atol=1e-5)


def test_a_missing_daqp_is_named(monkeypatch):
    monkeypatch.setattr(directions, "find_spec", lambda _: None)
    assert "DAQP is not installed" in directions.section(0).notes[0]


def test_batches_run_on_one_thread_and_on_all_and_leave_the_setting_alone(monkeypatch):
    monkeypatch.setattr(batches, "ROBOTS", (2, 16))
    rows = batches.section(cores=3).rows
    assert [row[:2] for row in rows] == [("2", "1"), ("2", "3"), ("16", "1"), ("16", "3")]
    assert torch.get_num_threads() == 1


def test_a_steerer_that_cannot_compile_is_left_out_with_the_reason(monkeypatch):
    def broken(*_, **__):
        raise RuntimeError("no compiler")

    cost = ls.Objective("own", lambda path: path.square().sum((-2, -1)))
    steerer, chunks = ls.Steerer([cost], max_step=0.1, compile=True), torch.randn(2, 4, 2)
    workload = Workload("", {"textbook": abs, "compile=True": lambda _: steerer.steer(chunks)})
    monkeypatch.setattr(timing, "WORKLOADS", {"own": lambda *_: workload})
    monkeypatch.setattr(torch, "compile", broken)
    (section,) = timing.sections(1, 1, 0, CPU, compile=True)
    assert list(section.figures["methods"]) == ["textbook"]
    assert "no compiler" in section.notes[0]


def test_paired_rounds_find_a_small_difference_under_drift_and_stalls():
    random = np.random.default_rng(0)
    drift = np.linspace(230, 270, 60)
    base, other = drift + random.normal(0, 2, (2, 60)) + [[0], [5]]
    base[3], other[[7, 40]] = 900, 900
    added = stopwatch.added_time(list(base), list(other))
    assert 1.4 < added["low_percent"] < added["percent"] < added["high_percent"] < 2.6


def test_each_policy_is_reported_before_the_next_is_built_and_runs_in_every_order(monkeypatch):
    calls = []

    def groups(_):
        names = ("unsteered", "selection only", "steered")
        yield "first", {name: lambda name=name: calls.append(name) for name in names}
        pytest.fail("The second policy was built too early.")

    monkeypatch.setattr(policies, "groups", groups)
    monkeypatch.setattr(policies, "SECONDS", 0)
    section = next(policies.sections(CPU))
    assert (section.figures["rounds"], len(section.rows)) == (6, 3)
    assert len({tuple(calls[first : first + 3]) for first in range(0, len(calls), 3)}) == 6


def test_a_new_process_reports_its_times_and_its_memory():
    figures = startup.measure("hand", {})
    assert set(figures) == {"torch_s", "first_decision_s", "warmed_up_s", "beyond_torch_mb"}
    assert figures["beyond_torch_mb"] is None or figures["beyond_torch_mb"] > 0
