"""An arm's verdicts and holds: the whole body, along its arcs, in the robot's own units."""

import math

import mujoco
import numpy as np
import pytest
import torch
from arms.test_kinematics import HOME, JOINTS, URDF, arm, random_tree, sweeps

import lexsteer as ls
from lexsteer.costs import Clearance, KeepIn
from lexsteer.decoders import Kinematics

STATE = HOME.numpy()
NEVER = ls.Objective("never", lambda path: 1 + 0 * path.sum((-2, -1)), target=0.0, hard=True)
FAR = ls.Objective("far", Clearance(spheres=[[9, 9, 9, 0.1]]), hard=True)


def costs_of(cost, decoder, chunks, state, **options):
    steerer = ls.Steerer([ls.Objective("cost", cost, **options)], decoder=decoder, max_step=0.02)
    return steerer.refine(chunks, context={"state": state}, iterations=0).costs[:, 0]


def two_arms(folder, limits='lower="-3" upper="3"', kind="revolute"):
    """Two sticks of 0.5 m that turn about z, at y = 1 and y = -1."""
    parts = [
        f'<link name="{side}"/><joint name="{side}" type="{kind}"><parent link="base"/>'
        f'<child link="{side}"/><origin xyz="0 {y} 0"/><axis xyz="0 0 1"/><limit {limits}/></joint>'
        f'<link name="{side} tip"/><joint name="{side} tip" type="fixed"><parent link="{side}"/>'
        f'<child link="{side} tip"/><origin xyz="0.5 0 0"/></joint>'
        for side, y in (("left", 1), ("right", -1))
    ]
    path = folder / "two.urdf"
    path.write_text(f'<robot name="two"><link name="base"/>{"".join(parts)}</robot>')
    return {"urdf": path, "joints": ["left", "right"], "tip": "left tip"}


@pytest.mark.parametrize("seed", range(6))
def test_sweeps_are_never_nearer_than_mujocos_fine_walk_and_hardly_further(seed, tmp_path):
    rng = np.random.default_rng(seed)
    text, names = random_tree(rng)
    (tmp_path / "tree.urdf").write_text(text)
    spheres = {f"l{k}": [[*rng.normal(size=3), 0.1]] for k in (4, 7, 2)}
    decoder = Kinematics(tmp_path / "tree.urdf", joints=names, tip="l7", spheres=spheres)
    spec = mujoco.MjSpec.from_string(text)
    spec.compiler.fusestatic = False
    data = mujoco.MjData(model := spec.compile())
    rows = rng.uniform(-0.4, 0.4, (4, len(names))).cumsum(0) * (0.3, 1, 2)[seed % 3]
    centres = []
    for joints in np.linspace(rows[:-1], rows[1:], 800, axis=1).reshape(-1, len(names)):
        for name, value in zip(names, joints, strict=True):
            data.joint(name).qpos = value
        mujoco.mj_kinematics(model, data)
        bodies = [(data.body(link), own[0][:3]) for link, own in spheres.items()]
        centres.append([body.xpos + body.xmat.reshape(3, 3) @ centre for body, centre in bodies])
    centres = np.array(centres)

    for near in centres[rng.integers(len(centres), size=8), rng.integers(3, size=8)]:
        ball = near + rng.normal(0, 0.05, 3)
        distances = np.linalg.norm(centres - ball, axis=-1)
        for kind, radius, expected in (
            (Clearance, 0.05, 0.15 - distances.min()),
            (KeepIn, 1.0, distances.max() - 0.9),
        ):
            steerer = ls.Steerer(
                [ls.Objective("c", kind(spheres=[[*ball, radius]]), on="spheres")],
                decoder=decoder,
                max_step=1,
            )
            found = steerer.refine(rows[None], iterations=0).costs.item()
            assert expected - 1e-6 <= found <= expected + 1e-3


def test_clearance_covers_the_spheres_and_the_tip_unless_it_is_put_on_one():
    decoder, chunks = arm(), sweeps(1).numpy()
    outputs = decoder(chunks[0])
    at_forearm, at_tip = (
        Clearance(spheres=[[*place, 0.005]])
        for place in (outputs["spheres"][5, 0], outputs["path"][5])
    )
    assert costs_of(at_forearm, decoder, chunks, STATE) > 0.02
    assert costs_of(at_forearm, decoder, chunks, STATE, on="path") < 0
    assert costs_of(at_tip, decoder, chunks, STATE) > 0.004


