"""Every command has room, and misses no hard objective. Distances are to the true ground."""

import numpy as np
import pytest
from terrains import drive, flat, laser, mast_scan, scan, straight_to, turned_by, walls

import lexsteer as ls
from lexsteer.navigation import Navigator, RouteGuide, TerrainMap

HOME = (0.0, 0.0, 0.0)
ROOM = [(-3, -3, 3, -2.5), (-3, 2.5, 3, 3), (-3, -3, -2.5, 3), (2.5, -3, 3, 3)]
ALLEY = walls((-3, 0.5, 1, 1), (-3, -1, 1, -0.5), (0.8, -1, 1, 1))


def navigator(*, guided=True, radius=0.3, policy=straight_to, **options):
    terrain = TerrainMap()
    guide = RouteGuide(terrain, radius=radius) if guided else None
    return Navigator(policy, terrain, guide, radius=radius, **options)


def zone(x, y, *, hard=True):
    return ls.Objective("zone", ls.costs.KeepOut(spheres=[[x, y, 0.3]], radius=0.3), hard=hard)


def doorway(width, offset, angle):
    """A closed room whose door is 2 m along `angle`, and `offset` to the left."""

    def height(x, y):
        ring = np.maximum(abs(x), abs(y))
        return 1.0 * ((ring > 2) & (ring < 2.15) & ~((x > 0) & (abs(y - offset) < width / 2)))

    return turned_by(angle, height)


@pytest.mark.parametrize("angle", [0, 0.2, 0.45, np.pi / 4, np.pi / 2, 2.6, 4.1])
def test_a_half_metre_robot_is_routed_through_a_wide_door_and_never_a_narrow_one(angle):
    goal = 3.5 * np.array([np.cos(angle), np.sin(angle)])
    for offset in np.linspace(0, 0.2, 9):
        wide, narrow = TerrainMap(), TerrainMap()
        wide.add_scan(scan(doorway(0.8, offset, angle), HOME, 0.023, 4), HOME)
        narrow.add_scan(scan(doorway(0.45, offset, angle), HOME, 0.023, 4), HOME)
        route = RouteGuide(wide, radius=0.25).plan((0, 0), goal)
        assert np.linalg.norm(route.path[-1] - goal) < 0.2
        with pytest.raises(ls.UnreachableError):
            RouteGuide(narrow, radius=0.25).plan((0, 0), goal)


@pytest.mark.parametrize(("offset", "angle"), [(0.03, 0), (0.9, 0), (0.5, 0.45), (-0.7, np.pi / 4)])
def test_it_drives_through_that_door_without_touching(offset, angle):
    robot, turn = navigator(radius=0.25, turning_radius=0.25), np.exp(1j * angle)
    goal = (4 * turn.real, 4 * turn.imag)
    trail, _ = drive(robot, doorway(0.8, offset, angle), HOME, goal, spacing=0.04)
    places = np.linspace(trail[:-1], trail[1:], 20).reshape(-1, 2) @ (1, 1j) / turn
    jambs = np.add.outer([2, 2.15], 1j * (offset + np.array([-0.4, 0.4]))).ravel()
    assert abs(places[:, None] - jambs).min() > 0.22


@pytest.mark.parametrize("radius", [0.06, 0.12, 0.2, 0.25])
@pytest.mark.parametrize("angle", [0, np.pi / 4])
def test_no_route_slips_through_a_thin_wall(radius, angle):
    for shift in (0, 0.07, 0.14):
        terrain = TerrainMap()
        pose = (shift, 0, angle)
        terrain.add_scan(laser(ROOM, HOME, rays=2000), pose)
        with pytest.raises(ls.UnreachableError):
            RouteGuide(terrain, radius=radius, coarseness=4).plan((shift, 0), (6, 0))


@pytest.mark.parametrize("height", [0.0, 0.05, 0.15, 0.6])
@pytest.mark.parametrize("pose", [HOME, (0.7, -1.1, 2.0)])
def test_a_planar_lasers_returns_are_walls(height, pose):
    points = laser(ROOM, pose, height)
    assert "close off every way" in navigator().step(points, pose, (5, 0)).reason
    command = navigator(guided=False, policy=lambda goal, _: [goal]).step(points, pose, (0, 9))
    assert 1.9 < abs(command.path).max() < 2.25


