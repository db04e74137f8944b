"""Leaving a dead end without a route."""

import numpy as np
import pytest
from terrains import drive, flat, scan, straight_to, walls

import lexsteer as ls
from lexsteer.navigation import Navigator, TerrainMap, paper_objectives

POCKET = [(3, -2, 3.3, 2), (0.5, 1.7, 3.3, 2), (0.5, -2, 3.3, -1.7)]
NO_LAWN = ls.fields.RiskField(np.zeros((2, 2)), 1.0, outside=0)


def navigator(policy=straight_to, **options):
    terrain = TerrainMap()
    objectives = paper_objectives(terrain.field, NO_LAWN)
    return Navigator(policy, terrain, objectives=objectives, **options)


def test_a_robot_in_a_pocket_finds_its_way_round_without_touching():
    trail, kinds = drive(navigator(), walls(*POCKET), (0, 0, 0), (7, 0))
    boxes = np.reshape(POCKET, (-1, 1, 2, 2))
    gaps = np.maximum(boxes[:, :, 0] - trail, trail - boxes[:, :, 1]).clip(min=0)
    assert np.linalg.norm(gaps, axis=-1).min() > 0.25
    assert "turn" in kinds
    with pytest.raises(AssertionError):
        drive(navigator(escapes=False), walls(*POCKET), (0, 0, 0), (7, 0))


def test_a_robot_that_gets_on_is_always_sent_to_the_goal_and_may_wait_there():
    goals = []

    def policy(goal, context):
        goals.append(context["goal"].tolist())
        return straight_to(goal, context)

    robot = navigator(policy)
    drive(robot, flat, (0, 0, 0), (6, 1))
    for _ in range(20):
        command = robot.step(scan(flat, (5.9, 1, 0), 0.1), (5.9, 1, 0), (6, 1))
    assert (command.kind, command.reason) == ("follow", "")
    assert goals == [[6, 1]] * len(goals)


def test_another_goal_ends_the_escape():
    robot, pose = navigator(), (2.6, 0, 0)
    points = scan(walls(*POCKET), pose, 0.1)
    reasons = [robot.step(points, pose, (7, 0)).reason for _ in range(12)]
    assert "another way" not in reasons[0]
    assert "another way" in reasons[-1]
    assert "another way" not in robot.step(points, pose, (2.6, 1.2)).reason
