import json

import numpy as np
import pytest
from scenes import run_command

from lexsteer.benchmarks import Episode
from lexsteer.benchmarks.delivery import lidar, pairs, policy, tracker, training
from lexsteer.benchmarks.delivery.layout import CURB_HEIGHT, make_town
from lexsteer.benchmarks.delivery.pilot import Pilot
from lexsteer.benchmarks.delivery.scout import Scout
from lexsteer.benchmarks.delivery.task import drive, lawn_field
from lexsteer.benchmarks.delivery.town import Kind, Patch, Town
from lexsteer.benchmarks.delivery.world import DeliveryWorld
from lexsteer.benchmarks.runner.tasks import load_task

AHEAD = pairs.Pair((0, 0, 0), (6, 0), 1)


def town_of(*patches):
    return Town(patches, (), ())


def run_straight(*patches, speed=0.5):
    world = DeliveryWorld(town_of(*patches), AHEAD)
    while not any(world.step(np.array([speed, 0]))[2:4]):
        pass
    return world


@pytest.mark.parametrize(
    ("kind", "height", "failure"),
    [
        (Kind.PAVING, 0.09, None),
        (Kind.SIDEWALK, CURB_HEIGHT, "stuck at a step"),
        (Kind.FENCE, 1.0, "stuck at an obstacle"),
    ],
)
def test_the_robot_climbs_low_steps_and_is_stopped_by_high_ones(kind, height, failure):
    world = run_straight(Patch(kind, (2, -5), (9, 5), height))
    assert (world.succeeded, world.traversability_failure()) == (failure is None, failure)
    assert world.measures()["curb_episodes"] == (kind == Kind.SIDEWALK)


def test_lawn_is_measured_on_the_town_and_standing_still_is_no_traversability_failure():
    lawn = Patch(Kind.LAWN, (1, -5), (3, 5), 0.001)
    assert run_straight(lawn).measures()["lawn_m"] == pytest.approx(2, abs=0.1)
    parked = run_straight(lawn, speed=0)
    assert (parked.succeeded, parked.traversability_failure()) == (False, None)


def test_the_lidar_sees_the_towns_own_heights_with_noise_and_not_through_a_wall():
    town, rng = make_town(5), np.random.default_rng(0)
    scout = Scout(town, pairs.make_pair(5).start)
    points = lidar.scan(scout, rng) @ scout.transform[:3, :3].T + scout.transform[:3, 3]
    errors = np.abs(points[:, 2] - town.survey(points[:, :2]).heights)
    assert 0.001 < np.median(errors) < 0.01
    walled = lidar.scan(Scout(town_of(Patch(Kind.HOUSE, (2, -50), (3, 50), 3)), (0, 0, 0)), rng)
    assert 1.9 < walled[:, 0].max() < 2.1
    assert policy.ranges_of(walled)[policy.SECTORS // 2] == pytest.approx(2, abs=0.06)


@pytest.mark.parametrize(("yaw", "swing"), [(0, 0.1), (np.pi, 0.8)])
def test_the_tracker_follows_a_bend_whichever_way_the_robot_faces(yaw, swing):
    angles = np.linspace(0, np.pi / 2, 30)
    path = 3 * np.column_stack([np.sin(angles), 1 - np.cos(angles)])
    world = DeliveryWorld(town_of(), pairs.Pair((0, 0, yaw), (3, 3.7), 1))
    while not any(world.step(tracker.track(path, world.trail[-1]))[2:4]):
        assert abs(np.hypot(*(world.trail[-1][:2] - (0, 3))) - 3) < swing
    assert world.succeeded


def test_pairs_follow_the_papers_rules():
    drawn = [pairs.make_pair(seed) for seed in range(40)]
    distances = [np.hypot(*np.subtract(pair.start[:2], pair.door)) for pair in drawn]
    assert 9.2 <= min(distances) < 19 < np.median(distances) < 28 < max(distances) <= 66
    assert all(1 <= pair.detour <= 1.61 for pair in drawn)
    for seed, pair in enumerate(drawn):
        kinds = make_town(seed).survey(np.array([pair.start[:2], pair.door])).kinds
        assert kinds.tolist() == [Kind.SIDEWALK, Kind.PAVING]


def test_steering_avoids_the_curb_and_the_lawn_that_the_policy_cannot_see():
    task, episode = load_task("delivery"), Episode(0, 10_005, 0)
    task.compile = False
    assert task.run({"rule": "unsteered", "flat": True}, episode).success
    assert task.run({"rule": "unsteered"}, episode).metrics["curb_episodes"]
    steered = task.run({"rule": "scale-free", "route": True}, episode)
    assert (steered.success, steered.preference_cost) == (True, 0)
    assert not steered.metrics["curb_episodes"]


def test_a_blind_robot_stays_where_it_is(monkeypatch):
    world = DeliveryWorld(make_town(1), pairs.make_pair(1))
    network = load_task("delivery").network
    pilot = Pilot({"rule": "scale-free"}, network, lawn_field(1), compile=False)
    monkeypatch.setattr(lidar, "scan", lambda *_: np.full((100, 3), np.nan, dtype=np.float32))
    drive(world, pilot, np.random.default_rng(0))
    assert world.measures()["driven_m"] < 0.01
    assert "Check the sensor" in pilot.command.reason


def test_the_command_classifies_every_failure(tmp_path):
    options = ("--methods", "unsteered,route-only", "--episodes", "3", "--workers", "1")
    done = run_command("bench", "delivery", *options, "--out", "run", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    methods = json.loads((tmp_path / "run/results.json").read_text())["methods"]
    for summary in methods.values():
        assert sum(summary["failures"].values()) == round(3 * (1 - summary["success_rate"]))
        assert summary["decision_p99_ms"] > 0
    assert methods["unsteered"]["failures"]
    assert 'id="failures"' in (tmp_path / "run/report.html").read_text("utf-8")


def test_training_writes_weights_that_load(tmp_path):
    training.train(steps=12).save(tmp_path / "new.safetensors", training.CREDIT)
    policy.DeliveryPolicy.load(tmp_path / "new.safetensors", policy.ARCHITECTURE)
    assert (tmp_path / "new.safetensors").stat().st_size < 5e6
