"""Turned boxes, rods, polygons, meshes and clouds, against MuJoCo, Shapely, trimesh and SciPy."""

import mujoco
import numpy as np
import pytest
import shapely
import torch
import trimesh
from scenes import dense
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import lexsteer as ls
from lexsteer.costs import Clearance, DistanceOn, KeepIn

TURNED = ("boxes", "cylinders", "capsules")
ELL = [(0, 0), (3, 0), (3, 1), (1, 1), (1, 3), (0, 3)]


def random_shape(kind, rng):
    """As lexsteer takes it, and as MuJoCo does."""
    centre, sizes = rng.normal(0, 0.4, 3), rng.uniform(0.05, 0.8, 3)
    turn = Rotation.from_quat(rng.normal(size=4))
    pose, half = {"center": centre, "quat_xyzw": turn.as_quat()}, turn.apply([0, 0, sizes[1]])
    own = {
        "boxes": pose | {"size": 2 * sizes},
        "cylinders": pose | {"radius": sizes[0], "height": 2 * sizes[1]},
        "capsules": {"start": centre - half, "end": centre + half, "radius": sizes[0]},
    }[kind]
    name = {"boxes": "box", "cylinders": "cylinder", "capsules": "capsule"}[kind]
    numbers = (sizes[: 3 if kind == "boxes" else 2], centre, np.roll(turn.as_quat(), 1))
    size, pos, quat = (" ".join(map(str, each)) for each in numbers)
    return own, f'<geom type="{name}" size="{size}" pos="{pos}" quat="{quat}"/>'


def mujoco_gaps(geom, places, radius):
    model = mujoco.MjModel.from_xml_string(
        f'<mujoco><worldbody>{geom}<geom size="{radius}"/></worldbody></mujoco>'
    )
    mujoco.mj_kinematics(model, data := mujoco.MjData(model))
    gaps = []
    for place in places:
        data.geom_xpos[1] = place
        gaps.append(mujoco.mj_geomDistance(model, data, 0, 1, 100.0, None))
    return np.array(gaps)


def walk(path, count=1500):
    return np.linspace(path[:-1], path[1:], count).reshape(-1, path.shape[1])


def ring(folder):
    mesh = trimesh.creation.torus(0.8, 0.3, major_sections=12, minor_sections=6)
    mesh.export(folder / "ring.obj", digits=12)
    return mesh, folder / "ring.obj"


def mesh_gaps(mesh, places):
    """The sign is from the solid angle that the faces fill."""
    a, b, c = np.moveaxis(mesh.triangles - places[:, None, None], 2, 0)
    la, lb, lc = (np.linalg.norm(each, axis=-1) for each in (a, b, c))
    below = la * lb * lc + (a * b).sum(-1) * lc + (b * c).sum(-1) * la + (c * a).sum(-1) * lb
    is_inside = abs(np.arctan2((a * np.cross(b, c)).sum(-1), below).sum(1)) > np.pi
    return trimesh.proximity.closest_point_naive(mesh, places)[1] * np.where(is_inside, -1, 1)


@pytest.mark.parametrize("kind", TURNED)
def test_a_turned_shape_is_as_far_as_mujoco_says_along_the_whole_way(kind):
    rng = np.random.default_rng(0)
    for _ in range(25):
        (shape, geom), path = random_shape(kind, rng), rng.normal(size=(3, 3))
        gaps = mujoco_gaps(geom, walk(path), 0.1)
        found = Clearance(**{kind: [shape]}, radius=0.1)(path).item()
        assert -gaps.min() - 1e-7 <= found <= -gaps.min() + 2e-3
        assert KeepIn(**{kind: [shape]})(path).item() == pytest.approx(gaps.max() + 0.1, abs=1e-6)


def test_in_the_plane_a_box_has_a_yaw_and_may_share_a_list_with_upright_ones():
    rng = np.random.default_rng(0)
    for _ in range(20):
        (centre, yaw), path = np.split(rng.normal(size=3), [2]), 2 * rng.normal(size=(3, 2))
        boxes = [{"center": centre, "size": (2, 0.4), "yaw": yaw}, {"low": (2, 2), "high": (3, 4)}]
        turned = shapely.affinity.rotate(shapely.box(-1, -0.2, 1, 0.2), yaw[0], use_radians=True)
        both = shapely.affinity.translate(turned, *centre) | shapely.box(2, 2, 3, 4)
        gap, found = both.distance(shapely.LineString(path)), Clearance(boxes=boxes)(path).item()
        assert found == pytest.approx(-gap) if gap else found > 0


