"""Time budgets, on a clock that the test moves, and warming up."""

import time

import pytest
import torch
from scenes import furthest, pillar, smooth, wavy_paths

import lexsteer as ls


@pytest.fixture
def ticking(monkeypatch):
    """An objective that takes one second of a made-up clock each time that it is scored."""
    clock = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])

    def tick(path):
        clock[0] += 1
        return 0 * path[:, 0, 0]

    return ls.Objective("tick", tick, guide=False), clock


@pytest.mark.parametrize("budget", [0.5, 4, 7.5, 12])
def test_refinement_stops_in_time_with_what_as_many_iterations_would_give(budget, ticking):
    (tick, clock), paths, calls = ticking, wavy_paths(), []
    steerer = ls.Steerer(
        [pillar(), smooth(), tick], max_step=0.03, time_budget=budget, observers=[calls.append]
    )
    decision = steerer.steer(paths)
    assert max(budget - 3, 1) <= clock[0] <= max(budget, 1)
    assert calls[0].was_cut_short
    unhurried = steerer.steer(paths, iterations=decision.iterations, time_budget=torch.inf)
    assert torch.equal(decision.candidates, unhurried.candidates)
    assert (decision.costs[:, 0] <= decision.costs_before[:, 0].clamp_min(0)).all()


def test_a_miss_for_lack_of_time_is_not_silent_and_replays_the_same(ticking, tmp_path):
    steerer = ls.Steerer([pillar(hard=True), ticking[0]], max_step=0.05)
    paths = 0.1 * wavy_paths() + 0.9 * wavy_paths() * torch.tensor([1, 0])
    with ls.recording.Recorder(tmp_path / "run") as recorder:
        steerer.observers.append(recorder)
        with pytest.raises(ls.ViolationError):
            steerer.steer(paths, time_budget=5)
        steerer.steer(paths, time_budget=500)
    steerer.observers.clear()
    replays = list(ls.recording.replay(tmp_path / "run", steerer))
    assert [(replay.now.refused, replay.change) for replay in replays] == [(True, 0), (False, 0)]


@pytest.mark.parametrize("edit", [ls.edits.Direct(), ls.edits.Spline()])
def test_rows_that_will_have_been_executed_are_not_edited_between_flow_steps_either(edit):
    steps = wavy_paths().diff(dim=1, prepend=torch.zeros(8, 1, 2))
    steerer = ls.Steerer([pillar(hard=True)], max_step=0.1, edit=edit, decoder=ls.decoders.Deltas())
    options = {"noise_at": 0, "window": ls.Window(), "frozen_rows": 3}
    decision = ls.sample_flow(lambda *_: steps, torch.zeros_like(steps), steerer, **options)
    torch.testing.assert_close(decision.candidates[:, :3], steps[:, :3])
    assert furthest(decision.paths, steps.cumsum(1)).max() > 0.2
