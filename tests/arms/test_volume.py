import numpy as np
import pytest
import torch
from scipy.spatial import KDTree

import lexsteer as ls

LOW, HIGH = (-0.3, -0.25, 0.4), (0.3, 0.25, 1.1)
INTRINSICS, CAMERA = (100.0, 110.0, 39.5, 29.5), np.eye(4)


def picture(*balls, wall=1.0):
    """Depths `(60, 80)` of `(x, y, z, radius)` balls before a wall, from a camera at the origin."""
    rows, columns = np.indices((60, 80))
    rays = np.stack([(columns - 39.5) / 100, (rows - 29.5) / 110, np.ones((60, 80))], -1)
    depth, squares = np.full((60, 80), wall), (rays**2).sum(-1)
    for *centre, radius in balls:
        middle = rays @ centre / squares
        with np.errstate(invalid="ignore"):
            depth = np.fmin(
                depth, middle - np.sqrt(middle**2 - (np.dot(centre, centre) - radius**2) / squares)
            )
    return depth


def volume_of(depth, **options):
    volume = ls.fields.Volume(LOW, HIGH)
    volume.update_from_depth(depth, INTRINSICS, CAMERA, **options)
    return volume


def distance(volume, *point):
    return volume(torch.tensor(point, dtype=torch.float64)).item()


@pytest.mark.parametrize("seed", range(3))
def test_distances_are_those_to_the_cloud_within_one_voxel(seed):
    rng = np.random.default_rng(seed)
    cloud, queries = rng.uniform(LOW, HIGH, (40, 3)), rng.uniform(LOW, HIGH, (3000, 3))
    volume = ls.fields.Volume(LOW, HIGH, max_distance=0.12)
    volume.update_from_points(np.vstack([cloud, [np.nan, 0, 0.5], [9, 9, 9]]))
    errors = volume(queries).numpy() - KDTree(cloud).query(queries)[0].clip(max=0.12)
    assert errors.max() < 0.007  # It may err further on the safe side.
    assert errors.min() > -0.016


def test_the_gradient_points_away_also_from_inside_and_from_beyond_the_box():
    volume = volume_of(picture())
    points = torch.tensor([[0, 0, 0.8], [0, 0, 1.012], [0.7, 0, 0.995]], requires_grad=True)
    values = volume(points)
    (slopes,) = torch.autograd.grad(values.sum(), points)
    np.testing.assert_allclose(values.detach(), [0.2, -0.012, 0.4], atol=0.011)
    directions = torch.nn.functional.normalize(slopes)
    np.testing.assert_allclose(directions[:2], [[0, 0, -1], [0, 0, -1]], atol=0.1)
    assert directions[2, 0] > 0.5


def test_a_camera_anywhere_gives_the_same_as_its_points():
    pose = np.array([[0, 0, -1, 0.8], [1, 0, 0, 0.1], [0, -1, 0, 0.7], [0, 0, 0, 1.0]])
    matrix = [[100, 0, 39.5], [0, 110, 29.5], [0, 0, 1]]
    volume = ls.fields.Volume(LOW, HIGH)
    volume.update_from_depth(
        torch.tensor(picture((0.1, -0.05, 0.7, 0.06), wall=np.inf)), matrix, pose
    )
    assert distance(volume, 0.29, 0.2, 0.75) == pytest.approx(0.13, abs=0.012)


def test_bad_pixels_are_ignored():
    depth = picture()
    depth[20:30, 30:40], depth[30:40, 30:40], depth[40:45] = np.nan, 0, -1
    volume = ls.fields.Volume((-0.3, -0.25, -0.1), HIGH)
    volume.update_from_depth(depth, INTRINSICS, CAMERA)
    assert volume.marked_cells()[0][:, 2].min() > 0.99


def test_the_arm_is_taken_out_and_what_it_hides_is_remembered():
    obstacle, arm = (0, 0, 0.8, 0.04), (0, 0, 0.55, 0.06)
    volume = volume_of(picture(obstacle))
    volume.update_from_depth(picture(obstacle, arm), INTRINSICS, CAMERA, exclude=[arm])
    assert distance(volume, 0, 0, 0.5) == pytest.approx(0.26, abs=0.012)
    volume.update_from_depth(picture(arm), INTRINSICS, CAMERA, exclude=[arm], remember=False)
    assert distance(volume, 0, 0, 0.76) > 0.2


