"""A robot's links and joints, read from URDF."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from lexsteer.core import checks
from lexsteer.core.errors import InputError
from lexsteer.geometry.urdf_xml import Element, place_of, read_robot_element

MAX_JOINTS = 500
_VERSIONS = ("1.0", "1.1", "1.2")
_ONE_VALUE = ("revolute", "continuous", "prismatic")
_KINDS = (*_ONE_VALUE, "fixed", "floating", "planar")
_JOINT_PARTS = ("parent", "child", "origin", "axis", "limit", "mimic")
_POSE_KEYS = ("xyz", "rpy", "quat_xyzw")
_RATE_KEYS = ("effort", "velocity", "acceleration", "deceleration", "jerk")


class Joint(NamedTuple):
    """A joint, in metres and radians.

    Attributes:
        kind: "revolute", "continuous", "prismatic", "fixed", "floating" or "planar".
        parent: The link that carries it.
        child: The link that it moves.
        origin: `(4, 4)`, the child's frame in the parent's, with the joint at zero.
        axis: `(3,)`, of unit length, in the child's frame.
        low: The lower limit, or minus infinity.
        high: The upper limit, or infinity.
        leader: The joint that it follows, which itself follows none.
        multiplier: With a leader, the joint's value is `multiplier * leader + offset`.
        offset: See `multiplier`.
        speed: The most that it may move in a second; infinite if the file does not say.
    """

    kind: str
    parent: str
    child: str
    origin: NDArray[np.float64]
    axis: NDArray[np.float64] = np.array([1.0, 0.0, 0.0])
    low: float = -math.inf
    high: float = math.inf
    leader: str | None = None
    multiplier: float = 1.0
    offset: float = 0.0
    speed: float = math.inf

    def poses(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """`(K, 4, 4)`: the child's frame in the parent's, for K `values` of the joint."""
        motions, moves = np.tile(np.eye(4), (len(values), 1, 1)), values[:, None] * self.axis
        if self.kind == "prismatic":
            motions[:, :3, 3] = moves
        elif self.kind in _ONE_VALUE:
            motions[:, :3, :3] = scipy.spatial.transform.Rotation.from_rotvec(moves).as_matrix()
        return self.origin @ motions


@dataclass(frozen=True, eq=False)
class Robot:
    """A kinematic tree.

    Attributes:
        links: Their names, in the file's order.
        root: The link without a parent.
        joints: Every joint by name, fixed ones too, parents before children.
    """

    links: list[str]
    root: str
    joints: dict[str, Joint]

    def way_to(self, link: str) -> list[str]:
        """The joints from the root to `link`, fixed ones too."""
        checks.one_of(link, "The link", self.links)
        way = []
        for name, joint in reversed(self.joints.items()):
            if joint.child == link:
                way.append(name)
                link = joint.parent
        return way[::-1]


def read_urdf(path: str | PathLike[str]) -> Robot:
    """The robot in a URDF file of up to 10 MB and 500 joints.

    Raises:
        InputError: If the file is damaged, or anything in it leaves a link's pose in doubt.
    """
    try:
        return _robot(read_robot_element(Path(path)))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _robot(robot: Element) -> Robot:
    version = robot.get("version", "1.0")
    checks.one_of(version, "The URDF version in <robot>", _VERSIONS)
    links, elements = list(_by_name(robot, "link")), _by_name(robot, "joint")
    if not 0 < len(elements) <= MAX_JOINTS:
        raise InputError(f"it has {len(elements)} joints. Give a URDF with 1 to {MAX_JOINTS}.")
    joints = {}
    for name, element in elements.items():
        try:
            joints[name] = _joint(element, version)
        except InputError as error:
            raise InputError(f"{place_of(element)}: {error}") from error
    root = _root(links, joints)
    order = _parents_first(root, joints)
    return Robot(links, root, {name: _with_final_leader(name, joints) for name in order})


def _by_name(robot: Element, tag: str) -> dict[str, Element]:
    found: dict[str, Element] = {}
    for element in robot.findall(tag):
        if not (name := element.get("name")):
            raise InputError(f"{place_of(element)}: this <{tag}> has no name. Give it one.")
        if name in found:
            raise InputError(
                f"{place_of(element)}: line {found[name].sourceline} has a {tag} of the same "
                "name. Rename or remove one."
            )
        found[name] = element
    return found


def _joint(element: Element, version: str) -> Joint:
    kind = element.get("type", "")
    checks.one_of(kind, "its type", _KINDS)
    parts = _parts(element)
    for end in ("parent", "child"):
        if "link" not in parts.get(end, {}):
            raise InputError(f'it has no {end}. Add <{end} link="..."/>.')
    # Exporters leave a zero axis, limits and mimics on joints that they have made fixed.
    axis = _axis(parts.get("axis", {}) if kind in (*_ONE_VALUE, "planar") else {})
    low, high = _limits(parts.get("limit", {}) if kind in ("revolute", "prismatic") else {})
    mimic = _mimic(parts["mimic"]) if "mimic" in parts and kind in _ONE_VALUE else (None, 1.0, 0.0)
    origin = origin_of(parts.get("origin", {}), version)
    parent, child = parts["parent"]["link"], parts["child"]["link"]
    speed = _number(parts.get("limit", {}).get("velocity", ""))  # Exporters write 0 for none.
    leader, multiplier, offset = mimic
    speed = speed if speed > 0 else math.inf
    return Joint(kind, parent, child, origin, axis, low, high, leader, multiplier, offset, speed)


def _parts(joint: Element) -> dict[str, dict[str, str]]:
    """The attributes of each element that places the joint."""
    for key in _POSE_KEYS:
        if key in joint.attrib:
            raise InputError(f"{key} is written on <joint> itself. Move it to <origin>.")
    parts: dict[str, dict[str, str]] = {}
    for element in joint:
        tag, values = str(element.tag), {str(key): str(value) for key, value in element.items()}
        if tag not in _JOINT_PARTS:
            refuse_lookalike(tag, _JOINT_PARTS)
            if values.keys() & {*_POSE_KEYS, "lower", "upper", "multiplier"}:
                raise InputError(f"<{tag}> is not part of URDF. Use <origin>, <limit> or <mimic>.")
        elif len(element) or (element.text or "").strip():
            raise InputError(f"<{tag}> has content, which URDF ignores. Write it as attributes.")
        elif parts.setdefault(tag, values) != values:
            raise InputError(f"it has two different <{tag}> elements. Keep one.")
    return parts


def refuse_lookalike(tag: str, known: tuple[str, ...]) -> None:
    """Simulators add elements of their own, but one that is nearly a `known` one is a slip."""
    close = get_close_matches(tag.lower(), known, n=1, cutoff=0.85 if len(known) == 1 else 0.75)
    if close or (tag == "pose" and "origin" in known):
        raise InputError(f"<{tag}> is not part of URDF. Did you mean <{[*close, 'origin'][0]}>?")


def _refuse_unknown(tag: str, values: Mapping[str, str], known: tuple[str, ...]) -> None:
    for key in values:
        checks.one_of(key, f"an attribute of <{tag}>", known)


def origin_of(values: Mapping[str, str], version: str) -> NDArray[np.float64]:
    """The pose `(4, 4)` that the attributes of an `<origin>` give."""
    _refuse_unknown("origin", values, _POSE_KEYS)
    if "quat_xyzw" not in values:
        rotation = scipy.spatial.transform.Rotation.from_euler(
            "xyz", numbers_in(values.get("rpy", "0 0 0"), "rpy", 3)
        )
    elif "rpy" in values:
        raise InputError("its origin has both rpy and quat_xyzw. Keep one.")
    elif version == "1.0":
        # ROS would drop the rotation, so the author and the robot disagree about this file.
        raise InputError('quat_xyzw needs URDF 1.1. Write <robot version="1.1">, or use rpy.')
    else:
        rotation = scipy.spatial.transform.Rotation.from_quat(
            _direction(values["quat_xyzw"], "quat_xyzw", 4)
        )
    origin = np.eye(4)
    origin[:3, :3] = rotation.as_matrix()
    origin[:3, 3] = numbers_in(values.get("xyz", "0 0 0"), "the origin's xyz", 3)
    return origin


def _axis(values: Mapping[str, str]) -> NDArray[np.float64]:
    # Many wheeled robots write <axis rpy="0 0 0" .../>, which turns nothing.
    is_turned = any(numbers_in(values.get("rpy", "0 0 0"), "the axis's rpy", 3))
    _refuse_unknown("axis", values, ("xyz",) if is_turned else ("xyz", "rpy"))
    return _direction(values.get("xyz", "1 0 0"), "its axis", 3)


def _limits(values: Mapping[str, str]) -> tuple[float, float]:
    if not {"lower", "upper"} <= values.keys():
        plain = {key: value for key, value in values.items() if ":" not in key}
        _refuse_unknown("limit", plain, ("lower", "upper", *_RATE_KEYS))
    if not {"lower", "upper"} & values.keys():
        return -math.inf, math.inf
    low, high = _number(values.get("lower", "0")), _number(values.get("upper", "0"))
    if not (low < math.inf and high > -math.inf):
        written = " and ".join(repr(values.get(end, "0")) for end in ("lower", "upper"))
        raise InputError(f"its limits must be numbers, but are {written}.")
    if low > high:
        raise InputError(f"it has lower > upper ({low} > {high}). Swap them.")
    return low, high


def _mimic(values: Mapping[str, str]) -> tuple[str | None, float, float]:
    _refuse_unknown("mimic", values, ("joint", "multiplier", "offset"))
    if "joint" not in values:
        raise InputError('its <mimic> names no joint. Add joint="...".')
    (multiplier,) = numbers_in(values.get("multiplier", "1"), "the mimic's multiplier", 1)
    (offset,) = numbers_in(values.get("offset", "0"), "the mimic's offset", 1)
    return values["joint"], multiplier, offset


def _number(text: str) -> float:
    """NaN for anything but a number."""
    try:
        return math.nan if "_" in text else float(text)  # Python alone reads 1_0 as ten.
    except ValueError:
        return math.nan


def numbers_in(text: str, name: str, count: int) -> list[float]:
    """The `count` finite numbers in the attribute `name`."""
    numbers = [_number(word) for word in text.split()]
    if len(numbers) != count or not all(map(math.isfinite, numbers)):
        wanted = "a finite number" if count == 1 else f"{count} finite numbers with spaces between"
        raise InputError(f"{name} must be {wanted}, but is {text[:80]!r}.")
    return numbers


def _direction(text: str, name: str, count: int) -> NDArray[np.float64]:
    numbers = numbers_in(text, name, count)
    if not 1e-9 < (length := math.hypot(*numbers)) < math.inf:
        raise InputError(f"{name} is {text!r}, which has no direction. Give one of length 1.")
    return np.array([number / length for number in numbers])


def _root(links: list[str], joints: Mapping[str, Joint]) -> str:
    known = set(links)
    carriers: dict[str, str] = {}
    for name, joint in joints.items():
        for link in (joint.parent, joint.child):
            if link not in known:
                checks.one_of(link, f"A link of joint {name!r}", links[: MAX_JOINTS + 1])
        if (first := carriers.setdefault(joint.child, name)) != name:
            raise InputError(
                f"link {joint.child!r} is the child of both {first!r} and {name!r}. The links "
                "must form one tree, so remove one of these joints."
            )
    roots = [link for link in links if link not in carriers]
    if len(roots) > 1:
        raise InputError(
            f"no joint carries link {roots[0]!r} or link {roots[1]!r}. The links must form one "
            "tree, so give each but the root a parent joint."
        )
    if not roots:
        raise _circle(list(joints))
    return roots[0]


def _parents_first(root: str, joints: Mapping[str, Joint]) -> list[str]:
    order: list[str] = []
    waiting = [name for name in reversed(list(joints)) if joints[name].parent == root]
    while waiting:
        order.append(waiting.pop())
        link = joints[order[-1]].child
        waiting += [name for name in reversed(list(joints)) if joints[name].parent == link]
    if len(order) < len(joints):
        raise _circle([name for name in joints if name not in order])
    return order


def _circle(names: list[str]) -> InputError:
    return InputError(
        f"the joints {', '.join(map(repr, names))} contain a circle. The links must form one "
        "tree, so check their parents and children."
    )


def _with_final_leader(name: str, joints: Mapping[str, Joint]) -> Joint:
    chain, multiplier, offset = [name], 1.0, 0.0
    while (leader := (follower := joints[chain[-1]]).leader) is not None:
        if leader not in joints or joints[leader].kind not in _ONE_VALUE:
            moving = [other for other, joint in joints.items() if joint.kind in _ONE_VALUE]
            checks.one_of(leader, f"The joint that {chain[-1]!r} mimics", moving)
        if leader in chain:
            circle = " -> ".join(map(repr, [*chain, leader]))
            raise InputError(f"joints mimic each other in a circle: {circle}. Remove one <mimic>.")
        offset += multiplier * follower.offset
        multiplier *= follower.multiplier
        chain.append(leader)
    if not (math.isfinite(multiplier) and math.isfinite(offset)):
        raise InputError(f"the mimics that lead to joint {name!r} overflow. Check their numbers.")
    final = chain[-1] if len(chain) > 1 else None
    return joints[name]._replace(leader=final, multiplier=multiplier, offset=offset)
