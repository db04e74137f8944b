import codecs
import math
import re
import tarfile

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from lexsteer import InputError
from lexsteer.geometry.urdf import read_urdf

ORIGIN = '<origin xyz="0.1 0.2 0.3" rpy="0.4 0.5 0.6"/>'
AXIS = '<axis xyz="0 0 2"/>'
LIMIT = '<limit lower="-1" upper="2" effort="1" velocity="1"/>'
XACRO = 'xmlns:xacro="http://www.ros.org/wiki/xacro"'


def joint(name, parent, child, inside=ORIGIN + AXIS + LIMIT, kind="revolute"):
    return (
        f'<link name="{child}"/>\n<joint name="{name}" type="{kind}"><parent link="{parent}"/>'
        f'<child link="{child}"/>{inside}</joint>\n'
    )


def document(body, attributes=""):
    return f'<robot name="r" {attributes}>\n<link name="base"/>\n{body}</robot>'


ELBOW = joint("elbow", "base", "arm")


@pytest.fixture
def read(tmp_path):
    def write_and_read(content):
        path = tmp_path / "robot.urdf"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_urdf(path)

    return write_and_read


def pose(robot, link, values):
    frame = np.eye(4)
    for name in robot.way_to(link):
        part, motion = robot.joints[name], np.eye(4)
        if part.kind == "prismatic":
            motion[:3, 3] = part.axis * values[name]
        elif part.kind != "fixed":
            motion[:3, :3] = Rotation.from_rotvec(part.axis * values[name]).as_matrix()
        frame = frame @ part.origin @ motion
    return frame