def test_what_has_left_is_cleared():
    volume = volume_of(picture((0, 0, 0.7, 0.05)))
    volume.update_from_depth(picture(), INTRINSICS, CAMERA)
    assert distance(volume, 0, 0, 0.75) == pytest.approx(0.25, abs=0.012)


def test_each_robot_is_steered_round_its_own_volume():
    volumes = [volume_of(picture((0, y, 0.7, 0.05))) for y in (0.02, -0.02)]
    paths = torch.tensor([-0.2, 0, 0.68]) + torch.linspace(0, 0.4, 9)[:, None] * torch.eye(3)[0]
    clear = ls.Objective(
        "clear", ls.costs.Clearance(ls.fields.stack(volumes), radius=0.02), hard=True
    )
    decision = ls.Steerer([clear], max_step=0.01).steer(paths.expand(2, 1, 9, 3))
    for action, y in zip(decision.action, (0.02, -0.02), strict=True):
        assert (action - torch.tensor([0, y, 0.7])).norm(dim=1).min() > 0.06


@pytest.mark.parametrize(
    ("depth", "pose", "error", "message"),
    [
        (np.zeros((60, 80)), CAMERA, ls.SensorError, "Every depth"),
        (np.full((60, 80), np.nan), CAMERA, ls.SensorError, "Every depth"),
        (np.full((60, 80), 900, dtype=np.uint16), CAMERA, ls.InputError, "metres"),
        (1000 * picture(), CAMERA, ls.InputError, "metres"),
        (100 * picture(), CAMERA, ls.InputError, "metres"),
        (picture(), np.diag([1, -1, -1, 1]), ls.SensorError, "looks into the volume's box"),
        (picture()[::2, ::2], CAMERA, ls.InputError, "about 79 x 59 pixels, but this one has 40"),
        (picture().T, CAMERA, ls.InputError, "intrinsics suit"),
        (np.ones((60, 106)), CAMERA, ls.InputError, "intrinsics suit"),
        (picture(), 2 * CAMERA, ls.InputError, "rotation"),
        (picture()[0], CAMERA, ls.InputError, r"shape \(H, W\)"),
    ],
)
def test_a_bad_image_is_refused_and_changes_nothing(depth, pose, error, message):
    volume = volume_of(picture())
    before = volume.cells
    with pytest.raises(error, match=message):
        volume.update_from_depth(depth, INTRINSICS, pose)
    assert volume.cells is before


def test_a_volume_that_has_seen_nothing_is_not_taken_for_free_space():
    volume = ls.fields.Volume(LOW, HIGH)
    with pytest.raises(ls.SensorError, match="empty"):
        volume.update_from_points(np.empty((0, 3)))
    with pytest.raises(ls.SensorError, match="seen nothing yet"):
        ls.costs.Clearance(volume)(torch.zeros(4, 3))
    with pytest.raises(ls.InputError, match="over the limit"):
        ls.fields.Volume((0, 0, 0), (1000, 1000, 600), max_distance=1)
    with pytest.raises(ls.InputError, match="limit of 1,000 voxels"):
        ls.fields.Volume(LOW, HIGH, thickness=50)


def test_intrinsics_in_each_usual_form():
    depth, matrix = (
        picture((0.1, 0, 0.7, 0.05)),
        np.array([[100, 0, 39.5], [0, 110, 29.5], [0, 0, 1]]),
    )
    for form in (matrix, matrix.ravel().tolist()):
        volume = ls.fields.Volume(LOW, HIGH)
        volume.update_from_depth(depth, form, CAMERA)
        np.testing.assert_array_equal(volume.cells, volume_of(depth).cells)
    with pytest.raises(ls.InputError, match="row by row"):
        volume.update_from_depth(depth, matrix.T.ravel(), CAMERA)


def test_a_cropped_image_needs_saying_so():
    depth, lens = picture((0.1, 0, 0.7, 0.05))[:, 42:], (100, 110, -2.5, 29.5)
    volume = ls.fields.Volume(LOW, HIGH)
    with pytest.raises(ls.InputError, match="cropped=True"):
        volume.update_from_depth(depth, lens, CAMERA)
    volume.update_from_depth(depth, lens, CAMERA, cropped=True)
    assert distance(volume, 0.1, 0, 0.6) == pytest.approx(0.05, abs=0.012)
