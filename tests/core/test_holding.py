"""Standing still, and starting where a hard objective is already missed."""

import numpy as np
import pytest
import torch
from scenes import dense

import lexsteer as ls
from lexsteer.costs import Clearance, DistanceOn, FootprintRisk, KeepIn, KeepOut
from lexsteer.decoders import Absolute, Deltas, Function, Lagged

NEVER = ls.Objective("never", lambda path: 1 + 0 * path.sum((-2, -1)), target=0.0, hard=True)


def holder(decoder, objectives=(NEVER,), **options):
    return ls.Steerer(objectives, decoder=decoder, max_step=0.1, on_violation="hold", **options)


def test_a_gripper_keeps_its_command_and_a_wrist_stops_turning():
    rest = {3: 0.0, 4: ls.FromContext("last_action")}
    steerer = holder(Deltas(0.05, offset=0.01, dims=(0, 1, 2), limits=(-1, 1), rest=rest))
    last = ls.per_robot([[9, 9, 9, 9, 1.0], [9, 9, 9, 9, -1.0]])
    decision = steerer.steer(np.full((2, 3, 6, 5), 0.5), context={"last_action": last})
    expected = np.array([[-0.2, -0.2, -0.2, 0, 1], [-0.2, -0.2, -0.2, 0, -1]])
    np.testing.assert_allclose(decision.action, expected[:, None].repeat(6, axis=1))


def test_an_unknown_channel_is_refused_before_any_need_to_hold():
    harmless = ls.Objective("far", Clearance(spheres=[[9, 9, 1]]), hard=True)
    with pytest.raises(ls.InputError, match=r"does not read \[2\].*rest=\{2: 0.0\}"):
        holder(Deltas(dims=(0, 1)), [harmless]).warmup(np.zeros((1, 4, 3)))


@pytest.mark.parametrize(
    "decoder",
    [
        Deltas(0.5, offset=0.1),
        Absolute(2.0),
        Absolute(frame="robot"),
        Function(lambda a, origin: origin + a.cumsum(-2), hold=torch.zeros_like),
        Function(lambda a: a, hold=lambda a, origin: origin.expand_as(a)),
    ],
)
def test_it_holds_where_the_frozen_rows_will_have_taken_the_robot(decoder):
    chunks = np.random.default_rng(0).normal(size=(1, 8, 2)).repeat(3, axis=0)
    chunks[0, 0] = np.nan
    decision = holder(decoder).steer(chunks, context={"origin": [1.0, 2.0]}, frozen_rows=3)
    path = np.asarray(decoder(decision.action, origin=[1.0, 2.0]))
    np.testing.assert_array_equal(decision.action[:3], chunks[1, :3])
    np.testing.assert_allclose(path[3:], path[[2] * 5])


def test_the_decision_describes_the_stand_still_action():
    wall = ls.Objective("wall", Clearance(half_spaces=[[1, 0, -1, 0]]), hard=True)
    goal = ls.Objective("goal", ls.costs.GoalDistance([3, 0]), target=0.5)
    steerer = holder(Deltas(), [wall, goal], iterations=0)
    decision = steerer.steer(np.tile([0.5, 0], (2, 6, 1)))
    assert decision.held
    assert not decision.candidates[decision.index].any()
    assert not decision.paths[decision.index].any()
    assert decision.costs[decision.index].tolist() == [-1, 3]
    assert decision.satisfied.tolist() == [True, False]
    assert decision.moving_costs.tolist() == [2, 0]
    assert (
        "Holding still: for the best candidate, the hard objective 'wall' is 2,"
        in decision.explain()
    )


@pytest.mark.parametrize(("order", "holds"), [((0, 1), False), ((1, 0), True)])
def test_it_moves_if_standing_would_miss_a_higher_hard_objective(order, holds):
    car = Clearance(spheres=[[-3, 0, 0.5]], sphere_velocities=[[2, 0]])
    both = [
        ls.Objective("car", car, hard=True),
        ls.Objective("verge", KeepOut(boxes=[[-9, 0.4, 9, 9]]), hard=True),
    ]
    steerer = holder(Deltas(rate=2), [both[k] for k in order], iterations=0)
    decision = steerer.steer(np.tile([0, 0.4], (1, 4, 1)))
    assert decision.held is holds
    assert decision.satisfied.tolist() == [True, False]
    assert decision.action[:, 1].sum() == pytest.approx(0 if holds else 1.6)