def test_a_low_laser_that_is_mounted_with_a_tilt_sees_walls_all_round():
    points, terrain = laser(ROOM, HOME, 0.07), TerrainMap()
    points[:, 2] += 0.025 * points[:, 0]
    terrain.add_scan(points, HOME)
    assert terrain.clearance(points[:, :2]).max() < 0.03


def test_a_lasers_walls_stay_walls_beside_a_cameras_floor_and_with_several_rings():
    floor = scan(flat, HOME, reach=1.5)
    floor = floor[floor[:, 0] > 2 * abs(floor[:, 1])]
    rings = [laser(ROOM, HOME, height) for height in (0.3, 0.4, 0.5)]
    for points, place in (
        (np.vstack([floor, laser(ROOM, HOME)]), (-2.2, 0)),
        (np.vstack([floor, laser([*ROOM, (-2.02, -0.02, -2, 0.02)], HOME)]), (-1.7, 0)),
        (np.vstack([floor, laser(ROOM, HOME)]), (2.2, 0)),
        (np.vstack([scan(flat, HOME, reach=0.6), *rings]), (2.2, 0)),
    ):
        terrain = TerrainMap()
        terrain.add_scan(points, HOME)
        assert terrain.clearance(np.array(place)) == pytest.approx(0.3, abs=0.11)


def test_the_floor_of_a_narrow_corridor_is_not_taken_for_a_lasers_wall():
    sides = [laser([(-9, 0.5, 9, 1), (-9, -1, 9, -0.5)], HOME, z) for z in (0.3, 0.6, 0.9)]
    floor = mast_scan(HOME, 99, 0)
    points = np.vstack([*sides, floor[abs(floor[:, 1]) < 0.5]])
    command = navigator(guided=False).step(points, HOME, (3, 0))
    assert (command.kind, command.reason) == ("follow", "")


def test_a_laser_forgets_what_it_sees_past_and_keeps_what_is_hidden():
    terrain = TerrainMap()
    terrain.add_scan(laser([*ROOM, (1, -0.3, 1.3, 0.3), (-2, -0.2, -1.8, 0.2)], HOME), HOME)
    for _ in range(6):
        terrain.add_scan(laser([*ROOM, (-1, -0.5, -0.8, 0.5)], HOME), HOME)
    gone, hidden = terrain.clearance(np.array([(1, 0), (-1.8, 0)]))
    assert hidden < 0.1 < 1.3 < gone


@pytest.mark.parametrize("guided", [False, True])
@pytest.mark.parametrize("depth", [0.2, 1.0, 50.0])
@pytest.mark.parametrize("heading", [0.0, 0.7])
def test_it_stays_clear_of_a_drop_whose_foot_it_cannot_see(guided, depth, heading):
    robot, pose = navigator(guided=guided), np.array([-1.0, 0, heading])
    for _ in range(25):
        command = robot.step(mast_scan(pose, 2.03, depth), pose, (6, 0))
        if command.kind == "turn":
            pose[2] = command.heading
        elif command.kind == "follow":
            move = command.path[-1] - pose[:2]
            pose[:2] += move * min(1, 0.3 / np.linalg.norm(move))
        assert pose[0] < 2.03 - 0.1
    assert np.hypot(pose[0] + 1, pose[1]) > 2


def test_the_end_of_a_short_sensors_range_is_no_drop():
    command = navigator(guided=False).step(scan(flat, HOME, 0.04, reach=1.5), HOME, (3, 0))
    assert (command.kind, command.reason) == ("follow", "")


@pytest.mark.parametrize("rise", [0.5, -1.0])
def test_a_path_is_cut_before_a_step_even_between_its_waypoints(rise):
    robot = navigator(guided=False, policy=lambda goal, _: [goal])
    command = robot.step(scan(walls((2, -9, 2.3, 9), height=rise), HOME), HOME, (5, 0))
    assert command.kind == "follow"
    assert 1.55 < command.path[-1, 0] <= 1.7
    assert "0.3 m from every step" in command.reason


