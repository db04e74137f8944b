from pathlib import Path

import mujoco
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import lexsteer as ls
from lexsteer.decoders import Kinematics

URDF = Path(__file__).parents[2] / "examples/arm/arm.urdf"
JOINTS = ["pan", "lift", "elbow", "flex", "roll", "gripper"]
SPHERES = {"forearm": [[0.04, 0, 0, 0.02], [0.11, 0, 0, 0.03]], "jaw": [[0.03, 0, 0, 0.02]]}
HOME = torch.tensor([-0.7, -0.9, 1.6, -0.7, 0.0, 0.3], dtype=torch.float64)


def arm(**options):
    return Kinematics(
        **{"urdf": URDF, "joints": JOINTS, "tip": "tip", "spheres": SPHERES} | options
    )


def sweeps(count=4, rows=10):
    """Chunks that pan from HOME to the other side."""
    pan = torch.linspace(0, 1.4, rows + 1)[1:, None] * torch.eye(6)[0]
    return HOME + pan + 0.02 * torch.randn(count, 1, 6, dtype=torch.float64)


def random_tree(rng, count=7):
    """A URDF with every kind of joint, odd axes and branches, listed out of order."""
    inertia = '<inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/>'
    body = f'<inertial><mass value="1"/>{inertia}</inertial>'
    parts = [f'<link name="l{k}">{body}</link>' for k in range(count + 1)]
    kinds = rng.permutation(["revolute", "continuous", "prismatic", "fixed"] * 2)[:count]
    for k, kind in enumerate(kinds):
        xyz, rpy, axis = (" ".join(map(str, rng.normal(size=3))) for _ in range(3))
        parts.append(
            f'<joint name="j{k}" type="{kind}"><parent link="l{k - (k == 4)}"/>'
            f'<child link="l{k + 1}"/><origin xyz="{xyz}" rpy="{rpy}"/><axis xyz="{axis}"/>'
            '<limit lower="-4" upper="4" effort="1" velocity="1"/></joint>'
        )
    moving = [f"j{k}" for k in rng.permutation(count) if kinds[k] != "fixed"]
    return f'<robot name="tree">{"".join(rng.permutation(parts))}</robot>', moving


@pytest.mark.parametrize("seed", range(6))
def test_the_kinematics_are_mujocos(seed, tmp_path):
    rng = np.random.default_rng(seed)
    text, names = random_tree(rng)
    (tmp_path / "tree.urdf").write_text(text)
    spheres = {f"l{k}": [[*rng.normal(size=3), 0.1]] for k in (4, 0, 7, 2)}
    base = np.eye(4)
    base[:3] = np.column_stack([Rotation.random(rng=rng).as_matrix(), rng.normal(size=3)])
    decoder = Kinematics(tmp_path / "tree.urdf", joints=names, tip="l7", spheres=spheres, base=base)
    spec = mujoco.MjSpec.from_string(text)
    spec.compiler.fusestatic = False
    model = spec.compile()
    data = mujoco.MjData(model)
    values = rng.uniform(-3, 3, (5, len(names)))
    outputs = decoder(values)
    for row, joints in enumerate(values):
        for name, value in zip(names, joints, strict=True):
            data.joint(name).qpos = value
        mujoco.mj_kinematics(model, data)

        def place(link, point):
            body = data.body(link)
            return base[:3] @ np.append(body.xpos + body.xmat.reshape(3, 3) @ point, 1)

        rotation = base[:3, :3] @ data.body("l7").xmat.reshape(3, 3)
        centres = [place(link, rows[0][:3]) for link, rows in spheres.items()]
        np.testing.assert_allclose(outputs["path"][row], place("l7", np.zeros(3)), atol=2e-5)
        np.testing.assert_allclose(outputs["rotation"][row], rotation, atol=2e-5)
        np.testing.assert_allclose(outputs["spheres"][row], centres, atol=2e-5)


