"""Bodies from a robot's own files."""

import numpy as np
import pytest
import trimesh
from arms.test_kinematics import HOME, JOINTS, URDF
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

import lexsteer as ls
from lexsteer.bodies import cache
from lexsteer.decoders import Kinematics, fit_spheres

SO101 = ["shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper"]
PANDA = [f"panda_joint{k}" for k in range(1, 8)]
BOX = '<geometry><box size="0.1 0.04 0.02"/></geometry>'


def one_link(folder, collision, finger=""):
    path = folder / "robot.urdf"
    path.write_text(
        f'<robot name="r"><link name="base"/><link name="arm">{collision}</link>{finger}'
        '<joint name="turn" type="continuous"><parent link="base"/><child link="arm"/></joint>'
        "</robot>"
    )
    return {"urdf": path, "joints": ["turn"], "tip": "arm"}


def of_mesh(name, scale=""):
    return f'<collision><geometry><mesh filename="{name}" {scale}/></geometry></collision>'


def uncovered(places, spheres):
    return max(
        (cdist(block, spheres[:, :3]) - spheres[:, 3]).min(axis=1).max()
        for block in np.array_split(places, 1 + len(places) // 20_000)
    )


def outside_of(spheres):
    """Places on the surface of the spheres' union."""
    directions = trimesh.creation.icosphere(3).vertices
    places = (spheres[:, None, :3] + spheres[:, None, 3:] * directions).reshape(-1, 3)
    return places[(cdist(places, spheres[:, :3]) - spheres[:, 3]).min(axis=1) > -1e-9]


@pytest.mark.parametrize("seed", range(4))
def test_primitives_are_covered_inside_and_out_with_no_more_to_spare_than_is_reported(
    seed, tmp_path
):
    rng = np.random.default_rng(seed)
    (a, b, c), pose = rng.uniform(0.004, 0.12, 3), trimesh.transformations.euler_matrix(0.3, 1, 2)
    pose[:3, 3] = 0.1, 0.2, 0.3
    shapes = {
        f'box size="{a} {b} {c}"': trimesh.creation.box((a, b, c)),
        f'cylinder radius="{a / 2}" length="{b}"': trimesh.creation.cylinder(a / 2, b, 200),
        f'capsule radius="{c / 2}" length="{b}"': trimesh.creation.capsule(b, c / 2),
    }
    for tag, mesh in shapes.items():
        origin = '<origin xyz="0.1 0.2 0.3" rpy="0.3 1 2"/>'
        fit = Kinematics(
            **one_link(tmp_path, f"<collision>{origin}<geometry><{tag}/></geometry></collision>")
        ).fit
        spheres, mesh = fit.spheres["arm"], mesh.apply_transform(pose)
        surface = np.vstack([mesh.vertices, trimesh.sample.sample_surface(mesh, 4000, seed=0)[0]])
        assert uncovered(np.vstack([surface, (surface + pose[:3, 3]) / 2]), spheres) <= 1e-9
        outside = outside_of(spheres)
        outside = outside[:: 1 + len(outside) // 300]
        assert (
            trimesh.proximity.closest_point_naive(mesh, outside)[1].max() <= fit.spare["arm"] + 3e-4
        )
        assert fit.spare["arm"] <= 0.01


def test_the_real_so101_is_covered_within_a_centimetre_and_drawn(robots, tmp_path):
    arm = Kinematics(robots / "SO101/so101_new_calib.urdf", joints=SO101, tip="gripper_frame_link")
    assert arm.frozen == ["gripper"]
    assert len(arm.fit.spheres) == 7
    for link, spheres in arm.fit.spheres.items():
        faces = np.concatenate([solid.triangles for solid in arm.fit.solids[link]])
        assert uncovered(np.vstack([faces.reshape(-1, 3), faces.mean(axis=1)]), spheres) <= 0
        mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs(faces), process=False)
        surface = np.vstack(
            [mesh.vertices, trimesh.sample.sample_surface(mesh, 200_000, seed=0)[0]]
        )
        assert KDTree(surface, balanced_tree=False).query(outside_of(spheres)[::5])[0].max() <= 0.01
    assert "moving_jaw_so101_v1_link" in str(arm.fit)
    assert len(ls.plot_body(arm, np.zeros(6), tmp_path / "body.png").axes) == 3


def test_a_urdfs_own_spheres_are_taken_as_they_are(robots):
    arm = Kinematics(robots / "panda/panda_spherized.urdf", joints=PANDA, tip="panda_hand")
    assert arm.spheres_at(np.array([0, 0, 0, -1, 0, 1, 0])).shape == (59, 4)
    assert arm.fit.spheres["panda_link0"].tolist() == [[0, 0, 0.05, 0.08]]


def test_a_fit_is_kept_until_the_geometry_changes_or_its_file_is_damaged(tmp_path, monkeypatch):
    fits = []
    monkeypatch.setattr(cache, "user_cache_path", lambda: tmp_path)
    monkeypatch.setattr(cache, "cover", lambda *a, fit=cache.cover: fits.append(1) or fit(*a))
    box = {"center": (0, 0, 0), "size": (0.1, 0.02, 0.02)}
    first = fit_spheres(boxes=[box])
    np.testing.assert_array_equal(fit_spheres(boxes=[box]), first)
    assert len(fits) == 1
    (file,) = tmp_path.rglob("*.bin")
    file.write_bytes(bytes(8) + file.read_bytes()[8:])
    np.testing.assert_array_equal(fit_spheres(boxes=[box]), first)
    assert fit_spheres(boxes=[box | {"center": (1, 0, 0)}])[:, 0].min() > 0.9
    assert len(fits) == 3


@pytest.mark.parametrize(
    "name",
    [
        "../meshes/part.stl",
        "..\\meshes\\part.stl",
        "package://kit/meshes/part.stl",
        "package://renamed/meshes/part.stl",
        "$(find kit)/meshes/part.stl",
        "file://{kit}/meshes/part.stl",
        "package://kit/meshes/part.dae",
    ],
)
def test_a_mesh_is_found_as_ros_would_find_it_and_scaled(name, tmp_path):
    for folder in ("urdf", "meshes"):
        (tmp_path / "kit" / folder).mkdir(parents=True)
    mesh = trimesh.creation.box((40, 20, 20))
    mesh.export(tmp_path / "kit/meshes/part.stl")
    text = trimesh.exchange.dae.export_collada(mesh).decode()
    (tmp_path / "kit/meshes/part.dae").write_text(
        text.replace("<up_axis>", '<unit meter="0.001"/><up_axis>')
    )
    scale = "" if name.endswith("dae") else 'scale="0.001 0.001 0.001"'
    arm = Kinematics(
        **one_link(tmp_path / "kit/urdf", of_mesh(name.format(kit=tmp_path / "kit"), scale))
    )
    spheres = arm.fit.spheres["arm"]
    assert 0.02 < (spheres[:, 0] + spheres[:, 3]).max() <= 0.03


def test_a_missing_mesh_says_what_to_do_and_each_of_those_ways_works(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    trimesh.creation.box((0.02, 0.02, 0.02)).export(tmp_path / "elsewhere/part.stl")
    robot = one_link(tmp_path, of_mesh("package://kit/part.stl"))
    with pytest.raises(
        ls.InputError, match=r"link 'arm'.*packages=\{'kit': folder\}.*spheres=\{\}"
    ):
        Kinematics(**robot)
    assert Kinematics(**robot, packages={"kit": tmp_path / "elsewhere"}).fit.spheres
    assert Kinematics(**robot, spheres={}).output_names == ("path", "rotation", "joints")


@pytest.mark.parametrize(
    ("collision", "message"),
    [
        (f"<colision>{BOX}</colision>", "Did you mean <collision>"),
        (f'<collision><orgin xyz="1 0 0"/>{BOX}</collision>', "Did you mean <origin>"),
        (f"<collision>{BOX}{BOX}</collision>", "one shape"),
        ("<collision><geometry><cone/></geometry></collision>", "its shape must be one of"),
        ('<collision><geometry><box size="1 1"/></geometry></collision>', "3 finite numbers"),
        ('<collision><geometry><sphere radius="-1"/></geometry></collision>', "below zero"),
        (of_mesh("part.stl"), "millimetres"),
        (of_mesh("part.stl", 'scales="1 1 1"'), "Did you mean 'scale'"),
    ],
)
def test_geometry_that_is_in_doubt_is_refused(collision, message, tmp_path):
    trimesh.creation.box((40, 20, 20)).export(tmp_path / "part.stl")
    with pytest.raises(ls.InputError, match=message):
        Kinematics(**one_link(tmp_path, collision))


@pytest.mark.parametrize("kind", ["prismatic", "revolute"])
def test_a_finger_that_no_channel_drives_is_covered_wherever_it_could_be(kind, tmp_path):
    def robot(upper):
        finger = (
            '<link name="finger"><collision><origin xyz="0.05 0 0"/>'
            '<geometry><sphere radius="0.01"/></geometry></collision></link>'
            f'<joint name="grip" type="{kind}"><parent link="arm"/>'
            f'<child link="finger"/><axis xyz="0 1 0"/><limit lower="0" upper="{upper}"/></joint>'
        )
        return one_link(tmp_path, "", finger)

    upper = 0.04 if kind == "prismatic" else 1.5
    swept = Kinematics(**robot(upper)).spheres_at(np.zeros(1)).numpy()
    for value in np.linspace(0, upper, 12):
        posed = Kinematics(**robot(upper), fixed={"grip": value}).spheres_at(np.zeros(1)).numpy()
        assert uncovered(outside_of(posed), swept) <= 1e-6
    with pytest.raises(ls.InputError, match=r"fixed=\{'grip': 0.0\}"):
        Kinematics(**robot(6))


def test_curobos_spheres_are_read_from_its_file_or_its_dicts(tmp_path):
    (tmp_path / "spheres.yml").write_text(
        'collision_spheres:\n  hand:\n    - "center": [0.0, 0.01, 0.04]\n'
        '      "radius": 0.02 # 25\n'
        '    - {"center": [0, 0, 0], "radius": -10.0}\n'
        '  attached_object:\n    - {"center": [0, 0, 0], "radius": -10.0}\n'
    )
    (tmp_path / "rules.yaml").write_text(
        f"decoder: {{type: kinematics, urdf: {URDF}, joints: {JOINTS}, tip: tip, "
        "spheres: spheres.yml}\n"
        "objectives: [{name: smooth, cost: smoothness}]"
    )
    dicts = {"hand": [{"center": [0, 0.01, 0.04], "radius": 0.02}]}
    for arm in (
        ls.load_steerer(tmp_path / "rules.yaml").decoder,
        Kinematics(URDF, joints=JOINTS, tip="tip", spheres=dicts),
    ):
        assert {k: v.tolist() for k, v in arm.fit.spheres.items()} == {
            "hand": [[0, 0.01, 0.04, 0.02]]
        }


def test_by_default_the_whole_arm_is_checked_and_its_base_may_stand_on_the_table():
    arm, state = Kinematics(URDF, joints=JOINTS, tip="tip"), HOME.numpy()
    elbow = arm.link_poses(state)["forearm"][:3, 3]
    for shapes, is_clear in (
        ({"points": [elbow]}, False),
        ({"half_spaces": [[0, 0, 0, 0, 0, 1]]}, True),
    ):
        steerer = ls.Steerer([ls.Objective("clear", ls.costs.Clearance(**shapes))], decoder=arm)
        assert steerer.steer(state[None, None], iterations=0).satisfied.all() == is_clear