def test_a_robot_that_coasts_is_scored_as_it_coasts():
    wall = ls.Objective("wall", Clearance(half_spaces=[[0.1, 0, -1, 0]]), hard=True)
    steerer = holder(Lagged(0.5, 0.5), [wall], iterations=0)
    decision = steerer.steer(np.ones((1, 20, 2)), context={"motion": [0.3, 0]})
    assert (decision.held, decision.satisfied.tolist()) == (True, [False])
    assert decision.costs[0, 0] == pytest.approx(0.2, abs=1e-5)


def left_half(inside=True):
    """A map of the place x < 0, or of all else."""
    return ls.fields.OccupancyMap((np.indices((80, 80))[1] < 40) == inside, 0.1, (-4, -4))


INSIDE = {
    "box": lambda: KeepOut(boxes=[[-3, -3, 0, 3]]),
    "margin": lambda: Clearance(half_spaces=[[-0.5, 0, 1, 0]], radius=0.5),
    "cloud": lambda: Clearance(points=np.linspace([-0.5, -3], [-0.5, 3], 601), radius=0.5),
    "map": lambda: KeepOut(left_half()),
    "keep in": lambda: KeepIn(boxes=[[0, -3, 3, 3]]),
    "keep in a map": lambda: KeepIn(left_half(False)),
    "distance on": lambda: DistanceOn(boxes=[[-3, -3, 0, 3]]),
    "risk": lambda: FootprintRisk(ls.fields.RiskField.ramp(left_half()), radius=0.1),
}


@pytest.mark.parametrize("kind", INSIDE)
def test_a_robot_inside_may_leave_at_its_own_pace_but_neither_go_deeper_nor_come_back(kind):
    steerer = ls.Steerer(
        [ls.Objective("zone", INSIDE[kind](), hard=True)],
        decoder=Deltas(),
        max_step=0.1,
        on_violation="best",
    )

    def steer(*legs, iterations=0):
        chunk = np.concatenate([np.tile([step, 0.01], (rows, 1)) for step, rows in legs])
        return steerer.steer(chunk[None], context={"origin": [-0.3, 0]}, iterations=iterations)

    leaving = steer((0.01, 10), iterations=15)
    assert leaving.satisfied.all()
    assert not leaving.edits.any()
    assert "already misses 'zone'" in leaving.explain()
    assert not steer((-0.01, 3), (0.1, 9)).satisfied.any()
    assert not steer((0.1, 8), (-0.1, 6)).satisfied.any()


def test_a_tolerance_does_not_let_a_robot_creep_deeper_with_every_plan():
    zone = ls.Objective("zone", KeepOut(boxes=[[-3, -3, 0, 3]]), tolerance=0.05, hard=True)
    steerer, place = holder(Deltas(), [zone]), np.array([0.1, 0.0])
    for _ in range(40):
        place = place + steerer.steer(
            np.tile([-0.004, 0], (1, 10, 1)), context={"origin": place}
        ).action.sum(0)
    assert -0.05 <= place[0] < 0


def test_being_inside_one_obstacle_excuses_no_other_and_no_later_part_of_the_horizon():
    cost = Clearance(spheres=[[0, 0, 1], [1.5, 0.25, 0.3]])
    assert cost(np.array([[1.0, 0], [3, 0]]), lead_in=[0.2, 0]).item() == pytest.approx(0.05)
    later = ls.Objective("later", Clearance(spheres=[[0, 0, 1]]), steps=slice(1, None))
    steerer = ls.Steerer([later], max_step=0.1, iterations=0)
    decision = steerer.steer(np.array([[[0.2, 0], [0.3, 0]]]), context={"origin": [3, 0]})
    assert decision.costs.item() == pytest.approx(0.7)


def test_a_plan_that_would_go_deeper_is_mended_without_a_leap():
    zone = ls.Objective("zone", KeepOut(boxes=[[-3, -3, 0, 3]]), hard=True)
    steerer = ls.Steerer([zone], decoder=Deltas(), max_step=0.1)
    action = steerer.steer(
        np.tile([-0.005, 0.03], (1, 20, 1)), context={"origin": [-0.5, 0]}
    ).action
    assert dense(np.vstack([[0, 0], action.cumsum(0)]))[:, 0].min() > -1e-5
    assert abs(action).max() < 0.04