def assert_agrees_with_mujoco(robot, text, rng):
    mass = '<mass value="1"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/>'
    text = re.sub(r"<(visual|collision|inertial)\b.*?</\1>", "", text, flags=re.DOTALL)
    text = re.sub(r'(<link name="[^"]*")\s*/>', r"\1></link>", text)
    text = text.replace("</link>", f"<inertial>{mass}</inertial></link>")
    text = text.replace("</robot>", '<mujoco><compiler fusestatic="false"/></mujoco></robot>')
    model = mujoco.MjModel.from_xml_string(text)
    data = mujoco.MjData(model)
    data.qpos[:] = rng.uniform(-2, 2, model.nq)
    mujoco.mj_kinematics(model, data)
    values = {model.joint(i).name: data.qpos[i] for i in range(model.njnt)}
    assert values.keys() == {name for name, part in robot.joints.items() if part.kind != "fixed"}
    for name in values:
        limits = model.joint(name).range if model.joint(name).limited else (-np.inf, np.inf)
        assert (robot.joints[name].low, robot.joints[name].high) == tuple(limits)
    for link in robot.links:
        ours = pose(robot, link, values)
        np.testing.assert_allclose(ours[:3, 3], data.body(link).xpos, atol=1e-9)
        np.testing.assert_allclose(ours[:3, :3].ravel(), data.body(link).xmat, atol=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_random_trees_agree_with_mujoco(read, seed):
    rng = np.random.default_rng(seed)
    links, joints = ["base"], []
    for i in range(12):
        xyz, rpy, axis = (" ".join(map(str, rng.uniform(-3, 3, 3))) for _ in range(3))
        kind = rng.choice(["revolute", "continuous", "prismatic", "fixed"])
        inside = rng.choice([f'<origin xyz="{xyz}" rpy="{rpy}"/>', f'<origin rpy="{rpy}"/>', ""])
        inside += rng.choice([f'<axis xyz="{axis}"/>', ""], p=[0.8, 0.2])
        inside += "" if kind == "continuous" else LIMIT
        joints.append(joint(f"j{i}", rng.choice(links), f"l{i}", inside, kind))
        links.append(f"l{i}")
    text = document("".join(rng.permutation(joints)))
    robot = read(text)
    placed = [robot.root, *(part.child for part in robot.joints.values())]
    assert all(part.parent in placed[: i + 1] for i, part in enumerate(robot.joints.values()))
    assert_agrees_with_mujoco(robot, text, rng)


@pytest.mark.parametrize(
    ("archive", "member", "root"),
    [
        ("motionbench/panda.tar.xz", "panda/panda.urdf", "panda_link0"),
        ("motionbench/panda.tar.xz", "panda/panda_spherized.urdf", "panda_link0"),
        ("so101/so101.tar.xz", "SO101/so101_new_calib.urdf", "base_link"),
    ],
)
def test_real_robots_agree_with_mujoco(read, shared_data, archive, member, root):
    with tarfile.open(shared_data / archive) as files:
        content = files.extractfile(member).read()
    robot = read(content)
    assert robot.root == root
    assert_agrees_with_mujoco(robot, content.decode(), np.random.default_rng(0))


def test_a_quaternion_turns_the_origin(read):
    turned = joint("elbow", "base", "arm", '<origin xyz="1 2 3" quat_xyzw="0 0 0.707 0.707"/>')
    origin = read(document(turned, 'version="1.1"')).joints["elbow"].origin
    expected = [[0, -1, 0, 1], [1, 0, 0, 2], [0, 0, 1, 3], [0, 0, 0, 1]]
    np.testing.assert_allclose(origin, expected, atol=1e-12)
    with pytest.raises(InputError, match=r"'elbow'.*version=\"1\.1\""):
        read(document(turned))


def test_chained_mimics_follow_the_final_leader(read):
    third = joint("c", "l2", "l3", '<mimic joint="b" multiplier="5" offset="7"/>')
    second = joint("b", "arm", "l2", '<mimic joint="elbow" multiplier="2" offset="3"/>')
    joints = read(document(third + second + ELBOW)).joints
    assert [(part.leader, part.multiplier, part.offset) for part in joints.values()] == [
        (None, 1, 0),
        ("elbow", 2, 3),
        ("elbow", 10, 22),
    ]


@pytest.mark.parametrize(
    ("kind", "inside", "limits"),
    [
        ("revolute", '<limit lower="0" upper="0"/>', (0, 0)),
        ("revolute", '<limit upper="1" drake:acceleration="1"/>', (0, 1)),
        ("revolute", '<limit effort="1"/>', (-math.inf, math.inf)),
        ("prismatic", '<limit lower="-inf" upper=" 1e-1 "/>', (-math.inf, 0.1)),
        ("continuous", LIMIT, (-math.inf, math.inf)),
        ("floating", "", (-math.inf, math.inf)),
        ("planar", AXIS, (-math.inf, math.inf)),
        ("fixed", '<axis xyz="0 0 0"/><mimic joint="gone"/>', (-math.inf, math.inf)),
    ],
)
def test_kinds_and_limits(read, kind, inside, limits):
    part = read(document(joint("j", "base", "arm", inside, kind))).joints["j"]
    assert (part.kind, (part.low, part.high), part.leader) == (kind, limits, None)


NAMED = document(ELBOW.replace("elbow", "\u8155"))
PLUGIN = "<gazebo><sensor:camera a:b='${x}'/><xacro:noise/></gazebo>"


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + NAMED.encode(),
        NAMED.encode("utf-16"),
        ('<?xml version="1.0" encoding="Shift_JIS"?>' + NAMED).encode("shift_jis"),
        ('<?xml version="1.0" encoding="GB2312"?>' + NAMED).encode("gb2312"),
        NAMED.replace("\n", "\r\n").replace("0.1 0.2", "0.1\n\t0.2"),
        NAMED.replace("</robot>", PLUGIN * 200 + "</robot>"),
        NAMED.replace('name="r"', f'xmlns="http://www.ros.org" {XACRO}'),
        NAMED.replace("<axis", '<!-- ${old} --><joint_properties a="1"/><axis rpy="0 0 0"'),
        NAMED.replace(
            '"arm"/>\n', '"arm"><collision><mesh filename="$(find a)/b.stl"/></collision></link>'
        ),
    ],
    ids=["bom", "utf-16", "sjis", "gb", "crlf", "prefixes", "namespace", "extras", "mesh"],
)
def test_other_spellings_give_the_same_robot(read, content):
    np.testing.assert_equal(read(content).joints, read(NAMED).joints)


