"""Waypoints' times, and the costs that use them."""

import numpy as np
import pytest
import torch

import lexsteer as ls
from lexsteer.costs import Clearance, DistanceOn, KeepIn, SpeedLimit, SpeedLimitNear
from lexsteer.decoders import Absolute, Deltas, Function

BUNCHED = torch.tensor([[[0.1, 0], [0.2, 0], [0.3, 0], [2.0, 0], [4.0, 0]]], dtype=torch.float64)
SHAPES = {
    "sphere": ("spheres", [[0.3, 0.2, 0.4], [-1, 0, 0.2]]),
    "box": ("boxes", [[0, 0, 0.5, 0.3], [-1, -1, -0.6, 0]]),
    "half_space": ("half_spaces", [[0, -1, 0.2, 1], [2, 0, -1, 0]]),
    "point": ("points", [[0, 0.5], [-1, 0]]),
}


def cost_of(cost, decoder, actions=BUNCHED, steps=None, **context):
    steerer = ls.Steerer([ls.Objective("cost", cost, steps=steps)], decoder=decoder, max_step=1)
    return steerer.refine(actions, context={"origin": [0, 0]} | context, iterations=0).costs[..., 0]


@pytest.mark.parametrize(
    ("decoder", "expected"),
    [
        (Absolute(rate=10), [0.1, 0.2, 0.3, 0.4, 0.5]),
        (Absolute(speed=0.5), [0.2, 0.4, 0.6, 4, 8]),
        (Deltas(speed=ls.FromContext("pace")), [0.05, 0.15, 0.3, 1.3, 3.3]),
        (Function(lambda actions: 2 * actions, speed=2), [0.1, 0.2, 0.3, 2, 4]),
    ],
)
def test_times_come_from_the_rate_or_from_the_way_that_a_tracker_drives(decoder, expected):
    seen = []
    cost_of(lambda path, times: seen.append(times) or path.sum((1, 2)), decoder, pace=2.0)
    np.testing.assert_allclose(seen[0][0], expected)


def test_a_functions_own_rate_and_a_contexts_own_times_are_left_alone():
    decoder = Function(lambda actions, rate: actions * rate, rate=[-1, 1])
    assert cost_of(lambda path, times: path[:, -1, 0] * times, decoder, times=2.0) == -8


@pytest.mark.parametrize("kind", SHAPES)
@pytest.mark.parametrize("steps", [None, slice(2, 5)])
def test_clearance_from_moving_shapes_is_that_of_a_dense_simulation(kind, steps):
    name, rows = SHAPES[kind]
    points, velocities = torch.randn(30, 7, 2).double(), torch.randn(2, 2).double()
    points[:, 0] = 0
    moving = Clearance(**{name: rows, f"{kind}_velocities": velocities})
    costs = cost_of(moving, Absolute(rate=4), points[:, 1:], steps)
    places = np.linspace(*((0, 6) if steps is None else (2, 5)), 2001)
    dense = torch.as_tensor(
        np.apply_along_axis(lambda v: np.interp(places, range(7), v), 1, points.numpy())
    )
    seen = [dense - velocity * torch.tensor(places)[:, None] / 4 for velocity in velocities]
    each = [
        Clearance(**{name: [row]})(own[..., None, :]) for row, own in zip(rows, seen, strict=True)
    ]
    worst, when = torch.maximum(*each).max(1)
    counts = when > 0  # Where the robot sets out from is not held against it.
    assert counts.sum() > 5
    torch.testing.assert_close(costs[counts], worst[counts], atol=0.01, rtol=0)


def test_bunching_waypoints_does_not_let_a_tracker_wait_for_a_crossing_person():
    person = Clearance(spheres=[[2, -2, 0.3]], sphere_velocities=[[0, 1]])
    assert cost_of(person, Absolute(rate=0.5)) < 0
    assert cost_of(person, Absolute(speed=1.0)) == pytest.approx(0.3)
    clear = ls.Objective("person", person, hard=True)
    steerer = ls.Steerer([clear], decoder=Absolute(speed=1.0), max_step=0.1)
    path = np.vstack([[0, 0], steerer.steer(BUNCHED, context={"origin": [0, 0]}).action])
    driven = np.append(0, np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum())
    clock = np.linspace(0, driven[-1], 2000)
    x, y = (np.interp(clock, driven, axis) for axis in path.T)
    assert np.hypot(x - 2, y + 2 - clock).min() >= 0.3 - 1e-6


def test_zones_may_move_too():
    path = torch.tensor([[[1.0, 0], [2, 0], [3, 0]]])
    along = {"spheres": [[0, 0, 0.5]], "sphere_velocities": [[1, 0]]}
    assert cost_of(KeepIn(**along), Absolute(rate=1), path) == pytest.approx(-0.5)
    assert cost_of(DistanceOn(**along), Absolute(rate=1), path) == pytest.approx(3)


def test_speed_limits_use_the_decoders_times_and_hold_only_near_their_point():
    assert cost_of(SpeedLimit(1), Absolute(rate=10)) == pytest.approx(19)
    assert cost_of(SpeedLimit(1), Absolute(speed=0.5)) == pytest.approx(-0.5)

    def near(point, **options):
        return cost_of(SpeedLimitNear(1.5, point=point, within=0.4, **options), Absolute(rate=1))

    assert near([3, 0.1]) == pytest.approx(0.5)  # Between two waypoints, on the fastest stretch.
    assert near([3, 0.5]) < 0
    assert near([-0.2, 0]) < 0
    assert near([3, 4.5], velocity=[0, -1]) == pytest.approx(0.5)


def test_a_cost_without_times_says_where_they_come_from():
    with pytest.raises(ls.InputError, match="rate="):
        cost_of(SpeedLimit(1), Absolute())


def test_a_capacity_changes_no_cost_and_never_drops_an_obstacle():
    given = {"spheres": ls.FromContext("rows"), "sphere_velocities": ls.FromContext("velocities")}
    decoder, padded = Absolute(rate=2), Clearance(capacity=3, **given)
    for count in (0, 1, 3):
        context = {"rows": 1 + torch.rand(count, 3), "velocities": torch.rand(count, 2)}
        expected = cost_of(Clearance(**given), decoder, **context)
        torch.testing.assert_close(cost_of(padded, decoder, **context), expected)
        twice = {key: ls.per_robot(torch.stack([rows] * 2)) for key, rows in context.items()}
        batch = cost_of(padded, decoder, BUNCHED.expand(2, 1, 5, 2), **twice)
        torch.testing.assert_close(batch[1], expected)
    with pytest.raises(ls.InputError, match=r"capacity of 3 spheres, but .* \(4, 3\)"):
        cost_of(padded, decoder, rows=torch.rand(4, 3), velocities=torch.rand(4, 2))
    with pytest.raises(ls.InputError, match="one row for each"):
        cost_of(padded, decoder, rows=torch.rand(2, 3), velocities=torch.rand(1, 2))