@pytest.mark.parametrize("corners", [ELL, ELL[::-1], [*ELL, ELL[0]]])
def test_a_polygon_is_as_far_as_shapely_says_inside_and_outside(corners):
    rng, triangle = np.random.default_rng(0), [(5, 5), (6, 5), (5, 6)]
    outline = shapely.Polygon(ELL)
    for trial in range(60):
        path = rng.uniform(-1, 4, (3, 2)) if trial % 2 else rng.uniform(0, 1.3, (3, 2))
        places = shapely.points(walk(path))
        gaps = outline.boundary.distance(places) * np.where(outline.contains(places), -1, 1)
        assert Clearance(polygons=[corners])(path).item() == pytest.approx(-gaps.min(), abs=2e-3)
        found = KeepIn(polygons=[corners, np.add(triangle, 50).tolist()])(path).item()
        assert found == pytest.approx(gaps.max(), abs=2e-3)
    assert Clearance(polygons=[ELL])([[2.0, 0.5, 99.0]]) == pytest.approx(0.5)
    assert DistanceOn(polygons=[ELL])(np.linspace((-1, 2), (4, 2), 24)) == pytest.approx(
        1, abs=0.01
    )


def test_a_mesh_is_as_far_as_trimesh_says_where_it_is_turned_and_scaled_to(tmp_path):
    rng, (mesh, file) = np.random.default_rng(0), ring(tmp_path)
    for _ in range(12):
        centre, scale = rng.normal(0, 0.2, 3), rng.uniform(0.7, 1.3, 3) * rng.choice([-1, 1], 3)
        turn, path = Rotation.from_quat(rng.normal(size=4)), rng.normal(0, 0.8, (3, 3))
        placed = trimesh.Trimesh(turn.apply(mesh.vertices * scale) + centre, mesh.faces)
        shape = {"path": file, "center": centre, "quat_xyzw": turn.as_quat(), "scale": scale}
        expected = -mesh_gaps(placed, walk(path, 250)).min()
        assert expected - 1e-4 <= Clearance(meshes=[shape])(path).item() <= expected + 6e-3


def test_a_cracked_mesh_has_an_inside_and_an_open_bin_has_none(tmp_path):
    box = trimesh.creation.box((2, 2, 2)).subdivide().subdivide()
    is_lid = box.triangles_center[:, 2] > 0.99
    for name, is_kept, expected in (("bin", ~is_lid, -0.7), ("cracked", np.arange(192) > 0, 0.7)):
        trimesh.Trimesh(box.vertices, box.faces[is_kept]).export(file := tmp_path / f"{name}.stl")
        assert Clearance(meshes=[{"path": file}])([[0.3, 0.1, 0.2]]) == pytest.approx(expected)
    through_the_wall = Clearance(meshes=[{"path": tmp_path / "bin.stl"}])([[0.3, 0, 0], [3, 0, 0]])
    assert through_the_wall > 0


@pytest.mark.parametrize("dimensions", [2, 3, 5])
def test_a_large_cloud_is_as_far_as_its_nearest_point(dimensions):
    rng = np.random.default_rng(dimensions)
    cloud = rng.normal(size=(100_000 if dimensions < 5 else 500, dimensions)).round(2) + 3
    tree, cost = KDTree(cloud), Clearance(points=ls.FromContext("cloud"), radius=0.05)
    for path in rng.normal(0, 1.2, (10, 3, dimensions)):
        expected = 0.05 - tree.query(walk(path))[0].min()
        assert expected - 1e-9 <= cost(path, cloud=cloud).item() <= expected + 2e-3
    cloud[:] = 0.0  # The same array with other numbers must not be taken for the last one.
    assert cost(np.zeros((1, dimensions)), cloud=cloud) == pytest.approx(0.05)


@pytest.mark.parametrize("kind", [*TURNED, "polygons", "meshes", "points"])
def test_shapes_move_are_masked_and_have_gradients(kind, tmp_path):
    rng = np.random.default_rng(1)
    shapes = {
        "polygons": lambda: [ELL, [(9, 9), (9, 8), (8, 8)]],
        "meshes": lambda: [{"path": ring(tmp_path)[1], "center": (k, 0, 0)} for k in range(2)],
        "points": lambda: rng.normal(size=(2, 3)),
    }.get(kind, lambda: [random_shape(kind, rng)[0] for _ in range(2)])()
    one = {"boxes": "box", "meshes": "mesh"}.get(kind, kind[:-1])
    paths, times, velocity = (
        rng.normal(0, 1.5, (20, 3, 3)),
        np.arange(3.0),
        np.array([0.3, -0.2, 0.1]),
    )
    moving = {kind: shapes, f"{one}_mask": [True, False], f"{one}_velocities": [velocity] * 2}
    still = Clearance(**{kind: shapes[:1]})
    expected = still(paths - times[:, None] * velocity)
    torch.testing.assert_close(Clearance(**moving)(paths, times=times), expected, atol=1e-4, rtol=0)
    smooth = paths if kind in TURNED else paths[still(paths) < -0.01]
    assert len(smooth) > 2
    assert torch.autograd.gradcheck(still, torch.tensor(smooth, requires_grad=True), atol=1e-3)


