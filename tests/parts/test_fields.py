import numpy as np
import pytest
import torch

import lexsteer as ls
from lexsteer.costs import Clearance, DistanceOn, FootprintRisk, KeepIn, KeepOut
from lexsteer.fields import OccupancyMap, RiskField

POSE = (1.0, -2.0, 0.7)


def placed(points, pose=POSE):
    x, y, yaw = pose
    return np.asarray(points) @ np.array(
        [[np.cos(yaw), np.sin(yaw)], [-np.sin(yaw), np.cos(yaw)]]
    ) + (x, y)


def block_map(value=100, **options):
    """4 m by 3 m, with a block from (1, 1) to (3, 2)."""
    cells = np.zeros((30, 40), dtype=int)
    cells[10:20, 10:30] = value
    return OccupancyMap(cells, 0.1, **options)


def at(cost, x, y):
    return cost(torch.tensor([[x, y]], dtype=torch.float64)).item()


def line(x, y, waypoints=16):
    xs = torch.linspace(*x, waypoints)
    return torch.stack([xs, 0 * xs + y], dim=-1)[None]


def test_distances_are_within_half_a_cell_of_the_cells_own_squares():
    random = np.random.default_rng(0)
    occupied = np.kron(random.random((8, 10)) < 0.25, np.ones((3, 3), dtype=bool))
    points = random.uniform(0.3, (2.7, 2.1), (400, 2))

    def to_squares(mask):
        centres = (np.argwhere(mask)[:, ::-1] + 0.5) * 0.1 - 0.1
        return np.linalg.norm((np.abs(points[:, None] - centres) - 0.05).clip(0), axis=2).min(
            axis=1
        )

    walled = np.pad(occupied, 1, constant_values=True)
    expected = to_squares(walled) - to_squares(~walled)
    errors = np.abs(OccupancyMap(occupied, 0.1, POSE)(placed(points)).numpy() - expected)
    assert errors[expected > 0].max() < 0.05
    assert errors.max() < 0.1


def test_unknown_cells_and_the_outside_are_obstacles_but_not_part_of_a_mask():
    unknown = block_map(-1)
    assert at(Clearance(unknown), 2, 1.5) == pytest.approx(0.5, abs=0.06)
    assert at(Clearance(unknown), 9, 1.5) == pytest.approx(5.0, abs=0.06)
    assert at(KeepOut(unknown), 2, 1.5) < 0
    assert at(KeepOut(block_map()), 9, 1.5) == pytest.approx(-6.0, abs=0.06)
    assert at(Clearance(block_map(-1, unknown="free")), 2, 1.5) < 0
    assert at(Clearance(block_map(outside="free")), 9, 1.5) < 0
    assert (
        at(Clearance(block_map(40)), 2, 1.5)
        > 0
        > at(Clearance(block_map(40, threshold=50)), 2, 1.5)
    )


@pytest.mark.parametrize(
    "cost",
    [
        Clearance(block_map(origin=POSE), samples=64),
        KeepIn(block_map(origin=POSE)),
        DistanceOn(block_map(origin=POSE), samples=64),
        FootprintRisk(RiskField.ramp(block_map(origin=POSE), 1.0)),
    ],
)
def test_gradients_match_finite_differences(cost):
    paths = placed(np.random.default_rng(1).uniform(-0.5, (4.5, 3.5), (8, 3, 2)))
    assert torch.autograd.gradcheck(cost, torch.tensor(paths, requires_grad=True))


@pytest.mark.parametrize("waypoints", [2, 5, 30])
def test_no_path_jumps_a_wall_of_one_cell(waypoints):
    cells = np.zeros((200, 200), dtype=bool)
    cells[:, 97] = True
    ends = torch.rand(200, 2, 2) * torch.tensor([3.0, 8.0]) + torch.tensor([[1.0, 1.0], [6.0, 1.0]])
    paths = torch.lerp(ends[:, :1], ends[:, 1:], torch.linspace(0, 1, waypoints)[:, None])
    assert (Clearance(OccupancyMap(cells, 0.05))(paths) > 0).all()


@pytest.mark.parametrize(
    "cost",
    [
        KeepOut(block_map()),
        DistanceOn(block_map()),
        FootprintRisk(RiskField.ramp(block_map()), radius=0.15),
    ],
)
def test_a_path_deep_inside_a_region_finds_the_way_out(cost, device):
    steerer = ls.Steerer([ls.Objective("out", cost, hard=True)], max_step=0.15, iterations=25)
    assert steerer.steer(line((1.8, 2.2), 1.6, 4).to(device)).action[:, 1].min() >= 1.99


def test_keep_in_draws_a_path_back_and_sees_the_gap_between_two_rooms():
    steerer = ls.Steerer(
        [ls.Objective("in", KeepIn(block_map(), radius=0.1), hard=True)], max_step=0.2
    )
    assert steerer.steer(line((1.5, 2.5), 2.6)).action[:, 1].max() <= 1.91
    rooms = KeepIn(boxes=[[0, 0, 1, 1], [2, 0, 3, 1]])
    assert rooms(torch.tensor([[0.5, 0.5], [2.5, 0.5]])) == pytest.approx(0.5)