@pytest.mark.parametrize(
    "wrap",
    [
        lambda outputs: outputs,
        lambda outputs: {"path": outputs["path"], "spheres": outputs["spheres"]},
        lambda outputs: outputs["spheres"],
        lambda outputs: {name: outputs[name] + 1e-3 for name in ("path", "spheres")},
    ],
)
def test_radii_survive_a_function_decoder(wrap):
    decoder, chunks = arm(), sweeps(2).numpy()
    beside = decoder(chunks[0])["spheres"][5, 1] + torch.tensor([0, 0, 0.02])
    cost = Clearance(spheres=[[*beside, 0.001]])
    wrapped = costs_of(
        cost, lambda actions, state: wrap(decoder(actions, state=state)), chunks, STATE
    )
    assert wrapped[0] > 0.01
    np.testing.assert_allclose(wrapped, costs_of(cost, decoder, chunks, STATE), atol=3e-3)


def test_arcs_survive_it_too_and_some_of_the_spheres_are_refused(tmp_path):
    decoder = Kinematics(
        **two_arms(tmp_path), spheres={"left": [[0.5, 0, 0, 0.05], [0.2, 0, 0, 0.05]]}
    )
    cost, swing = Clearance(spheres=[[0.5, 1, 0, 0.01]]), np.array([[[1.0, 0]]])
    wrapped = costs_of(cost, lambda actions, state: decoder(actions, state=state), swing, [-1.0, 0])
    assert wrapped.item() == pytest.approx(0.06, abs=1e-3)
    with pytest.raises(ls.InputError, match="radii are unclear"):
        costs_of(
            cost,
            lambda actions, state: decoder(actions, state=state)["spheres"][:, :, :1],
            swing,
            [0.0, 0],
        )


def test_a_second_arm_is_steered_and_limited(tmp_path):
    decoder = Kinematics(**two_arms(tmp_path), spheres={"right": [[0.5, 0, 0, 0.05]]})
    wall = ls.Objective(
        "wall", Clearance(half_spaces=[[0, -0.8, 0, 0, -1, 0]]), on="spheres", hard=True
    )
    steerer = ls.Steerer([wall], decoder=decoder, max_step=0.02)
    action = steerer.steer(
        np.linspace([0, 0], [0, 0.6], 10)[None], context={"state": [0, 0]}
    ).action
    assert 0.5 * np.sin(action[:, 1]).max() <= 0.15
    assert decoder(np.array([[0, 3.1]]))["joints"][0, 1] == 3


def test_a_base_that_touches_its_table_is_no_obstacle():
    decoder = arm(spheres={"base": [[0, 0, 0, 0.05]], "forearm": [[0.11, 0, 0, 0.03]]})
    table = Clearance(half_spaces=[[0, 0, 0, 0, 0, 1]])
    assert costs_of(table, decoder, sweeps().numpy(), STATE).max() <= 0


@pytest.mark.parametrize("delta", [False, True])
@pytest.mark.parametrize("is_nan", [False, True])
def test_holding_keeps_every_joint_where_it_is_also_just_beyond_a_limit(delta, is_nan):
    state = np.array([*STATE[:5], 1.3])
    decoder = arm(delta=delta, scale=math.pi / 180, rest={6: 0.0})
    steerer = ls.Steerer([NEVER], decoder=decoder, max_step=0.01, on_violation="hold")
    chunks = np.full((2, 10, 7), np.nan if is_nan else 1.0)
    action = steerer.steer(chunks, context={"state": np.degrees(state)}).action
    np.testing.assert_allclose(action, np.tile([*np.degrees(state) * (not delta), 0], (10, 1)))


def test_a_joint_just_beyond_its_limit_may_stay_but_goes_no_further(tmp_path):
    steerer = ls.Steerer(
        [FAR], decoder=Kinematics(**two_arms(tmp_path, 'lower="-1" upper="1"')), max_step=0.02
    )
    decision = steerer.steer(np.array([[[1.1, 0], [1.2, 0]]]), context={"state": [1.1, 0]})
    assert decision.action[:, 0].tolist() == [1.1, 1.1]
    assert "clipped channel 0 by up to 0.1" in decision.explain()


@pytest.mark.parametrize(
    ("limits", "chunk", "context", "message"),
    [
        ('lower="0" upper="3"', [-0.6, 0], {}, "In the actions, 'left' is at -0.6"),
        ('lower="0" upper="3"', [0.0, 0], {"state": [-0.6, 0]}, "In the state, 'left'"),
        ('lower="0" upper="1"', [0.0, 60], {}, "In the actions, 'right' is at 60"),
        ('lower="0" upper="0"', [0.0, 0], {}, "limits 'left' from 0 to 0"),
    ],
)
def test_a_joint_far_beyond_its_limits_is_refused_by_name(
    limits, chunk, context, message, tmp_path
):
    def steer():
        decoder = Kinematics(**two_arms(tmp_path, limits))
        ls.Steerer([FAR], decoder=decoder, max_step=0.02).steer(
            np.tile(chunk, (1, 4, 1)), context=context
        )

    with pytest.raises(ls.InputError, match=message):
        steer()