def test_shapes_come_from_the_context_whole_or_in_part_and_for_each_robot():
    post = {"name": "post", "center": (2, 0, 0), "radius": 0.3, "height": 4}
    line, origin = np.linspace((0, 0.1, 0), (4, 0.1, 0), 16)[None], {"origin": [0, 0.1, 0]}

    def steer(cost, candidates, **context):
        steerer = ls.Steerer([ls.Objective("clear", cost, hard=True)], on_violation="best")
        return steerer.steer(candidates, context=context | origin, iterations=0)

    whole = Clearance(cylinders=ls.FromContext("posts"))
    assert "against post" in steer(whole, line, posts=[post]).cause
    assert steer(whole, line, posts=[]).satisfied.all()
    in_part = Clearance(cylinders=[post | {"center": ls.FromContext("place")}])
    places = ls.per_robot([[2, 0, 0], [2, 1, 0]])
    costs = steer(in_part, np.stack([line, line]), place=places).costs
    np.testing.assert_allclose(costs.ravel(), [0.2, -0.6])
    clouds = Clearance(
        points=ls.FromContext("cloud"), point_mask=ls.FromContext("seen"), radius=0.3
    )
    seen = ls.per_robot([[True, False], [False, True]])
    costs = steer(clouds, np.stack([line, line]), cloud=[[2, 0, 0], [2, 1, 0]], seen=seen).costs
    np.testing.assert_allclose(costs.ravel(), [0.2, -0.6])


def test_a_config_names_every_shape_and_a_path_is_steered_round_them_and_drawn(tmp_path):
    mesh = ring(tmp_path)[0]
    (tmp_path / "rules.yaml").write_text(
        "edit: {type: spline, pin_end: true}\nobjectives:\n- name: clear\n  hard: true\n  cost:\n"
        "    type: clearance\n    radius: 0.05\n"
        "    boxes: [{center: [2, 0.2, 0], size: [0.1, 1, 9], quat_xyzw: [0, 0, 0.38, 0.92]}]\n"
        "    cylinders: [{center: [7, 0.1, 0], radius: 0.2, height: 9}]\n"
        "    capsules: [{start: [6, 2, 0], end: [8, 2, 0], radius: 0.2}]\n"
        "    polygons: [[[1, 2], [3, 2], [2, 3]]]\n"
        "    meshes: [{path: ring.obj, center: {context: ring}}]\n"
    )
    line, context = np.linspace((0, 0, 0), (9, 0, 0), 24)[None], {"ring": [4.5, 0, 0]}
    decision = ls.load_steerer(tmp_path / "rules.yaml").steer(line, context=context)
    assert mesh_gaps(mesh, dense(decision.action)[::20] - context["ring"]).min() >= 0.05
    assert len(ls.plot(decision, tmp_path / "scene.png", context=context).patches) > 100


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"boxes": [{"center": [0, 0, 0], "size": [1, -1, 1]}]}, "size is negative"),
        ({"boxes": [{"center": [0, 0, 0], "size": [1, 1, 1], "yaw": 1}]}, "just the keys"),
        ({"boxes": [{"center": [0, 0], "size": [1, 1]}]}, "for a path in 3 dimensions"),
        (
            {"boxes": [{"center": [0] * 3, "size": [1] * 3, "quat_xyzw": [0, 0, 1.57, 0]}]},
            "length 1",
        ),
        ({"cylinders": [{"center": [0, 0, 0], "radius": 1}]}, "just the keys"),
        ({"capsules": [[0, 0, 0, 1, 1, 1, -1]]}, "radius is negative"),
        ({"polygons": [[(0, 0), (1, 1)]]}, "three or more corners"),
        ({"polygons": [ELL, [(0, 0), (1, np.nan), (1, 0)]]}, "must be finite"),
        ({"meshes": [{"path": "nowhere.stl"}]}, "no mesh file nowhere.stl"),
        ({"meshes": [{"path": __file__}]}, "Cannot read the mesh"),
        ({"meshes": [[0.0] * 11]}, "as a dict"),
    ],
)
def test_bad_shapes_are_refused(shapes, message):
    with pytest.raises(ls.InputError, match=message):
        Clearance(**shapes)(np.zeros((2, 3)))
