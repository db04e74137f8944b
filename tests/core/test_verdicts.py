"""The sixth promise: a verdict is about the returned action, along its whole way."""

import math
import threading

import numpy as np
import pytest
import torch
from scenes import dense, pillar, smooth, wavy_paths
from scipy.ndimage import map_coordinates

import lexsteer as ls
from lexsteer.costs import Clearance, DistanceOn, FootprintRisk, KeepIn
from lexsteer.decoders import Absolute, Deltas

FORWARD = np.tile(np.float32([0.25, 0]), (1, 16, 1))
UTM = np.array([431000.0, 5712000.0])


def verdict(cost, chunks=FORWARD, context=None, tolerance=0.0, decoder=None):
    objective = ls.Objective("safe", cost, hard=True, tolerance=tolerance)
    options = {"max_step": 0.1, "iterations": 0, "on_violation": "best"}
    steerer = ls.Steerer([objective], decoder=decoder or Deltas(), **options)
    return bool(steerer.steer(chunks, context=context).satisfied[0])


def own_clearance(path, post):
    return 0.4 - (path - post).norm(dim=-1).amin(-1)


@pytest.mark.parametrize(
    "cost", [Clearance(points=ls.FromContext("post"), radius=0.4), own_clearance]
)
def test_float32_actions_are_steered_alike_at_utm_coordinates(cost):
    steerer = ls.Steerer(
        [ls.Objective("post", cost, target=0.0, hard=True)], decoder=Deltas(), max_step=0.1
    )
    here, far = (
        steerer.steer(FORWARD, context={"origin": corner, "post": corner + np.array([2.1, 0.1])})
        for corner in (np.zeros(2), UTM)
    )
    assert here.edits.any()
    np.testing.assert_allclose(far.action, here.action, atol=1e-5)
    np.testing.assert_allclose(far.paths - UTM, here.paths, atol=1e-4)


def test_a_map_at_utm_coordinates_is_right_to_its_cells():
    cells = np.indices((40, 100))[1] == 70
    site = ls.fields.OccupancyMap(cells, 0.05, UTM)
    for start, expected in ((0.45, True), (0.55, False)):
        context = {"origin": UTM + np.array([start, 1.0])}
        assert verdict(Clearance(site), FORWARD[:, :12], context) is expected


@pytest.mark.parametrize("size", [1e9, 1e30])
def test_a_very_large_box_is_exact(size):
    cost = Clearance(boxes=[[2, -size, size, size]])
    assert cost(np.array([[0.0, 0], [2.25, 0]])).item() == pytest.approx(0.25)
    assert cost(np.array([[0.0, 0], [1.75, 0]])).item() == pytest.approx(-0.25)


@pytest.mark.parametrize("tolerance", [0.0, 0.1])
def test_no_tolerance_lets_a_hard_objective_through_a_thin_wall(tolerance):
    diagonal = ls.fields.OccupancyMap(np.eye(100, dtype=bool)[::-1], 0.05, (-0.5, -2.5))
    for wall in (
        Clearance(boxes=[[2.1, -5, 2.1, 5]]),
        Clearance(boxes=[[2.1, -5, 2.2, 5]]),
        Clearance(diagonal),
    ):
        for y in np.linspace(0, 0.05, 11):
            assert not verdict(wall, context={"origin": [0, y]}, tolerance=tolerance)
        assert verdict(wall, FORWARD[:, :6], tolerance=tolerance)


