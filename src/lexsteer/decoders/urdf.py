"""A robot's links and joints, read from URDF, with pytorch-kinematics behind them."""

import io
from collections.abc import Iterable, Mapping
from contextlib import redirect_stderr
from os import PathLike
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import torch
from torch import Tensor

from lexsteer.core import checks
from lexsteer.core.errors import InputError
from lexsteer.extras import require_extra

MAX_BYTES = 10_000_000
MAX_JOINTS = 500
_MOVING = ("revolute", "continuous", "prismatic")
# All else is left out: the parser refuses much that real files have in their other elements.
_KINEMATIC_TAGS = ("parent", "child", "origin", "axis")


class Joint(NamedTuple):
    """A joint. One that mimics another has the value `multiplier * leader + offset`."""

    kind: str
    parent: str
    child: str
    low: float
    high: float
    leader: str | None
    multiplier: float
    offset: float


class Robot:
    """The kinematic tree in a URDF file.

    Attributes:
        links: Their names.
        joints: The moving joints, by name.
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        require_extra("arms", "pytorch_kinematics")
        from pytorch_kinematics import build_chain_from_urdf

        root = _parsed(Path(path))
        try:
            every = {element.attrib["name"]: _joint(element) for element in root.findall("joint")}
            self.links = [element.attrib["name"] for element in root.findall("link")]
            _check_tree(every, self.links)
            with redirect_stderr(io.StringIO()):
                self._chain = build_chain_from_urdf(_kinematics_of(root)).to(torch.float64)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        except Exception as error:  # The library's parser raises bare ones too.
            raise InputError(
                f"{path} is not a whole URDF ({type(error).__name__}: {error}). Check its joints' "
                "names and numbers; expand a xacro file first."
            ) from error
        self._above = {joint.child: (name, joint.parent) for name, joint in every.items()}
        self.joints = {name: every[name] for name in self._chain.get_joint_parameter_names()}

    def way_to(self, link: str) -> list[str]:
        """The moving joints from the root to `link`, in order."""
        names = []
        while link in self._above:
            name, link = self._above[link]
            names.append(name)
        return [name for name in reversed(names) if name in self.joints]

    def movers(self, links: Iterable[str]) -> set[str]:
        """The joints that move any of `links`. For one that mimics, that is its leader."""
        return {self.joints[name].leader or name for link in links for name in self.way_to(link)}

    def pose(self, link: str, values: Mapping[str, float] | None = None) -> Tensor:
        """`(4, 4)`, from `link` to the root, with every joint at zero that `values` leaves out."""
        row = [(values or {}).get(name, 0.0) for name in self.joints]
        frames: Tensor = self._chain.forward_kinematics_tensor(
            torch.tensor([row], dtype=torch.float64)
        )
        return frames[self._chain.frame_to_idx[link], 0]


def _parsed(path: Path) -> ElementTree.Element:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over the limit of 10 MB. Is it the right file?")
        return ElementTree.parse(path).getroot()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give a URDF's path.") from error
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path} is not valid XML: {error}. Check that place.") from error


def _joint(element: ElementTree.Element) -> Joint:
    def read(tag: str) -> dict[str, str]:
        found = element.find(tag)
        return {} if found is None else found.attrib

    kind, limit, mimic = element.attrib["type"], read("limit"), read("mimic")
    checks.one_of(kind, f"The type of joint {element.attrib['name']!r}", (*_MOVING, "fixed"))
    is_limited = kind != "continuous" and bool({"lower", "upper"} & limit.keys())
    low, high = (float(limit.get(end, 0)) for end in ("lower", "upper"))
    if is_limited and not low <= high:
        raise InputError(f"Joint {element.attrib['name']!r} has lower > upper. Swap them.")
    return Joint(
        kind,
        read("parent")["link"],
        read("child")["link"],
        low if is_limited else -torch.inf,
        high if is_limited else torch.inf,
        mimic.get("joint"),
        float(mimic.get("multiplier", 1)),
        float(mimic.get("offset", 0)),
    )


def _check_tree(joints: dict[str, Joint], links: list[str]) -> None:
    if not 0 < len(joints) <= MAX_JOINTS:
        raise InputError(f"it has {len(joints)} joints. Give a URDF with 1 to {MAX_JOINTS}.")
    for name, joint in joints.items():
        for link in (joint.parent, joint.child):
            checks.one_of(link, f"A link of joint {name!r}", links)
        if joint.leader is not None:
            leaders = [other for other in joints if joints[other].leader is None]
            checks.one_of(joint.leader, f"The joint that {name!r} mimics", leaders)
    children = {joint.child for joint in joints.values()}
    reached = [link for link in links if link not in children][:1]
    if len(children) == len(joints):
        for link in reached:
            reached += [joint.child for joint in joints.values() if joint.parent == link]
    if sorted(reached) != sorted(links):
        raise InputError("its links do not form one tree. Give each but the root one parent joint.")


def _kinematics_of(root: ElementTree.Element) -> bytes:
    bare = ElementTree.Element("robot", name="robot")
    for link in root.findall("link"):
        ElementTree.SubElement(bare, "link", name=link.attrib["name"])
    for joint in root.findall("joint"):
        copy = ElementTree.SubElement(
            bare, "joint", {key: joint.attrib[key] for key in ("name", "type")}
        )
        given = {part.tag: part.attrib for part in joint if part.tag in _KINEMATIC_TAGS}
        # URDF's defaults, which the library does not share.
        given["origin"] = {"xyz": "0 0 0", "rpy": "0 0 0"} | given.get("origin", {})
        if joint.attrib["type"] == "fixed" or "axis" not in given:
            given["axis"] = {"xyz": "1 0 0"}
        for tag, attributes in given.items():
            ElementTree.SubElement(
                copy, tag, {k: " ".join(v.split()) for k, v in attributes.items()}
            )
    text: bytes = ElementTree.tostring(bare)
    return text