def test_units_deltas_other_channels_and_fixed_joints_give_the_same_motion():
    chunks = sweeps()
    chunks[..., 4] = 0.25
    expected = arm()(chunks)
    deltas = chunks.diff(dim=1, prepend=HOME.expand(4, 1, 6))
    mixed = torch.cat([deltas[..., :5], chunks[..., 5:]], dim=-1)
    degrees = {"scale": -np.pi / 180, "offset": 0.1}
    for outputs in (
        arm(**degrees)(-torch.rad2deg(chunks - 0.1)),
        arm(delta=True, scale=-np.pi / 180, state_offset=0.1)(
            -torch.rad2deg(deltas), state=-torch.rad2deg(HOME - 0.1)
        ),
        arm(delta=JOINTS[:5])(mixed, state=HOME),
        arm(joints=[*JOINTS[:4], None, "gripper"], fixed={"roll": 0.25})(chunks),
    ):
        torch.testing.assert_close(outputs["spheres"], expected["spheres"])


def test_a_mimic_joint_follows_its_leader(tmp_path):
    mimic = '<mimic joint="elbow" multiplier="-0.5" offset="0.1"/>'
    text = URDF.read_text().replace('<child link="wrist"/>', f'<child link="wrist"/>{mimic}')
    (tmp_path / "arm.urdf").write_text(text)
    chunks = sweeps()
    chunks[..., 3] = 0.1 - 0.5 * chunks[..., 2]
    coupled = arm(urdf=tmp_path / "arm.urdf", joints=[*JOINTS[:3], None, *JOINTS[4:]])
    torch.testing.assert_close(coupled(chunks)["path"], arm()(chunks)["path"])


@pytest.mark.parametrize("delta", [False, True])
@pytest.mark.parametrize("edit", [ls.edits.Direct(), ls.edits.Spline(5)])
def test_the_whole_arm_is_cleared_and_a_frozen_gripper_is_never_edited(delta, edit):
    decoder, chunks = arm(delta=delta, frozen=["gripper"]), sweeps()
    chunks[..., 5] = 1.5  # Beyond its limit, and it has a sphere.
    obstacles = torch.cat(
        [arm(frozen=["gripper"])(chunks)["spheres"][0, 5, 1:], torch.full((2, 1), 0.015)], dim=1
    )
    obstacles[:, 2] -= 0.02
    actions = chunks.diff(dim=1, prepend=HOME.expand(4, 1, 6)) if delta else chunks
    clear = ls.Objective("clear", ls.costs.Clearance(spheres=obstacles), hard=True)
    steerer = ls.Steerer([clear], decoder=decoder, edit=edit, max_step=0.02)
    decision = steerer.steer(actions, context={"state": HOME})
    assert torch.equal(decision.candidates[..., 5], actions[..., 5])
    assert decision.costs_before.min() > 0.01
    centres = decoder(decision.action, state=HOME)["spheres"]
    gaps = torch.cdist(centres, obstacles[None, :, :3]) - torch.tensor([[0.02], [0.03], [0.02]])
    assert gaps.min() >= 0.015


@pytest.mark.parametrize("delta", [False, True])
def test_joints_keep_their_limits_and_their_step_even_where_no_point_moves(delta):
    decoder = arm(delta=delta, spheres=None, max_joint_step=0.2)
    roll = ls.Objective("roll", lambda joints: -joints[..., 4].mean(-1), on="joints")
    actions = (0 if delta else 1) * HOME.expand(1, 5, 6)

    def rolls(iterations):
        steerer = ls.Steerer([roll], decoder=decoder, max_step=0.01, iterations=iterations)
        action = steerer.steer(actions, context={"state": HOME}).action
        return action[:, 4].cumsum(0) if delta else action[:, 4]

    assert rolls(1).max() == pytest.approx(0.2)
    assert rolls(60).max() == pytest.approx(2.7)