@pytest.mark.parametrize(
    "shapes", [{"points": [[2, 0]]}, {"spheres": [[2, 0, 0.01]], "radius": 0.01}]
)
def test_a_hard_clearance_that_nothing_could_miss_is_refused(shapes):
    with pytest.raises(ls.InputError, match=r"no path could miss it.*larger radius"):
        verdict(Clearance(**shapes), tolerance=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_region_costs_on_a_map_are_those_of_a_dense_walk(seed):
    random = np.random.default_rng(seed)
    site = ls.fields.OccupancyMap(
        random.random((40, 40)) < 0.02, 0.1, (-1, -1, 0.3), outside="free"
    )
    for path in random.uniform(-2, 4, (20, 3, 2)):
        distances = site(dense(path, 4000)).numpy()
        assert Clearance(site)(path).item() == pytest.approx(
            -distances.min(), abs=3e-3 if distances.min() < 0.2 else 0.1
        )
        assert KeepIn(site)(path).item() == pytest.approx(distances.max(), abs=0.03)


@pytest.mark.parametrize("seed", range(5))
def test_keep_in_finds_every_gap_between_shapes(seed):
    random = np.random.default_rng(seed)
    low = random.uniform(-1, 1, (3, 2))
    shapes = {
        "boxes": np.hstack([low, low + random.uniform(0.5, 2, (3, 2))]),
        "spheres": [[0, 0, 0.7]],
    }
    for path in random.uniform(-1, 2, (20, 3, 2)):
        outside = -Clearance(**shapes)(dense(path, 2000)[:, None])
        assert KeepIn(**shapes)(path).item() == pytest.approx(outside.max().item(), abs=2e-3)
    sliver = KeepIn(boxes=[[-1, -1, 1.2341, 1], [1.2342, -1, 9, 1]])
    assert not verdict(sliver, np.array([[[4.0, 0]]]))
    assert verdict(KeepIn(boxes=[[-1, -1, 1.3, 1], [1.2, -1, 9, 1]]), np.array([[[4.0, 0]]]))


@pytest.mark.parametrize("radius", [0.0, 0.4])
def test_a_footprint_sees_a_wall_wherever_the_waypoints_fall(radius):
    cells = np.indices((60, 200))[1] == 120
    risk = FootprintRisk(ls.fields.RiskField(cells * 1.0, 0.1, (-5, -3)), radius=radius)
    for end in np.linspace(7.6, 14, 33):
        assert risk(np.array([[end, 0.0]]), lead_in=[0, 0]) > 0.6
    assert risk(np.array([[6.4, 0.0]]), lead_in=[0, 0]) == 0


def test_a_map_is_looked_up_between_its_samples_as_scipy_does():
    risks = np.random.default_rng(0).random((9, 12))
    points = np.random.default_rng(1).uniform(0.25, (5.75, 4.25), (50, 2))
    expected = map_coordinates(risks, (points[:, ::-1] / 0.5 - 0.5).T, order=1)
    np.testing.assert_allclose(ls.fields.RiskField(risks, 0.5)(points), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("cost", "value", "message"),
    [
        (
            DistanceOn(boxes=ls.FromContext("x")),
            [[1, -5, 2, 5], [math.nan, 0, 1, 1]],
            "must be finite",
        ),
        (Clearance(spheres=ls.FromContext("x")), [[2, 0, -1]], "radius is negative"),
        (Clearance(half_spaces=ls.FromContext("x")), [[2, 0, 0, 0]], "normal is zero"),
        (Clearance(spheres=[[2, 0, 1]], radius=ls.FromContext("x")), -2, "zero or more"),
        (
            Clearance(spheres=[[2, 0, 1]], sphere_mask=ls.FromContext("x")),
            [math.nan],
            "must be finite",
        ),
        (ls.costs.SpeedLimit(ls.FromContext("x"), dt=0.1), math.inf, "must be finite"),
        (ls.costs.SpeedLimit(1, dt=ls.FromContext("x")), 0, "above zero"),
        (
            ls.costs.SpeedLimitNear(1, point=[0, 0], within=ls.FromContext("x"), dt=1),
            -1,
            "zero or more",
        ),
    ],
)
def test_values_from_the_context_are_checked_as_constants_are(cost, value, message):
    with pytest.raises(ls.InputError, match=f"'safe'.*'x'.*{message}"):
        verdict(cost, context={"x": value})


@pytest.mark.parametrize(
    ("context", "message"),
    [
        ({"pose": [1, 2, 0]}, "'pose', while The decoder looks for 'origin'"),
        ({"odometry": {"x": 1}}, "'odometry'"),
        ({"origin": [0, 0], "theta": 1.0}, "'theta', while The decoder looks for 'heading'"),
        ({"origin": [math.nan, 0]}, "must be finite"),
    ],
)
def test_a_pose_under_another_name_is_refused(context, message):
    with pytest.raises(ls.InputError, match=message):
        verdict(pillar().cost, context=context)


def test_other_unread_entries_do_no_harm():
    spare = {"prompt": "go", "previous_path": np.zeros((4, 2)), "goal": [1, 2]}
    assert not verdict(pillar().cost, context=spare)
    assert not verdict(pillar().cost, context={"origin": [0, 0], "heading": 0.0, "battery": 0.5})


@pytest.mark.parametrize(("look_ahead", "is_safe"), [(None, False), (1.0, True)])
def test_a_short_path_stands_at_its_end_until_the_look_ahead(look_ahead, is_safe):
    cyclist = Clearance(spheres=[[5, 0, 0.3]], sphere_velocities=[[-2, 0]])
    decoder = Deltas(speed=1, look_ahead=look_ahead)
    assert verdict(cyclist, 0.1 * FORWARD, decoder=decoder) is is_safe


def test_a_decoder_that_gives_nan_is_never_clear():
    steerer = ls.Steerer([pillar(hard=True)], decoder=lambda a: a.sqrt(), max_step=0.1)
    with pytest.raises(ls.ViolationError, match="NaN"):
        steerer.steer(-torch.ones(1, 4, 2))


def test_an_assignment_takes_effect_or_fails():
    steerer, paths = ls.Steerer([smooth()], max_step=0.1), wavy_paths() * torch.tensor([1, 0.1])
    steerer.objectives, steerer.iterations = [pillar(hard=True)], 0
    with pytest.raises(ls.ViolationError):
        steerer.steer(paths)
    steerer.decoder = Absolute(offset=(0, 9))
    assert steerer.steer(paths).satisfied.all()
    with pytest.raises(ls.InputError, match="above zero"):
        steerer.max_step = -1
    site = ls.fields.OccupancyMap(np.zeros((2, 2)), 1.0)
    for owner, name in (
        (steerer, "max_steps"),
        (steerer.decoder, "scale"),
        (pillar().cost, "radius"),
        (site, "threshold"),
    ):
        with pytest.raises(AttributeError, match=name):
            setattr(owner, name, 1)


def test_one_call_sees_one_version_of_a_map_and_records_that_one(tmp_path):
    site = ls.fields.OccupancyMap(np.zeros((40, 100)), 0.1, (-2, -2))

    def meddler(path):
        thread = threading.Thread(target=site.update, args=(np.ones((40, 100), dtype=bool),))
        thread.start()
        thread.join()
        return 0 * path.sum((1, 2))

    walls = ls.Objective("walls", Clearance(ls.FromContext("site")), hard=True)
    with ls.recording.Recorder(tmp_path / "run") as recorder:
        objectives = [ls.Objective("meddler", meddler, guide=False), walls, smooth()]
        ls.Steerer(objectives, max_step=0.1, observers=[recorder]).steer(
            wavy_paths(), context={"site": site}
        )
    (call,) = ls.recording.read(tmp_path / "run")
    assert site.cells.all()
    assert not call.context["site"].cells.any()


def test_every_change_is_explained():
    def decoder(actions):
        return {"path": actions[..., :2], "tilt": actions[..., 2]}

    tilt = ls.Objective("tilt\x1b[2J", lambda tilt: tilt.amax(-1), target=0.0, on="tilt")
    steerer = ls.Steerer(
        [tilt], decoder=ls.decoders.Function(decoder, limits=(-1, 1)), max_step=0.1
    )
    text = steerer.steer(np.array([[[3.0, 0, 0.2]]])).explain()
    assert "The limits clipped channel 0 by up to 2." in text
    assert "The edit changed channel 2 by up to 0.2" in text
    assert "tilt\\x1b[2J" in text


@pytest.mark.parametrize("frozen_rows", [0, 6])
def test_the_default_edit_keeps_absolute_waypoints_evenly_spaced(frozen_rows):
    path = np.linspace([0, 0.02], [4, 0.02], 41)
    steerer = ls.Steerer([pillar(hard=True)], max_step=0.1)
    action = steerer.steer(
        path[None, 1:], context={"origin": path[0]}, frozen_rows=frozen_rows
    ).action
    steps = np.diff(np.vstack([path[0], action]), axis=0)
    assert np.linalg.norm(steps, axis=1).max() < 0.15
    assert abs(np.diff(steps, axis=0)).max() < 0.04


def test_the_limits_of_a_call_bound_its_edits_and_clip_nothing():
    up = ls.Objective("up", lambda path: -path.sum((-2, -1)))
    chunks = np.array([0.0, 0.0, 2.0]) * np.ones((2, 1, 5, 3))
    limits = (-1, [[0.1, 0.2, 1], [0.3, 0.4, 1]])
    action = ls.Steerer([up], max_step=0.5).steer(chunks, limits=limits).action
    np.testing.assert_allclose(action[:, 2], [[0.1, 0.2, 2], [0.3, 0.4, 2]])


def test_a_built_in_cost_cannot_be_overridden_in_vain():
    with pytest.raises(ls.InputError, match="overrides compute"):
        type("Twice", (ls.costs.GoalDistance,), {"compute": lambda self, path: 2})


@pytest.mark.parametrize("person", [[np.nan, 0], {"place": [np.nan, 0]}])
def test_a_nan_from_the_context_does_not_pass_for_nobody(person):
    def near(path, person):
        return ((path - person).norm(dim=-1) < 1).sum(-1)

    steerer = ls.Steerer([ls.Objective("near", near, target=0, hard=True, guide=False)], max_step=1)
    with pytest.raises(ls.SensorError, match="'person' holds NaN"):
        steerer.steer(np.zeros((1, 4, 2)), context={"person": person})


def test_a_kernel_that_writes_to_its_path_changes_no_other_verdict():
    def shift(path, gradient, times, by=5.0):
        path[:, 1] += by
        return path[0, 1] + times[-1]

    objectives = [
        ls.Objective("shift", ls.costs.Kernel(shift), guide=False),
        ls.Objective("ball", ls.costs.Clearance(spheres=[[2, 0, 0.5]])),
    ]
    steerer = ls.Steerer(objectives, max_step=1, decoder=ls.decoders.Absolute(rate=10))
    costs = steerer.refine(np.linspace((0, 0), (4, 0), 5)[None], iterations=0).costs
    assert costs[0] == pytest.approx([5.5, 0.5])


def test_a_tracked_path_dodges_a_person_by_its_timing_too():
    person = ls.costs.Clearance(spheres=[[2, -2, 0.4]], sphere_velocities=[[0, 1]])
    decoder = ls.decoders.Deltas(speed=1)
    steerer = ls.Steerer([ls.Objective("person", person)], decoder=decoder, max_step=0.1)
    decision = steerer.steer(np.tile([0.25, 0], (1, 16, 1)))
    assert decision.satisfied.all()
    assert decision.iterations <= 10  # It takes 17 if the gradient takes the times as fixed.
