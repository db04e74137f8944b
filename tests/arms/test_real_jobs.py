"""A whole arm against itself, the scene and another arm, with MuJoCo as the judge."""

import mujoco
import numpy as np
import pytest
import torch
import trimesh
from arms.test_bodies import PANDA, SO101
from arms.test_kinematics import HOME, JOINTS, URDF, arm, sweeps
from arms.test_whole_arm import NEVER, STATE, costs_of, two_arms
from geometry.test_shapes import random_shape
from lxml import etree

import lexsteer as ls
from lexsteer.costs import Clearance, JointSpeed, KeepIn, KeepOut
from lexsteer.decoders import Kinematics

READY = np.array([0, -0.785, 0, -2.356, 0, 1.571, 0.785])
ITSELF = Clearance(self_collision=True)
PINNED = ls.edits.Spline(pin_end=True)


@pytest.fixture(scope="module")
def panda(robots):
    files = robots / "panda"
    return Kinematics(
        files / "panda_spherized.urdf", joints=PANDA, tip="panda_hand", srdf=files / "panda.srdf"
    )


def mujoco_depths(robots, rows, geoms=""):
    """The deepest contact of the Panda with itself, and with `geoms`, along `rows`."""
    robot = etree.parse(robots / "panda/panda_spherized.urdf")
    etree.strip_elements(robot, "visual")
    spec = mujoco.MjSpec.from_string(etree.tostring(robot, encoding="unicode"))
    spec.compiler.fusestatic = False
    for pair in etree.parse(robots / "panda/panda.srdf").iter("disable_collisions"):
        spec.add_exclude(bodyname1=pair.get("link1"), bodyname2=pair.get("link2"))
    for own in mujoco.MjSpec.from_string(f"<mujoco><worldbody>{geoms}</worldbody></mujoco>").geoms:
        spec.worldbody.add_geom(type=own.type, size=own.size, pos=own.pos, quat=own.quat)
    model = spec.compile()
    model.geom_margin[:] = 0.02
    data, depths = mujoco.MjData(model), [-0.02, -0.02]
    for joints in np.linspace(rows[:-1], rows[1:], 400, axis=1).reshape(-1, 7):
        data.qpos[:] = joints
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        is_scene = (model.geom_bodyid[data.contact.geom] == 0).any(axis=1)
        depths = [max([d, *-data.contact.dist[is_scene == k]]) for k, d in enumerate(depths)]
    return depths


def random_rows(rng, step):
    low, high = np.array(
        [[-2.8, -1.7, -2.8, -3.05, -2.8, 0, -2.8], [2.8, 1.7, 2.8, -1.5, 2.8, 2, 2.8]]
    )
    return (rng.uniform(low, high) + rng.uniform(-step, step, (4, 7)).cumsum(0)).clip(low, high)


@pytest.mark.parametrize("step", [0.05, 0.5, 1.5])
def test_self_collision_along_the_arcs_is_never_less_than_mujocos_and_hardly_more(
    step, panda, robots
):
    rng, hits = np.random.default_rng(0), 0
    steerer = ls.Steerer([ls.Objective("itself", ITSELF)], decoder=panda)
    for _ in range(25):
        expected = mujoco_depths(robots, rows := random_rows(rng, step))[0]
        found = max(steerer.refine(rows[None], iterations=0).costs.item(), -0.02)
        assert expected - 1e-6 <= found <= expected + 1.5e-3
        hits += expected > 0
    assert 2 < hits < 25


@pytest.mark.parametrize("kind", ["boxes", "cylinders", "capsules"])
@pytest.mark.parametrize("is_wrapped", [False, True])
def test_a_whole_arms_sweep_is_never_less_than_mujocos_and_hardly_more(
    kind, is_wrapped, panda, robots
):
    rng, hits = np.random.default_rng(1), 0
    for trial in range(12):
        (shape, geom), rows = random_shape(kind, rng), random_rows(rng, (0.1, 0.7)[trial % 2])
        expected = mujoco_depths(robots, rows, geom)[1]
        cost = ls.Objective("scene", KeepOut(**{kind: [shape]}), on="spheres")
        steerer = ls.Steerer([cost], decoder=(lambda a: panda(a)) if is_wrapped else panda)
        found = max(steerer.refine(rows[None], iterations=0).costs.item(), -0.02)
        assert expected - 1e-6 <= found <= expected + 1.5e-3
        hits += expected > 0
    assert hits > 2