def test_upright_is_the_tilt_and_levels_the_wrist():
    chunks = sweeps(1) * torch.tensor([1, 0, 0, 0, 0, 1]) + torch.tensor([0, -1, 1.5, -0.5, 0.8, 0])
    upright = ls.Objective("cup", ls.costs.Upright(max_tilt=0.1))
    decision = ls.Steerer([upright], decoder=arm(), max_step=0.01).steer(chunks)
    assert decision.costs_before.item() == pytest.approx(0.7, abs=1e-6)
    assert arm()(decision.action)["rotation"][:, 2, 2].min() >= np.cos(0.1)


def test_joint_speed_counts_the_step_from_the_present_state():
    chunks = HOME + torch.tensor([0.3, 0, 0, 0, 0, 0]).expand(1, 8, 6)
    speed = ls.Objective("speed", ls.costs.JointSpeed([1, 9, 9, 9, 9, 9]), tolerance=0.05)
    steerer = ls.Steerer([speed], decoder=arm(rate=10), max_step=0.02, iterations=30)
    decision = steerer.steer(chunks, context={"state": HOME})
    assert decision.costs_before.item() == pytest.approx(2)
    assert decision.action.diff(dim=0, prepend=HOME[None])[:, 0].abs().max() <= 0.105


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"joints": ["pan", "elbo"]}, "'pan', 'lift', 'elbow'.*Did you mean 'elbow'"),
        ({"joints": ["pan", "pan"]}, "twice"),
        ({"joints": "pan"}, "list of joints"),
        ({"joints": JOINTS[:4]}, r"\['gripper', 'roll'\] move the tip or the body"),
        ({"tip": "hnd"}, "'base', 'shoulder'.*Did you mean 'hand'"),
        ({"tip": "base"}, "No free joint"),
        ({"spheres": {"finger": [[0, 0, 0, 1]]}}, "A link in spheres must be one of 'base'"),
        ({"spheres": {"hand": [[0, 0, 1]]}}, r"rows of \(x, y, z, radius\)"),
        ({"frozen": ["jaw"]}, "Each of frozen"),
        ({"scale": [1, 2]}, "one for each of 6"),
        ({"rate": 10, "speed": 1}, "not both"),
        ({"urdf": "missing.urdf"}, "cannot be read"),
        ({"urdf": __file__}, "not valid XML"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(ls.InputError, match=message):
        arm(**options)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('<parent link="base"/>', '<parent link="bas"/>', "Did you mean 'base'"),
        ('<parent link="base"/>', '<parent link="hand"/>', "one tree"),
        ('xyz="0.14 0 0"', 'xyz="${length} 0 0"', "xacro"),
        ('type="fixed"', 'type="floating"', "floating joint 'tip_mount' carries"),
    ],
)
def test_bad_files_are_refused(old, new, message, tmp_path):
    (tmp_path / "arm.urdf").write_text(URDF.read_text().replace(old, new))
    with pytest.raises(ls.InputError, match=message):
        arm(urdf=tmp_path / "arm.urdf")


@pytest.mark.parametrize(
    ("options", "actions", "context", "message"),
    [
        ({}, torch.rad2deg(sweeps()), {}, "In the actions, .*degrees"),
        ({}, sweeps(), {"state": torch.rad2deg(HOME)}, "In the state, 'pan'"),
        ({}, sweeps(), {"state": HOME * torch.nan}, "state.*must be finite"),
        ({}, sweeps()[..., :5], {}, "actions have 5"),
        ({"delta": True}, sweeps(), {}, "Deltas need"),
        ({}, sweeps(), {"state": HOME.expand(2, 6)}, "per_robot"),
    ],
)
def test_bad_joint_values_are_refused(options, actions, context, message):
    steerer = ls.Steerer(
        [ls.Objective("cup", ls.costs.Upright())], decoder=arm(**options), max_step=1
    )
    with pytest.raises(ls.InputError, match=message):
        steerer.steer(actions, context=context)


def test_a_good_state_is_not_refused_for_many_candidates():
    steerer = ls.Steerer([ls.Objective("cup", ls.costs.Upright())], decoder=arm(), max_step=1)
    steerer.refine(sweeps(4000, 1), context={"state": HOME}, iterations=0)
