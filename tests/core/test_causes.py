"""A hard miss says where it is, and what limited the repair."""

from pathlib import Path

import numpy as np
import pytest

import lexsteer as ls

LINE = np.linspace((0, 0), (4, 0), 17)[None, 1:]
STEPS = np.diff(LINE, axis=1, prepend=0)
POSTS = ls.costs.Clearance(spheres=[[9, 9, 1], [2.1, 0.1, 0.6]], boxes=[[-9, -9, -8, -8]])
LANE = ls.Objective("lane", ls.costs.KeepIn(boxes=[[-1, -0.2, 5, 0.2]]), hard=True)
PINNED = ls.edits.Spline(pin_end=True)


def cause(cost=POSTS, *, above=(), guide=True, call=None, actions=LINE, **options):
    level = ls.Objective("posts", cost, hard=True, guide=guide, target=0)
    with pytest.raises(ls.ViolationError) as caught:
        ls.Steerer([*above, level], **options).steer(actions, **call or {})
    decision = caught.value.decision
    assert decision.cause in str(caught.value)
    assert decision.cause in decision.explain()
    return decision.cause


def test_it_names_the_row_and_the_obstacle():
    assert cause(iterations=0).startswith(
        "The miss is worst on the way to row 8, against spheres[1]."
    )
    wall = ls.costs.Clearance(spheres=[[9, 9, 1]], boxes=[[5, 5, 6, 6], [3.05, -9, 3.2, 9]])
    assert "row 12, against boxes[1]" in cause(wall, iterations=0)
    later = ls.decoders.Absolute(rows=slice(4, None))
    assert "row 12, against boxes[1]" in cause(wall, iterations=0, decoder=later)
    site = ls.fields.from_polygons([[(1, -1), (1.2, -1), (1.2, 1), (1, 1)]], 0.05)
    assert "against the map" in cause(ls.costs.KeepOut(site), iterations=0)
    both = ls.costs.Worst(ls.costs.SpeedLimit(9, dt=1), POSTS)
    assert "against spheres[1], in Worst's cost 1" in cause(both, iterations=0)


def test_for_a_users_cost_it_goes_by_the_gradient():
    def high(path):
        return 9 - path[..., 5, 1]

    assert cause(high, max_step=0.01).startswith("The miss is worst on the way to row 5.")


def test_it_names_the_link():
    arm = ls.decoders.Kinematics(
        Path(__file__).parents[2] / "examples/arm/arm.urdf",
        joints=["pan", "lift", "elbow", "flex", "roll", "gripper"],
        tip="tip",
        spheres={"upper_arm": [[0.07, 0, 0, 0.02]], "forearm": [[0.09, 0, 0, 0.02]]},
    )
    sweep = np.linspace([-0.9, 0, 0, 0, 0, 0], [0.9, 0, 0, 0, 0, 0], 10)
    ball = ls.costs.Clearance(spheres=[[*arm.spheres_at(np.zeros(6))[1, :3], 0.01]])
    found = cause(ball, actions=sweep[None], decoder=arm, iterations=0)
    assert "row 5, at the link 'forearm', against spheres[0]" in found


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"max_step": 0.002}, "iterations=15 times max_step=0.002"),
        ({"max_deviation": 0.05}, "max_deviation=0.05"),
        ({"iterations": 0}, "iterations=0"),
        ({"guide": False}, "guide=False"),
        ({"call": {"frozen_rows": 12}}, "frozen_rows"),
        ({"time_budget": 1e-9}, "time_budget"),
        (
            {"call": {"limits": ([-9, -0.1], [9, 0.1])}, "edit": PINNED},
            "limits, in the channels [1]",
        ),
        ({"above": [LANE], "edit": PINNED}, "The higher objective 'lane' pulls the other way"),
        ({"cost": ls.costs.GoalDistance([5, 5]), "edit": PINNED}, "pin_end=True), cannot move"),
        ({"cost": lambda path: 1 + 0 * path.sum((1, 2))}, "no gradient"),
    ],
)
def test_it_names_what_limited_the_repair(options, words):
    assert words in cause(**options)


def test_in_a_batch_only_the_unfit_robots_have_a_cause_and_it_is_recorded(tmp_path):
    level = ls.Objective("posts", POSTS, hard=True)
    steerer = ls.Steerer([level], decoder=ls.decoders.Deltas(), max_step=0.001, on_violation="hold")
    context = {"origin": ls.per_robot([[0, 3], [0, 0]])}
    with ls.recording.Recorder(tmp_path / "run") as recorder:
        steerer.observers.append(recorder)
        decision = steerer.steer(np.stack([STEPS, STEPS]), context=context)
    assert decision.cause[0] == ""
    assert "spheres[1]" in decision.for_robot(1).cause
    (recorded,) = ls.recording.read(tmp_path / "run")
    assert recorded.decision.explain() == decision.explain()
