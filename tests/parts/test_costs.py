from itertools import pairwise

import numpy as np
import pytest
import torch

import lexsteer as ls
from lexsteer.costs import Clearance, DistanceOn, GoalDistance, PathLength, Smoothness


def dense(path, count=2001):
    shares = np.linspace(0, 1, count)[:, None]
    return np.concatenate([a + shares * (b - a) for a, b in pairwise(path)])


def box_distance(points, row):
    low, high = np.split(row, 2)
    outside = np.linalg.norm(points - points.clip(low, high), axis=1)
    return np.where(outside > 0, outside, -np.minimum(points - low, high - points).min(axis=1))


def plane_distance(points, row):
    anchor, normal = np.split(row, 2)
    return (points - anchor) @ normal / np.linalg.norm(normal)


ORACLES = {
    "spheres": lambda points, row: np.linalg.norm(points - row[:-1], axis=1) - row[-1],
    "boxes": box_distance,
    "half_spaces": plane_distance,
    "points": lambda points, row: np.linalg.norm(points - row, axis=1),
}


def random_rows(kind, dimensions, random):
    places, sizes = random.normal(size=(2, dimensions)), random.uniform(0.05, 1.5, (2, dimensions))
    extra = {
        "spheres": sizes[:, :1],
        "boxes": places + sizes,
        "half_spaces": sizes,
        "points": sizes[:, :0],
    }
    return np.hstack([places, extra[kind]])


@pytest.mark.parametrize("kind", ORACLES)
@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_clearance_is_the_worst_intrusion_along_the_whole_path(kind, dimensions):
    random = np.random.default_rng(dimensions)
    for trial in range(40):
        rows, path = random_rows(kind, dimensions, random), random.normal(size=(3, dimensions))
        if trial % 4 == 0:
            path[1, 0] = path[0, 0]  # Parallel to a face.
        expected = 0.1 - min(ORACLES[kind](dense(path), row).min() for row in rows)
        assert Clearance(**{kind: rows}, radius=0.1)(path).item() == pytest.approx(
            expected, abs=2e-3
        )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "make",
    [
        *(
            lambda random, kind=kind: Clearance(**{kind: random_rows(kind, 3, random)})
            for kind in ORACLES
        ),
        lambda random: DistanceOn(spheres=random_rows("spheres", 3, random)),
        lambda random: DistanceOn(boxes=[[-1, -0.8, -1, 0.7, 1, 0.5]]),
        lambda random: PathLength(),
        lambda random: Smoothness(motion=[0.1, 0, 0]),
        lambda random: GoalDistance([1, 2, 3]),
    ],
)
def test_gradients_match_finite_differences(make, seed):
    random = np.random.default_rng(seed)
    cost, path = make(random), torch.tensor(random.normal(size=(6, 4, 3)), requires_grad=True)
    assert torch.autograd.gradcheck(lambda p: cost(p, lead_in=[2.0, 2.0, 2.0]), path)


def test_clearance_looks_between_the_robot_and_the_first_waypoint():
    wall = ls.Objective("wall", Clearance(boxes=[{"low": [1, -1], "high": [1.2, 1]}]))
    steerer = ls.Steerer([wall], max_step=0.1, decoder=ls.decoders.Deltas(), iterations=0)
    assert steerer.steer(torch.tensor([[[3.0, 0.0]]])).costs.item() == pytest.approx(0.1)


def test_a_robot_inside_the_margin_is_not_blamed_for_leaving_it():
    cost = Clearance(spheres=[{"center": [0, 0], "radius": 1}])
    leaving, crossing = cost(torch.tensor([[[2.0, 0.0]], [[-2.0, 0.1]]]), lead_in=[0.9, 0.0])
    assert leaving == pytest.approx(-1.0)
    assert crossing > 0.9


@pytest.mark.parametrize(
    "shapes",
    [
        {"spheres": [[2, 0, 0.4]]},
        {"boxes": [[1.95, -0.5, 2.05, 0.5]]},
        {"boxes": [[1.6, -0.4, 2.4, 0.4]]},
        {"points": [[2.1, 0]]},
    ],
    ids=["sphere", "thin wall", "square", "point"],
)
@pytest.mark.parametrize("edit", [ls.edits.Direct(), ls.edits.Spline()])
def test_a_path_through_the_dead_centre_finds_a_way_out(shapes, edit):
    x = torch.linspace(0, 4, 16)
    objective = ls.Objective("clear", Clearance(radius=0.05, **shapes), hard=True)
    steerer = ls.Steerer([objective], max_step=0.15, edit=edit, iterations=30)
    assert steerer.steer(torch.stack([x, 0 * x], dim=-1)[None]).costs.item() <= 0


def test_masked_and_absent_obstacles_do_not_count_but_nan_ones_are_not_ignored():
    cost = Clearance(spheres=ls.FromContext("rows"), sphere_mask=ls.FromContext("mask"))
    path, rows = torch.zeros(1, 2), [[0, 3, 1], [np.nan, 0, 9]]
    assert cost(path, rows=rows, mask=[True, False]) == -2
    assert cost(path, rows=rows, mask=[False, False]) < -1000
    assert cost(path, rows=[], mask=[]) < -1000
    with pytest.raises(
        ls.SensorError, match="spheres, from the context entry 'rows', must be finite"
    ):
        cost(path, rows=rows, mask=[True, True])


def test_distance_on_measures_the_way_across_and_sees_a_cut_corner():
    lawn = DistanceOn(boxes=[[1, -1, 3, 1]])
    x = torch.linspace(0.1, 4.3, 12)
    assert lawn(torch.stack([x, 0 * x], dim=-1)) == pytest.approx(2.0)
    assert lawn(torch.stack([x, 0 * x + 2], dim=-1)) == 0
    assert lawn(torch.tensor([[0.6, 0.4], [1.6, 1.4]])) == pytest.approx(0.2 * 2**0.5, abs=0.02)


def test_path_costs_have_their_physical_values():
    corner = torch.tensor([[3.0, 0.0], [3.0, 4.0]])
    assert PathLength()(corner, lead_in=[0, 0]) == 2
    assert PathLength()(corner) == 0
    assert Smoothness()(corner, lead_in=[0, 0]) == 5
    assert Smoothness(motion=[3, 0])(corner, lead_in=[0, 0]) == pytest.approx(5 / 2**0.5)
    assert GoalDistance()(corner, goal=[0, 0]) == 5
    assert [cost.target for cost in (PathLength(), Smoothness(), GoalDistance())] == [None] * 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "no region"),
        ({"sphere": [[0, 0, 1]]}, "no argument 'sphere'"),
        ({"spheres": [[0, 0, -1]]}, "radius is negative"),
        ({"spheres": [[0, np.nan, 1]]}, "must be finite"),
        ({"spheres": [{"centre": [0, 0], "radius": 1}]}, r"spheres\[0\] must have just the keys"),
        ({"spheres": [{"center": [0, 0], "radius": [1, 2]}]}, r"must hold \[2, 1\] numbers"),
        ({"half_spaces": [[1, 1, 0, 0]]}, "normal is zero"),
        ({"spheres": [[0, 0, 1]], "radius": -1}, "zero or more"),
    ],
)
def test_bad_obstacles_are_refused(arguments, message):
    with pytest.raises(ls.InputError, match=message):
        Clearance(**arguments)