def test_keep_in_covers_every_sphere_of_a_whole_arm(panda):
    rng = np.random.default_rng(2)
    steerer = ls.Steerer([ls.Objective("in", KeepIn(spheres=[[0, 0, 0.4, 0.5]]))], decoder=panda)
    for _ in range(5):
        rows = random_rows(rng, 0.6)
        centres = panda(np.linspace(rows[:-1], rows[1:], 300).reshape(-1, 7))["spheres"].numpy()
        reach = (
            np.linalg.norm(centres - (0, 0, 0.4), axis=2) + panda.spheres_at(READY)[:, 3].numpy()
        )
        found = steerer.refine(rows[None], iterations=0).costs.item()
        assert found == pytest.approx(reach[:, 1:].max() - 0.5, abs=1e-3)


def folding():
    """From `READY` and back, with the hand deep in the shoulder half way."""
    bend = np.sin(np.linspace(0, np.pi, 25)[1:, None]) ** 2
    return READY + bend * np.array([0, 0.4, 0, -0.7, 0, -1.0, 0])


@pytest.mark.parametrize("wrap", [None, lambda out: out, lambda out: out["spheres"] + 1])
def test_by_default_a_plan_through_the_arms_own_body_is_named_and_mended(wrap, panda, robots):
    decoder = panda if wrap is None else lambda a, state: wrap(panda(a, state=state))
    far, context = {"spheres": [[9, 9, 9, 0.1]]}, {"state": READY}
    steerer = ls.Steerer([ls.Objective("clear", Clearance(**far), hard=True)], decoder=decoder)
    assert mujoco_depths(robots, folding())[0] > 0.03
    with pytest.raises(ls.ViolationError, match=r"at the link 'panda_\w+', against the link"):
        steerer.steer(folding()[None], context=context, iterations=0)
    action = steerer.steer(folding()[None], context=context).action
    assert mujoco_depths(robots, np.vstack([READY, action]))[0] <= 0
    assert costs_of(Clearance(**far, self_collision=False), decoder, folding()[None], READY) < 0


def test_without_an_srdf_links_that_always_overlap_are_found_and_the_others_still_count(robots):
    bare = Kinematics(robots / "panda/panda_spherized.urdf", joints=PANDA, tip="panda_hand")
    assert costs_of(ITSELF, bare, READY[None, None], READY) < 0
    assert costs_of(ITSELF, bare, folding()[None], READY) > 0.03


def test_an_arm_that_rests_on_itself_may_stay_or_unfold_but_not_fold_further(panda):
    rows = folding()
    depths = costs_of(ITSELF, panda, rows[:, None], READY)
    inside = rows[np.flatnonzero(depths > 0.005)[0]]
    chunks = np.linspace(inside, [inside, READY, rows[11]], 9, axis=1)[:, 1:]
    stays, unfolds, folds = costs_of(ITSELF, panda, chunks, inside)
    assert max(stays, unfolds) <= 0 < folds


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<robot><disable_collisions link1='a' link2='b'/></robot>", "names no pair"),
        ("<robot><link name='a'/></robot>", "is a URDF"),
        ("<robot>", "not valid XML"),
    ],
)
def test_the_wrong_srdf_is_refused(text, message, tmp_path):
    (tmp_path / "arm.srdf").write_text(text)
    with pytest.raises(ls.InputError, match=message):
        arm(srdf=tmp_path / "arm.srdf")


def test_contacts_are_allowed_by_link_and_obstacle(panda):
    centres = panda.spheres_at(READY).numpy()
    cup = {"name": "cup", "center": centres[-4:, :3].mean(axis=0), "radius": 0.065}
    fingers = [(f"panda_{part}", "cup") for part in ("leftfinger", "rightfinger", "hand")]

    def cost(allow, spheres=(cup,), rows=READY[None], **context):
        steerer = ls.Steerer(
            [ls.Objective("c", Clearance(spheres=spheres, allow=allow))], decoder=panda
        )
        return steerer.refine(rows[None], context=context, iterations=0).costs.item()

    assert cost(fingers) < 0 < cost(fingers[1:])
    assert cost([(link, "spheres[0]") for link, _ in fingers]) == cost(fingers)
    assert cost(fingers, [cup, cup | {"name": "vase"}]) > 0
    assert (
        cost(ls.FromContext("grasp"), grasp=fingers) < 0 < cost(ls.FromContext("grasp"), grasp=None)
    )
    every = [(a, b) for a in panda.fit.spheres for b in panda.fit.spheres]
    assert cost(every, [[9, 9, 9, 1]], folding()) < 0 < cost(None, [[9, 9, 9, 1]], folding())
    for allow, message in (
        ([("panda_hnd", "cup")], "'panda_hand'"),
        ([("panda_hand", "cups")], "'cup'"),
    ):
        with pytest.raises(ls.InputError, match=f"Did you mean {message}"):
            cost(allow)


