"""Code that runs on NumPy here runs on tensors on a GPU. Both must give the same decisions."""

import numpy as np
import pytest
import torch

import lexsteer as ls
from lexsteer.core import host
from lexsteer.core.binding import Candidates
from lexsteer.core.refinement import refine
from lexsteer.fields import lookup

RULES = [
    ls.rules.ScaleFree(),
    ls.rules.DynamicBarrier(0.05),
    ls.rules.WeightedSum([3, 1, 1], 0.05),
]
EDITS = [ls.edits.Direct(), ls.edits.Direct(perpendicular=True), ls.edits.Spline(5)]


def steerer_on_maps(rule, edit):
    cells = (np.random.default_rng(0).random((8, 8)) < 0.25).repeat(8, 0).repeat(8, 1)
    site = ls.fields.OccupancyMap(cells, 0.1, (-1, -3, 0.2))
    lawn = ls.fields.RiskField.ramp(ls.fields.OccupancyMap(cells.T, 0.1, (-1, -3)))
    objectives = [
        ls.Objective("walls", ls.costs.Clearance(site, radius=0.1), tolerance=0.01),
        ls.Objective("goal", ls.costs.GoalDistance([3, 0]), tolerance=0.5, guide=False),
        ls.Objective("lawn", ls.costs.FootprintRisk(lawn), tolerance=0.05),
        ls.Objective("smooth", ls.costs.Smoothness()),
    ]
    return ls.Steerer(objectives, max_step=0.1, decoder=ls.decoders.Deltas(), rule=rule, edit=edit)


@pytest.mark.parametrize("edit", EDITS, ids=repr)
@pytest.mark.parametrize("rule", RULES, ids=repr)
def test_tensors_give_the_same_decision_as_their_views(rule, edit, monkeypatch):
    steerer = steerer_on_maps(rule, edit)
    actions = torch.tensor([0.25, 0]) + 0.1 * torch.randn(6, 12, 2, dtype=torch.float64)
    on_views = steerer.steer(actions, iterations=8)

    def refuse(*_):
        raise TypeError("as on a GPU")

    monkeypatch.setattr(host, "_converted", refuse)
    on_tensors = steerer.steer(actions, iterations=8)
    assert not torch.equal(on_views.candidates, actions)
    torch.testing.assert_close(on_tensors.candidates, on_views.candidates)
    assert on_tensors.index == on_views.index


@pytest.mark.parametrize("edit", EDITS, ids=repr)
@pytest.mark.parametrize("rule", RULES, ids=repr)
def test_the_loop_stays_on_its_device(rule, edit):
    """The meta device has no numbers, so reading one raises, as does mixing in a CPU tensor."""
    steerer, batch = steerer_on_maps(rule, edit), torch.empty(6, 12, 2, device="meta")
    problem = steerer._bind(Candidates.of(batch), None, frozen_rows=0)
    refined, _ = refine(problem, rule, batch, torch.tensor(2))
    assert refined.candidates.is_meta


def test_arrays_come_back_as_tensors_in_their_nests_and_a_gradient_is_kept():
    kinds = []

    @host.on_host
    def halve(pair):
        kinds.append(type(pair[0]))
        return [pair[0] / 2, (pair[1].sum(), "text")]

    half, (total, text) = halve((torch.ones(2), torch.ones(3)))
    assert (half.tolist(), total.shape, text) == ([0.5, 0.5], torch.Size(), "text")
    assert halve((torch.ones(2, requires_grad=True), torch.ones(3)))[0].requires_grad
    assert kinds == [np.ndarray, torch.Tensor]


def test_a_map_takes_a_single_point():
    site = ls.fields.OccupancyMap(np.eye(20, dtype=bool), 0.1, outside="free")
    assert site([1.5, 0.5]) == site([[1.5, 0.5]])[0] > 0


def test_robots_with_their_own_maps_are_looked_up_together(monkeypatch):
    """A branch on a value would send vmap to its fallback, which loops over the robots."""
    calls, look_up = [], lookup._bilinear_on_host
    monkeypatch.setattr(lookup, "_bilinear_on_host", lambda *a: calls.append(1) or look_up(*a))

    def calls_for(robots):
        sites = [ls.fields.OccupancyMap(np.eye(20, dtype=bool), 0.1) for _ in range(robots)]
        walls = ls.Objective("walls", ls.costs.Clearance(ls.fields.stack(sites)))
        calls.clear()
        ls.Steerer([walls], max_step=0.1, iterations=0).steer(torch.rand(robots, 3, 6, 2))
        return len(calls)

    assert calls_for(5) == calls_for(2) > 0
