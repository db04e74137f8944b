import pytest
import torch
from rich.progress import Progress

import lexsteer as ls
from lexsteer.benchmarks.speed import parts, stopwatch, sweeps


def test_every_part_size_peer_and_interface_is_timed(monkeypatch):
    monkeypatch.setattr(stopwatch, "_ROUNDS", 1)
    monkeypatch.setattr(stopwatch, "_MOST_CALLS", 1)
    monkeypatch.setattr(parts, "CANDIDATES", (1, 160))
    results = sweeps.measure(0, Progress(disable=True), compile=False)

    timed = " ".join(results["parts"])
    # KeepOut is Clearance, and every case has Smoothness.
    bases = {"Cost", "Function", "GuidedCost", "joint_guide", "KeepOut", "Smoothness"}
    assert [name for name in ls.costs.__all__ if name not in bases and name not in timed] == []
    memory = [results["sizes"][f"candidates {count}"]["eager"]["peak_mb"] for count in (1, 160)]
    assert 10 * memory[0] < memory[1]
    for groups in results.values():
        header, rows = sweeps.table(groups)
        assert {len(row) for row in rows} == {len(header)}


def test_peak_memory_is_the_most_that_is_held_at_once():
    def job():
        for _ in range(3):
            torch.empty(10**6)

    assert stopwatch.peak_tensor_megabytes(job) == pytest.approx(4)