def test_what_the_hand_holds_comes_and_goes_through_the_context():
    decoder, chunks = arm(held=ls.FromContext("held")), sweeps(1).numpy()
    stick = np.array([[x, 0, 0, 0.01] for x in np.linspace(0.01, 0.12, 8)])
    tip = decoder.spheres_at(chunks[0, 5], held=stick)[-1, :3]
    steerer = ls.Steerer(
        [ls.Objective("clear", Clearance(spheres=[[*tip, 0.01]]), hard=True)], decoder=decoder
    )
    for held, is_edited in (
        (None, False),
        (stick, True),
        (np.empty((0, 4)), False),
        (stick[-1], True),
    ):
        decision = steerer.steer(chunks, context={"state": STATE, "held": held})
        assert decision.edits.any() == is_edited
    steerer.on_violation, both = "best", ls.per_robot([stick, stick * (1, 1, 1, 0)])
    batch = steerer.steer(
        np.stack([chunks] * 2), context={"state": STATE, "held": both}, iterations=0
    )
    assert batch.satisfied.ravel().tolist() == [False, True]
    assert "at the link 'held'" in batch.cause[0]
    backwards = {
        "state": STATE,
        "held": [[-0.2 + 0.02 * k, 0, 0.1 * k, 0.06] for k in range(-1, 2)],
    }
    assert steerer.refine(chunks, context=backwards, iterations=0).starts_inside.item() > 0


def test_two_real_arms_keep_clear_of_each_other(robots):
    file, facing = robots / "SO101/so101_new_calib.urdf", np.diag([-1.0, -1, 1, 1])
    facing[0, 3] = 0.62
    pair = Kinematics(
        {"left": file, "right": file},
        base={"left": np.eye(4), "right": facing},
        joints=[f"{side}_{joint}" for side in ("left", "right") for joint in SO101],
        tip=["left_gripper_frame_link", "right_gripper_frame_link"],
    )
    rows = np.linspace(-0.7, 0.7, 25)[:, None] * (np.eye(12)[0] + np.eye(12)[6])
    steerer = ls.Steerer([ls.Objective("clear", ITSELF, hard=True)], decoder=pair, edit=PINNED)
    decision = steerer.steer(rows[None, 1:], context={"state": rows[0]})
    assert pair.frozen == ["left_gripper", "right_gripper"]
    assert decision.paths.shape == (1, 24, 2, 3)

    def least_gap(way):
        spheres = np.array(
            [pair.spheres_at(q) for q in np.linspace(way[:-1], way[1:], 6).reshape(-1, 12)]
        )
        left, right = np.split(spheres, 2, axis=1)
        distances = torch.cdist(*map(torch.tensor, (left[..., :3], right[..., :3]))).numpy()
        return (distances - left[:, :, None, 3] - right[:, None, :, 3]).min()

    assert least_gap(rows) < -0.02
    assert least_gap(np.vstack([rows[0], decision.action])) >= 0


def test_two_decoders_in_one_function_are_kept_apart_and_each_tip_has_its_outputs(tmp_path):
    robot, ball = two_arms(tmp_path), [[0.5, 0, 0, 0.6]]
    both = Kinematics(**robot | {"tip": ["left tip", "right tip"]})
    np.testing.assert_allclose(both(np.zeros((1, 2)))["right tip"], [[0.5, -1, 0]])
    left, right = (
        Kinematics(**robot | {"tip": f"{s} tip"}, spheres={s: ball}) for s in ("left", "right")
    )

    def together(actions):
        return {"spheres": torch.cat([left(actions)["spheres"], right(actions)["spheres"]], dim=-2)}

    steerer = ls.Steerer([ls.Objective("apart", ITSELF, on="spheres")], decoder=together)
    costs = steerer.refine(np.array([[[0.0, 0]], [[-np.pi / 2, np.pi / 2]]]), iterations=0).costs
    np.testing.assert_allclose(costs.ravel(), [-0.8, 0.2], atol=1e-9)


def test_relative_joints_count_from_the_state_stay_within_the_limits_and_hold():
    decoder, chunk = arm(relative=True), (sweeps(1) - HOME).numpy()
    np.testing.assert_allclose(decoder(chunk, state=STATE)["joints"], chunk + STATE)
    assert decoder(np.array([[2.8, 0, 0, 0, 0, 0]]), state=STATE)["joints"][0, 0] == pytest.approx(
        1.9
    )
    steerer = ls.Steerer([NEVER], decoder=decoder, on_violation="hold")
    assert not steerer.steer(chunk, context={"state": STATE}).action.any()
    with pytest.raises(ls.InputError, match="present position"):
        decoder(chunk)


