import numpy as np
import pytest
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation
from terrains import flat, scan, walls

import lexsteer as ls
from lexsteer.fields.distance import nearest_seeds
from lexsteer.navigation import TerrainMap
from lexsteer.navigation.canvas import Block, Canvas

HOME = (0.0, 0.0, 0.0)


def seen(height, pose=HOME, **options):
    terrain = TerrainMap(**options)
    terrain.add_scan(scan(height, pose), pose)
    return terrain


def risk(terrain, *points):
    return terrain.field(torch.tensor(points, dtype=torch.float64)).tolist()


@pytest.mark.parametrize("angle", [0.0, 0.4, np.pi / 4, 2.0])
@pytest.mark.parametrize(("rise", "is_step"), [(0.15, 1), (-0.15, 1), (0.11, 1), (0.07, 0)])
def test_a_rise_or_a_drop_is_a_step_from_the_limit_up_at_any_angle(angle, rise, is_step):
    normal = np.array([np.cos(angle), np.sin(angle)])
    terrain = seen(lambda x, y: rise * (x * normal[0] + y * normal[1] > 3), (0.3, -0.2, 1.0))
    assert risk(terrain, *np.outer([2.5, 3, 3.5], normal).tolist()) == pytest.approx(
        [0, is_step, 0], abs=0.3
    )


def test_a_ramp_is_no_step_even_between_sparse_rays():
    terrain = TerrainMap()
    terrain.add_scan(scan(lambda x, y: 0.12 * x, HOME, spacing=0.45), HOME)
    assert terrain.field.cells.max() < 1


def test_what_is_occluded_or_out_of_range_is_unknown_and_overhead_things_are_ignored():
    points = scan(flat, HOME)
    in_shadow = (points[:, 0] > 2) & (np.abs(points[:, 1]) < 1)
    branch = [[1.0, 3.0, 2.5]] * 20
    terrain = TerrainMap(unknown=0.25)
    terrain.add_scan(np.vstack([points[~in_shadow], branch]), HOME)
    assert risk(terrain, (4, 0), (50, 0), (1, 3)) == pytest.approx([0.25, 0.25, 0])


def test_a_tilted_robot_sees_level_ground_as_level():
    transform = np.eye(4)
    transform[:3, :3] = Rotation.from_euler("zyx", [1.0, 0.3, -0.2]).as_matrix()
    transform[:3, 3] = (1, 2, 0)
    world = scan(walls((3, -9, 4, 9)), HOME)
    terrain = TerrainMap()
    terrain.add_scan((world - transform[:3, 3]) @ transform[:3, :3], transform)
    assert risk(terrain, (-3, 2), (2, 0), (3, 0)) == pytest.approx([0, 0, 1])


def test_it_remembers_what_is_out_of_sight_and_forgets_what_has_left():
    terrain = seen(walls((2, -1, 2.4, 1), height=1.4))
    terrain.add_scan(scan(flat, (60, 0, 0)), (60, 0, 0))
    terrain.add_scan(scan(flat, (-1, 0, 0), reach=1), (-1, 0, 0))
    assert risk(terrain, (2, 0)) == [1]
    remaining = []
    for _ in range(7):
        terrain.add_scan(scan(flat, HOME), HOME)
        remaining += risk(terrain, (2, 0))
    assert (remaining[0], remaining[-1]) == (1, 0)


def test_utm_coordinates_keep_their_precision():
    east, north = 500_000.0, 5_400_000.0
    terrain = seen(walls((east + 2, north - 9, east + 3, north + 9)), (east, north, 0.5))
    assert risk(terrain, (east + 1.7, north), (east + 2, north)) == pytest.approx([0, 1])


@pytest.mark.parametrize("missing", [np.nan, np.inf, -np.inf, 0.0])
def test_rays_without_a_return_are_skipped(missing):
    points = scan(walls((2, -1, 3, 1)), HOME)
    clean, holed = TerrainMap(), TerrainMap()
    clean.add_scan(points, HOME)
    holed.add_scan(torch.tensor(np.vstack([points, np.full((99, 3), missing)])), HOME)
    np.testing.assert_array_equal(holed.field.cells, clean.field.cells)


@pytest.mark.parametrize(
    ("points", "pose", "error", "message"),
    [
        (np.empty((0, 3)), HOME, ls.SensorError, "empty"),
        ([], HOME, ls.SensorError, "empty"),
        (np.full((500, 3), np.nan), HOME, ls.SensorError, "Only 0 of the scan's 500"),
        (1000 * scan(flat, HOME) + 1, HOME, ls.SensorError, "in metres"),
        (scan(flat, HOME), (0, np.nan, 0), ls.SensorError, "pose is not finite"),
        (np.ones((500, 4)), HOME, ls.InputError, r"shape \(P, 3\)"),
        (scan(flat, HOME), (0, 0), ls.InputError, r"\(x, y, yaw\)"),
        (scan(flat, HOME), np.eye(4) + np.eye(4, k=-3), ls.InputError, "last column"),
    ],
)
def test_a_bad_scan_is_refused_and_changes_nothing(points, pose, error, message):
    terrain = seen(walls((2, -1, 3, 1)))
    before = terrain.field.cells
    with pytest.raises(error, match=message):
        terrain.add_scan(points, pose)
    assert terrain.field.cells is before


def test_the_canvas_reads_back_like_one_large_array():
    rng, canvas, whole = np.random.default_rng(0), Canvas(), np.full((1200, 1200), np.nan)
    for _ in range(30):
        row, column, height, width = rng.integers(1, 600, 4).tolist()
        block = Block(row - 600, column - 600, height, width)
        view = whole[row : row + height, column : column + width]
        np.testing.assert_array_equal(canvas.read(block), view)
        view[:] = cells = rng.random((height, width), dtype=np.float32)
        canvas.write(block, cells)


@pytest.mark.parametrize("share", [0.0, 0.01, 0.5])
def test_the_nearest_known_cell_is_as_near_as_scipys(share):
    is_known = np.random.default_rng(0).random((37, 53)) < share
    is_known[30, 7] = True
    nearest = nearest_seeds(is_known)
    assert is_known[tuple(nearest)].all()
    distances = np.hypot(*(nearest - np.indices(is_known.shape)))
    np.testing.assert_allclose(distances, ndimage.distance_transform_edt(~is_known))
