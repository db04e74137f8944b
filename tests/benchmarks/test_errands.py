"""Blocked errands on real ROS maps."""

import numpy as np
import pytest

import lexsteer as ls
from lexsteer.benchmarks import Episode
from lexsteer.benchmarks.errands.site import Site
from lexsteer.benchmarks.errands.task import Errands


def test_the_judge_measures_to_the_cells_squares():
    cells = np.zeros((40, 60), dtype=bool)
    cells[:25, 30] = True
    site = Site(ls.fields.OccupancyMap(cells, 0.1, (10, 20)), room=0.3)
    assert site.clearance(np.array([[11, 23.0], [15, 23.0]])) == pytest.approx(0.5)
    assert site.clearance(np.array([[11, 21.0], [15, 21.0]])) == 0
    ends = [np.hypot(*(site.roomy - place).T).argmin() for place in ((11, 21), (15, 21))]
    assert site.clearance(site.route(*ends, longest=9)) > 0.28
    assert site.route(*ends, longest=4.5) is None


def test_nearly_every_errand_is_mended_and_one_round_is_not_enough(shared_data, monkeypatch):
    monkeypatch.setenv("LEXSTEER_DATA", str(shared_data))
    task, episodes = Errands(), [Episode(index, index, 0) for index in range(40)]
    default, plain = ([task.run(s, e) for e in episodes] for s in ({}, {"rounds": 1}))
    assert not any(outcome.violation for outcome in default + plain)
    assert sum(o.success for o in default) >= 38 > sum(o.success for o in plain)


def test_missing_maps_are_named_with_their_source(monkeypatch, tmp_path):
    monkeypatch.setenv("LEXSTEER_DATA", str(tmp_path))
    with pytest.raises(ls.InputError, match=r"depot\.yaml.*--data.*navigation2"):
        Errands()
