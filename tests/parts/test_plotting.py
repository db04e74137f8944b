import numpy as np
import pytest
import torch
from scenes import smooth, wavy_paths

import lexsteer as ls


def test_it_draws_the_chosen_robots_paths_and_obstacles(tmp_path):
    clearance = ls.costs.Clearance(spheres=ls.FromContext("spheres"), boxes=[[0, 1, 1, 2]])
    steerer = ls.Steerer([ls.Objective(r"$\cost$", clearance), smooth()], max_step=0.1)
    context = {"spheres": ls.per_robot([[[2, 0, 0.3]], [[3, 0, 0.4]]])}
    decision = steerer.steer(wavy_paths().view(2, 4, 16, 2).numpy(), context=context)
    ax = ls.plot(decision, tmp_path / "decision.png", context=context, robot=1)
    assert (tmp_path / "decision.png").read_bytes().startswith(b"\x89PNG")
    corners = [[patch.xy.min(axis=0), patch.xy.max(axis=0)] for patch in ax.patches]
    np.testing.assert_allclose(corners, [[[2.6, -0.4], [3.4, 0.4]], [[0, 1], [1, 2]]])
    np.testing.assert_array_equal(ax.lines[-1].get_xydata(), decision.action[1])


def test_it_draws_one_dimension_against_time_and_refuses_missing_ones(tmp_path):
    steerer = ls.Steerer([smooth()], max_step=0.1)
    ax = ls.plot(steerer.steer(torch.randn(3, 5, 1)), tmp_path / "line.svg")
    assert ax.lines[-1].get_xdata().tolist() == [0, 1, 2, 3, 4]
    with pytest.raises(ls.InputError, match="two of the path's 2 coordinates"):
        ls.plot(steerer.steer(wavy_paths()), tmp_path / "no.png", dims=(0, 2))