def test_a_robot_that_is_too_near_a_step_may_leave_but_not_come_nearer():
    points = scan(walls((-9, 0.2, 9, 1)), HOME)
    kinds = [navigator(guided=False).step(points, HOME, (3, y)).kind for y in (-1, 0.3)]
    assert kinds == ["follow", "stop"]


@pytest.mark.parametrize("heading", np.radians([0, 40, 65, 90, 115, -75]))
@pytest.mark.parametrize("objectives", [None, []])
def test_it_never_turns_in_a_corridor_that_is_too_narrow(heading, objectives):
    pose = (0, 0, heading)
    command = navigator(objectives=objectives).step(scan(ALLEY, pose), pose, (-6, 0))
    assert command.kind != "turn"
    assert abs(command.path[:, 1]).max(initial=0) < 0.21


def test_a_policy_may_not_turn_round_where_there_is_no_room():
    robot = navigator(guided=False, policy=lambda *_: [[-0.5, 0], [-1, 0]])
    assert "no room" in robot.step(scan(ALLEY, HOME), HOME, (-6, 0)).reason


def test_it_does_not_swing_its_corners_into_a_hard_zone():
    kinds = [
        navigator(objectives=[zone(0, y)]).step(scan(flat, HOME), HOME, (-5, 0)).kind
        for y in (0.9, 0.7)
    ]
    assert kinds[0] == "turn" != kinds[1]


@pytest.mark.parametrize(
    ("objectives", "furthest"),
    [([], 2), ([zone(-1.8, 0)], 1), ([zone(-1.8, 0, hard=False)], 1), ([zone(-0.9, 0)], 0)],
)
def test_it_reverses_only_as_far_as_the_objectives_allow(objectives, furthest):
    command = navigator(objectives=objectives).step(scan(ALLEY, HOME), HOME, (-6, 0))
    assert command.kind == ("reverse" if furthest else "stop")
    assert -command.path[:, 0].min(initial=0) == pytest.approx(furthest, abs=0.1)


def test_it_does_not_reverse_unchecked():
    command = navigator().step(scan(ALLEY, HOME), HOME, (-6, 0))
    assert command.kind == "stop"
    assert "objectives=steerer.objectives" in command.reason


def test_a_robot_that_only_looks_ahead_reverses_over_known_ground_alone():
    points, robot = scan(ALLEY, HOME), navigator(objectives=[])
    ahead = points[points[:, 0] > -0.01]
    assert "unseen" in robot.step(ahead, HOME, (-6, 0)).reason
    robot.terrain.add_scan(points, HOME)
    assert robot.step(ahead, HOME, (-6, 0)).kind == "reverse"


def test_a_followed_path_is_checked_against_people_from_the_context():
    moving = {"spheres": ls.FromContext("people"), "sphere_velocities": [[0, 0.5]]}
    people = ls.Objective("people", ls.costs.Clearance(radius=0.3, **moving), hard=True)
    robot = navigator(guided=False, objectives=[people], speed=0.5)
    crossing, passed = (
        robot.step(scan(flat, HOME), HOME, (5, 0), {"people": [[2, y, 0.3]]}) for y in (-2, 0)
    )
    assert (crossing.kind, passed.kind) == ("stop", "follow")
    assert "'people'" in crossing.reason
    with pytest.raises(ls.InputError, match="sets 'origin'"):
        robot.step(scan(flat, HOME), HOME, (5, 0), {"origin": (1, 1)})


def test_a_setting_that_would_be_ignored_cannot_be_assigned():
    robot = navigator()
    for part, name in ((robot, "radius"), (robot.guide, "radius"), (robot.terrain, "unknown")):
        with pytest.raises(AttributeError, match="Build a new"):
            setattr(part, name, 0.5)
    with pytest.raises(ls.InputError, match="could not follow its routes"):
        Navigator(straight_to, robot.terrain, robot.guide, radius=0.4)