@pytest.mark.parametrize(
    ("inside", "cause"),
    [
        ('<origin rpy="0 0 0" quat_xyzw="0 0 0 1"/>', "both rpy and quat_xyzw"),
        ('<origin quat_xyzw="0 0 0 0"/>', "no direction"),
        ('<origin quat="0 0 0 1"/>', "'quat'"),
        ('<origin rpy="0 0 90" degrees="true"/>', "'degrees'"),
        ('<origin xyz="0 nan 0"/>', "3 finite numbers"),
        ('<origin xyz="0,1 0 0"/>', "3 finite numbers"),
        ('<origin xyz="0 0"/>', "3 finite numbers"),
        ('<origin xyz="0 0 1_0"/>', "3 finite numbers"),
        ("<origin>0 0 1</origin>", "has content"),
        (ORIGIN + "<origin/>", "two different <origin>"),
        ('<orgin xyz="0 0 1"/>', "Did you mean <origin>"),
        ("<pose>0 0 1 0 0 0</pose>", "not part of URDF"),
        ('<axis xyz="0 0 0"/>', "no direction"),
        ('<axis xyz="0 0 1" rpy="1 0 0"/>', "'rpy'"),
        ('<limit lower="1" upper="-1"/>', "lower > upper"),
        ('<limit lower="nan" upper="1"/>', "must be numbers"),
        ('<limit min="-1" max="1"/>', "'min'"),
        ('<mimic joint="elbow"/>', "circle"),
        ('<mimic joint="gone"/>', "'gone'"),
        ('<mimic joint="j" multipler="2"/>', "Did you mean 'multiplier'"),
        ("<mimic/>", "names no joint"),
        ('<xacro:insert_block name="origin"/>', "xacro"),
        ('<insert_block name="origin"/>', "xacro"),
        ('<origin xyz="0 0 ${height}"/>', "xacro"),
        ("${origin}", "xacro"),
    ],
)
def test_a_doubtful_joint_is_refused_by_name(read, inside, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read(document(joint("elbow", "base", "arm", inside), 'version="1.1"'))
    assert "'elbow'" in str(caught.value)
    assert "robot.urdf" in str(caught.value)


LOOP = joint("a", "y", "x") + joint("b", "x", "y")
REFUSED = {
    "macro call": (document(ELBOW + '<xacro:gripper parent="arm"/>', XACRO), "xacro"),
    "other prefix": (document(ELBOW + "<x:hand/>", XACRO.replace(":xacro", ":x")), "xacro"),
    "argument": (document(ELBOW.replace("elbow", "$(arg side)_elbow")), "xacro"),
    "same joint": (document(ELBOW + joint("elbow", "arm", "hand")), "joint 'elbow'.*same name"),
    "same link": (document(ELBOW + '<link name="arm"/>'), "link 'arm'.*same name"),
    "no name": (document(ELBOW + "<link/>"), "line 5.*no name"),
    "no parent": (document(ELBOW.replace('<parent link="base"/>', "")), "'elbow'.*no parent"),
    "pose on joint": (document(ELBOW.replace("type=", 'xyz="0 0 1" type=')), "Move it"),
    "kind": (document(ELBOW.replace("revolute", "ball")), "'elbow'.*'ball'"),
    "unknown link": (document(joint("elbow", "bse", "arm")), "'elbow'.*Did you mean 'base'"),
    "two roots": (document(ELBOW + '<link name="loose"/>'), "'loose'"),
    "two parents": (
        document(ELBOW + joint("j", "base", "arm").replace('<link name="arm"/>', "")),
        "'arm' is the child of both",
    ),
    "circle": (document(ELBOW + LOOP), "'a', 'b' contain a circle"),
    "no root": (f"<robot>{LOOP}</robot>", "circle"),
    "version": (document(ELBOW, 'version="2.0"'), "version"),
    "truncated": (document(ELBOW)[:-8], "not valid XML"),
    "truncated after prefixes": (document(ELBOW + PLUGIN * 200)[:-8], "not valid XML"),
    "prefix after damage": (document(ELBOW) + PLUGIN, "not valid XML"),
    "wrong bytes": (NAMED.encode("shift_jis"), "not valid XML"),
    "deep": (document(ELBOW + "<a>" * 5000 + "</a>" * 5000), "not valid XML"),
    "empty": ("", "not valid XML"),
    "entity": ('<!DOCTYPE robot [<!ENTITY h "1">]>' + document(ELBOW), "DOCTYPE"),
    "mjcf": ("<mujoco/>", "not <robot>"),
    "no joints": (document(""), "0 joints"),
    "many joints": (document("".join(joint(i, "base", i) for i in range(501))), "501 joints"),
    "large": (document(ELBOW) + " " * 10_000_000, "10 MB"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_doubtful_file_is_refused(read, case):
    content, cause = REFUSED[case]
    with pytest.raises(InputError, match=cause):
        read(content)


def test_a_missing_file_or_link_is_named(read, tmp_path):
    with pytest.raises(InputError, match=r"gone\.urdf"):
        read_urdf(tmp_path / "gone.urdf")
    with pytest.raises(InputError, match="Did you mean 'arm'"):
        read(document(ELBOW)).way_to("arms")