@pytest.mark.parametrize("edit", [PINNED, ls.edits.Direct(pin_end=True)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"relative": True},
        {"delta": True},
        {"delta": ["pan", "elbow"]},
        {"delta": True, "limits": (-0.075, 0.075)},
    ],
    ids=str,
)
def test_a_pinned_goal_stays_in_every_joint(options, edit):
    decoder, joints = arm(**options), sweeps(1, 20).numpy()
    chunks = joints - STATE * ("relative" in options)
    summed = [JOINTS.index(name) for name in decoder.delta]
    chunks[..., summed] = np.diff(joints, axis=1, prepend=STATE[None, None])[..., summed]
    before = decoder(chunks, state=STATE)
    ball = Clearance(spheres=[[*before["path"][0, 10], 0.03]])
    steerer = ls.Steerer([ls.Objective("ball", ball, hard=True)], decoder=decoder, edit=edit)
    action = steerer.steer(chunks, context={"state": STATE}).action
    torch.testing.assert_close(decoder(action, state=STATE)["joints"][-1], before["joints"][0, -1])


def test_a_pinned_end_of_deltas_stays_also_where_a_limit_cuts_the_edit():
    steerer = ls.Steerer(
        [ls.Objective("post", Clearance(spheres=[[1, 0.01, 0.3]]), hard=True)],
        decoder=ls.decoders.Deltas(limits=((-1, -0.06), (1, 0.3))),
        edit=PINNED,
    )
    action = steerer.steer(np.tile([0.2, 0], (1, 12, 1))).action
    assert action[:, 1].min() == pytest.approx(-0.06)
    np.testing.assert_allclose(action.sum(axis=0), [2.4, 0], atol=1e-7)


def test_joint_speed_takes_its_limits_from_the_urdf(tmp_path):
    chunk = (STATE + np.arange(1, 4)[:, None] * 0.1 * np.eye(6)[0])[None]
    assert costs_of(JointSpeed(), arm(rate=80), chunk, STATE) == pytest.approx(8 - 5)
    with pytest.raises(ls.InputError, match="no velocity from a URDF"):
        costs_of(
            JointSpeed(), Kinematics(**two_arms(tmp_path), rate=1), np.zeros((1, 1, 2)), [0, 0]
        )


def test_one_candidate_far_beyond_a_limit_is_clipped_also_in_the_later_rounds():
    chunks = sweeps(3).numpy()
    chunks[0, :, 4] = 3.3
    steerer = ls.Steerer(
        [NEVER], decoder=Kinematics(URDF, joints=JOINTS, tip="tip", spheres={}), on_violation="best"
    )
    assert steerer.steer(chunks, context={"state": STATE}).action[:, 4].max() == 2.7


def test_a_shoulder_within_the_tables_margin_does_not_stop_the_rest_from_being_steered(robots):
    so101 = Kinematics(
        robots / "SO101/so101_new_calib.urdf", joints=SO101, tip="gripper_frame_link"
    )
    table, box = [[0, 0, 0, 0, 0, 1]], [[0.26, -0.04, 0, 0.34, 0.04, 0.12]]
    state = np.radians([-50, 10, 10, 40, 0, 20])
    chunks = state + np.linspace(0.04, 1.7, 30)[None, :, None] * np.eye(6)[0]
    clear = ls.Objective("clear", Clearance(half_spaces=table, boxes=box, radius=0.02), hard=True)
    decision = ls.Steerer([clear], decoder=so101).steer(chunks, context={"state": state})
    assert decision.starts_inside.item() > 0.005
    assert costs_of(Clearance(boxes=box), so101, decision.action[None], state) <= -0.02
    sinking = state + np.linspace(0, 0.9, 30)[None, :, None] * np.eye(6)[1]
    assert costs_of(clear.cost, so101, sinking, state) > 0.03


def test_a_whole_arm_is_as_far_from_a_box_as_a_mesh_or_a_cloud_as_from_the_box(panda, tmp_path):
    rng, mesh = np.random.default_rng(3), trimesh.creation.box((0.3, 0.2, 0.4))
    mesh.subdivide().apply_translation((0.3, 0, 0.6)).export(tmp_path / "box.stl")
    cloud = trimesh.sample.sample_surface(mesh, 100_000, seed=0)[0] + (0.3, 0, 0.6)
    regions = (
        {"boxes": [[0.15, -0.1, 0.4, 0.45, 0.1, 0.8]]},
        {"meshes": [{"path": tmp_path / "box.stl"}]},
        {"points": cloud},
    )
    chunks = np.array([random_rows(rng, 0.3) for _ in range(40)])
    exact, of_mesh, of_cloud = (
        ls.Steerer([ls.Objective("c", Clearance(**own))], decoder=panda)
        .refine(chunks, iterations=0)
        .costs[:, 0]
        for own in regions
    )
    np.testing.assert_allclose(of_mesh, exact, atol=1e-3)
    is_shallow = exact < 0.01
    assert 5 < is_shallow.sum() < 35
    np.testing.assert_allclose(of_cloud[is_shallow], exact[is_shallow], atol=3e-3)
    assert (of_cloud[~is_shallow] > 0).all()