def test_deltas_have_units_of_their_own_and_an_offset_in_every_row():
    decoder = arm(delta=True, scale=0.2, offset=[0.01, 0, 0, 0, 0, 0], state_scale=1)
    joints = decoder(np.tile([0.5, 0, 0, 0, 0, 0], (4, 1)), state=STATE)["joints"]
    np.testing.assert_allclose(joints[:, 0], STATE[0] + 0.11 * np.arange(1, 5))
    with pytest.raises(ls.InputError, match="Pass state_scale"):
        arm(delta=True, scale=0.2)


def test_action_limits_bound_an_arms_edits():
    decoder = arm(delta=True, limits=(-0.05, 0.05))
    turn = ls.Objective("turn", lambda joints: -joints[..., -1, 0], on="joints")
    steerer = ls.Steerer([turn], decoder=decoder, max_step=0.05, iterations=40)
    action = steerer.steer(np.zeros((1, 8, 6)), context={"state": STATE}).action
    assert 0.045 < action[:, 0].min() <= action.max() <= 0.05


def test_a_continuous_joint_takes_the_short_way(tmp_path):
    decoder = Kinematics(**two_arms(tmp_path, kind="continuous"))
    chunk = np.array([[[3.1, 0], [-3.1, 0], [-3.0, 0]]])
    assert (
        costs_of(Clearance(spheres=[[0.5, 1, 0, 0.1]]), decoder, chunk, [3.0 - 2 * math.pi, 0])
        < -0.8
    )


@pytest.mark.parametrize("delta", [False, True])
def test_the_gradients_match_finite_differences(delta):
    decoder, chunks = (
        Kinematics(
            URDF, joints=JOINTS, tip="tip", spheres={"jaw": [[0.03, 0, 0, 0.02]]}, delta=delta
        ),
        sweeps(2, 3),
    )
    chunks = (0.05 * chunks if delta else chunks).requires_grad_()
    assert torch.autograd.gradcheck(lambda a: tuple(decoder(a, state=HOME).values()), chunks)


SWING = np.array([[[0.8, 0.0]]])
ON_THE_ARC = [0.5, 1.0, 0.0]  # The chord from -0.8 to 0.8 rad passes 0.15 m inside it.


@pytest.mark.parametrize(
    "cost",
    [
        ls.costs.DistanceOn(spheres=[[*ON_THE_ARC, 0.03]]),
        ls.costs.SpeedLimitNear(0.1, point=ON_THE_ARC, within=0.03),
    ],
    ids=["distance", "speed"],
)
def test_costs_on_the_tip_see_its_arc(cost, tmp_path):
    decoder = Kinematics(**two_arms(tmp_path), rate=1)
    assert costs_of(cost, decoder, SWING, [-0.8, 0]) > 0.02
    assert costs_of(cost, decoder, SWING, [0.7, 0]) <= 0


def test_upright_sees_a_swing_between_two_rows_but_lets_a_tilt_be_mended(tmp_path):
    decoder = Kinematics(**two_arms(tmp_path))
    cost = ls.costs.Upright(axis=(1, 0, 0), up=(-1, 0, 0), max_tilt=1.0)
    assert costs_of(cost, decoder, 3 * SWING, [-2.4, 0]) == pytest.approx(math.pi - 1, abs=0.05)
    assert costs_of(cost, decoder, 3 * SWING, [0.5, 0]) == pytest.approx(math.pi - 2.4 - 1)


@pytest.mark.parametrize("on", ["path", "spheres", "body"])
def test_an_arm_that_a_function_decoder_moves_still_sweeps_arcs(on, tmp_path):
    kinematics = Kinematics(**two_arms(tmp_path), spheres={"left tip": [[0, 0, 0, 0.01]]})

    def on_a_table(actions, state):
        outputs = kinematics(actions, state=state)
        return {name: outputs[name] + 1 for name in ("path", "spheres")}

    ball = Clearance(spheres=[[*np.add(ON_THE_ARC, 1), 0.03]])
    chunks = np.array([[[-0.8, 0], [0.8, 0]], [[-0.8, 0], [-0.7, 0]]])
    through, beside = costs_of(ball, on_a_table, chunks, [-0.8, 0], on=on)
    assert through >= 0.03
    assert beside < -0.25