def test_polygons_cover_their_inside_and_even_a_sliver():
    corner = [(0, 0), (2, 0), (2, 1), (1, 1), (1, 2), (0, 2)]
    zone = ls.fields.from_polygons([corner, [(3, 0), (3.001, 0), (3, 2)]], 0.05)
    distances = zone([[0.5, 0.5], [1.5, 1.5], [-30.0, 1.0]])
    assert distances.tolist() == pytest.approx([-0.5, 0.5, 30], abs=0.08)
    assert Clearance(zone)(line((2.5, 3.5), 1.0)) > 0


@pytest.mark.parametrize("levels", [(0, 0.5, 1), np.linspace(0, 1, 50)])
def test_footprint_risk_is_the_discounted_mean_of_the_worst_fifth_of_the_disc(levels):
    random = np.random.default_rng(0)
    cells = random.choice(levels, (30, 30)) * (random.random((30, 30)) < 0.25)
    places = random.integers(-2, 32, (12, 2))
    surrounded = np.pad(cells, 10, constant_values=1)
    rows, columns = np.indices(surrounded.shape) - 10
    expected = 0
    for step, (column, row) in enumerate(places):
        disc = np.sort(surrounded[np.hypot(rows - row, columns - column) <= 4])[::-1]
        expected += (
            0.8**step
            * (disc * (0.2 * len(disc) - np.arange(len(disc))).clip(0, 1)).sum()
            / (0.2 * len(disc))
        )
    cost = FootprintRisk(RiskField(cells, 0.1, POSE), discount=0.8)
    each = cost(placed((places + 0.5) * 0.1)[:, None]).numpy()
    assert each @ 0.8 ** np.arange(12) == pytest.approx(
        expected, rel=1e-3 if len(levels) == 3 else 0.02
    )
    standing = placed((places[[0, 0, 0]] + 0.5) * 0.1)
    assert cost(standing).item() == pytest.approx(each[0] * (1 + 0.8 + 0.64))


def test_risk_is_zero_on_clear_ground_and_not_where_nothing_is_known():
    cells = np.zeros((40, 40))
    cells[25:] = np.nan
    cost = FootprintRisk(RiskField(cells, 0.1))
    assert [at(cost, 2, 1), at(cost, 2, 3.2), at(cost, 50, 1)] == pytest.approx(
        [0, 0.5, 1], abs=1e-5
    )
    assert at(cost, 2, 1) == 0
    assert RiskField.ramp(block_map(), 0.4)(
        [[2, 0.7], [2, 1.0], [2, 1.1], [2, 1.5]]
    ).tolist() == pytest.approx([0, 0.5, 0.75, 1], abs=1e-5)


def test_an_update_reaches_every_cost_and_a_refused_one_loses_nothing():
    site = block_map()
    cost = Clearance(site)
    assert at(cost, 2, 1.5) > 0
    site.update(np.zeros((30, 40)))
    assert at(cost, 2, 1.5) < 0
    site.update(block_map().cells, origin=(10, 0))
    with pytest.raises(ls.InputError, match="whole numbers from -1 to 100"):
        site.update(np.full((30, 40), 255))
    assert at(cost, 12, 1.5) == pytest.approx(at(Clearance(block_map()), 2, 1.5))
    with pytest.raises(ValueError, match="read-only"):
        site.cells[0, 0] = 100


@pytest.mark.parametrize("from_context", [False, True])
def test_each_robot_of_a_batch_has_its_own_map(from_context, device):
    maps = [block_map(), OccupancyMap(np.eye(50, 90, dtype=bool), 0.07, (-0.5, 0, 0.1))]
    stack, paths = (
        ls.fields.stack(maps),
        (line((0.5, 3.5), 1.2) + 0.1 * torch.randn(2, 2, 16, 2)).double().to(device),
    )

    def steer(source, candidates):
        cost = Clearance(ls.FromContext("site") if from_context else source, radius=0.1)
        steerer = ls.Steerer([ls.Objective("walls", cost)], max_step=0.1, iterations=4)
        return steerer.steer(candidates, context={"site": source}).candidates

    for _ in range(2):
        alone = [steer(site, own) for site, own in zip(maps, paths, strict=True)]
        torch.testing.assert_close(steer(stack, paths), torch.stack(alone))
        maps[0].update(np.zeros((30, 40)))
    with pytest.raises(ls.InputError, match="stack of 2 maps"):
        steer(stack, paths[0])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: OccupancyMap(np.zeros(5), 0.1), r"2 axes"),
        (lambda: OccupancyMap(np.full((2, 2), 0.5), 0.1), "RiskField"),
        (lambda: OccupancyMap(np.broadcast_to(False, (9000, 9000)), 0.1), "over the limit"),
        (lambda: OccupancyMap(np.zeros((2, 2)), 0), "resolution must be above zero"),
        (lambda: RiskField(np.full((2, 2), -1), 0.1), "from_map"),
        (lambda: ls.fields.from_polygons([(0, 0), (1, 0), (1, 1)], 0.1), "list of polygons"),
        (lambda: ls.fields.from_polygons([[(0, 0), (1e6, 0), (0, 1e6)]], 0.1), "over the limit"),
        (lambda: Clearance([[0, 0, 1]]), "spheres="),
        (lambda: FootprintRisk(block_map()), "must be an ls.fields.RiskField"),
        (lambda: Clearance(ls.FromContext("site"))(torch.zeros(2, 2)), "context entry 'site'"),
    ],
)
def test_bad_maps_are_refused(make, message):
    with pytest.raises(ls.InputError, match=message):
        make()
