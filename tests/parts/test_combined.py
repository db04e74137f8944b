"""Several costs on one level."""

from pathlib import Path

import numpy as np
import pytest
import torch
from scenes import dense, wavy_paths

import lexsteer as ls
from lexsteer.costs import Clearance, Sum, Worst

FIRST, SECOND = (1.3, 0.1, 0.4), (2.9, -0.1, 0.4)


def posts():
    return Clearance(spheres=[FIRST]), Clearance(spheres=[SECOND])


def height(path, ceiling):
    return path[..., 1].amax(-1) - ceiling


def test_the_values_are_the_greatest_and_the_sum_of_what_is_missed():
    paths, members = wavy_paths(32, dtype=torch.float64), (*posts(), height)
    first, second, third = members[0](paths), members[1](paths), height(paths, 0.2)
    assert (first < 0).any()
    expected = {
        Worst(*members): torch.stack([first, second, third]).amax(0),
        Sum(*members): first.relu() + second.relu() + third,
        Sum(Worst(*members[:2]), height): torch.maximum(first, second).relu() + third,
    }
    for cost, values in expected.items():
        torch.testing.assert_close(cost(paths, ceiling=0.2), values)
        steerer = ls.Steerer([ls.Objective("all", cost)], iterations=0)
        costs = steerer.steer(paths, context={"ceiling": 0.2}).costs
        torch.testing.assert_close(costs[:, 0], values)


@pytest.mark.parametrize("kind", [Worst, Sum])
@pytest.mark.parametrize("edit", [None, ls.edits.Spline()])
def test_one_hard_level_keeps_clear_of_both_above_a_cost_that_pulls_back(kind, edit):
    levels = [
        ls.Objective("posts", kind(*posts()), hard=True),
        ls.Objective("short", ls.costs.PathLength()),
    ]
    decision = ls.Steerer(levels, edit=edit).steer(wavy_paths(dtype=torch.float64))
    assert (decision.costs[:, 0] <= 0).all()
    for x, y, radius in (FIRST, SECOND):
        assert np.hypot(*(dense(decision.action) - (x, y)).T).min() >= radius - 1e-9


@pytest.mark.parametrize("kind", [Worst, Sum])
def test_room_round_one_obstacle_and_a_tolerance_do_not_hide_a_thin_wall(kind):
    cost = kind(Clearance(spheres=[[50, 50, 1]]), Clearance(boxes=[[2, -9, 2.01, 9]]))
    steerer = ls.Steerer([ls.Objective("both", cost, hard=True, tolerance=0.05)], iterations=0)
    with pytest.raises(ls.ViolationError, match="cost 1"):
        steerer.steer(wavy_paths())


@pytest.mark.parametrize("kind", [Worst, Sum])
def test_a_nan_in_any_member_is_not_hidden(kind):
    def broken(path):
        return path.sum((1, 2)) * torch.nan

    for members in ((broken, *posts()), (*posts(), broken)):
        with pytest.raises(ls.ViolationError, match="NaN"):
            ls.Steerer([ls.Objective("all", kind(*members))]).steer(wavy_paths())


def test_a_sum_steers_as_the_same_sum_written_by_hand():
    def across(path):
        return path[..., 1].square().sum(-1)

    paths, smooth = wavy_paths(dtype=torch.float64), ls.costs.Smoothness()
    own, by_hand = (
        ls.Steerer([ls.Objective("both", cost)], max_step=0.1).steer(paths).candidates
        for cost in (Sum(across, smooth), lambda path: across(path) + smooth(path))
    )
    assert not torch.equal(own, paths)
    torch.testing.assert_close(own, by_hand)


def test_each_member_reads_its_own_output_of_an_arm():
    arm = ls.decoders.Kinematics(
        Path(__file__).parents[2] / "examples/arm/arm.urdf",
        joints=["pan", "lift", "elbow", "flex", "roll", "gripper"],
        tip="tip",
        spheres={"forearm": [[0.09, 0, 0, 0.02]]},
    )
    sweep = np.linspace([-0.9, 0, 0, 0, -1.6, 0], [0.9, 0, 0, 0, 1.6, 0], 17)
    centre = arm.spheres_at(np.zeros(6))[0, :3].numpy() - (0, 0, 0.015)
    members = Clearance(spheres=[[*centre, 0.01]]), ls.costs.JointSpeed(0.18, dt=1)
    apart = ls.Steerer([ls.Objective(str(k), c) for k, c in enumerate(members)], decoder=arm)
    together = ls.Steerer([ls.Objective("both", Worst(*members), hard=True)], decoder=arm)
    context = {"state": sweep[0]}
    assert (apart.refine(sweep[None, 1:], context=context, iterations=0).costs > 0).all()
    action = together.steer(sweep[None, 1:], context=context).action
    assert (apart.refine(action[None], context=context, iterations=0).costs <= 0).all()


def test_targets_ranks_and_bad_members():
    assert (Worst(*posts()).target, Sum(*posts()).target, Sum(height).target) == (0, 0, None)
    keeps_plan = ls.Objective("same", Sum(ls.costs.Consistency(executed=1)))
    with pytest.raises(ls.InputError, match="previous plan"):
        ls.Steerer([keeps_plan, ls.Objective("posts", Worst(*posts()))])
    for members in ((), (list(posts()),), (Clearance,)):
        with pytest.raises(ls.InputError, match=r"Worst\(a, b\)"):
            Worst(*members)
    with pytest.raises(ls.InputError, match=r"ls\.costs\.Worst"):
        ls.Steerer([ls.Objective(str(k), height) for k in range(9)])


def test_they_can_be_written_in_a_config_and_drawn(tmp_path):
    file = tmp_path / "rules.yaml"
    file.write_text(
        "rounds: 3\nobjectives:\n  - name: posts\n    hard: true\n    cost:\n      type: worst\n"
        f"      costs:\n        - {{type: clearance, spheres: [{list(FIRST)}]}}\n"
        f"        - {{type: sum, costs: [{{type: clearance, spheres: [{list(SECOND)}]}}]}}\n"
    )
    steerer, paths = ls.load_steerer(file), wavy_paths()
    assert (steerer.rounds, steerer.max_step) == (3, None)
    decision = steerer.steer(paths)
    assert all(cost(decision.action) <= 1e-6 for cost in posts())
    alone = ls.Steerer([ls.Objective("posts", Clearance(spheres=[FIRST, SECOND]))]).steer(paths)
    drawn = [ls.plot(each, tmp_path / "plot.png") for each in (decision, alone)]
    assert len(drawn[0].get_children()) >= len(drawn[1].get_children())
    file.write_text("objectives:\n  - name: a\n    cost: {type: sum, costs: []}\n")
    with pytest.raises(ls.InputError, match=r"yaml:3.*list of costs"):
        ls.load_steerer(file)
