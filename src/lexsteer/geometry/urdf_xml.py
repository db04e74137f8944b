"""The XML of a URDF file: whole, and with nothing left for xacro to fill in."""

from pathlib import Path
from typing import Any

from lxml import etree

from lexsteer.core.errors import InputError

Element = etree._Element

MAX_BYTES = 10_000_000
# These say nothing about where a link is or what room it takes.
_UNREAD = {"gazebo", "inertial", "material", "mujoco", "ros2_control", "transmission", "visual"}
# Old xacro files write these without a prefix.
_DIRECTIVES = {"if", "include", "insert_block", "macro", "unless"}


def read_robot_element(path: Path, kind: str = "a URDF") -> Element:
    """The file's `<robot>`. Errors leave it to the caller to name the file."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}. Give {kind}'s path.") from error
    if len(data) > MAX_BYTES:
        raise InputError("it is over the limit of 10 MB. Is it the right file?")
    robot = _parsed(data)
    if (namespace := robot.nsmap.get(None)) is not None:
        for element in robot.iter(f"{{{namespace}}}*"):
            element.tag = etree.QName(element).localname
    if robot.tag != "robot":
        raise InputError(f"it starts with <{robot.tag!s}>, not <robot>. Give {kind} file.")
    _refuse_xacro(robot)
    return robot


def place_of(element: Element) -> str:
    """Such as `line 7, joint 'elbow'`."""
    for owner in (element, *element.iterancestors()):
        if owner.tag in ("joint", "link") and (name := owner.get("name")):
            return f"line {element.sourceline}, {owner.tag!s} {name!r}"
    return f"line {element.sourceline}"


class _NoTree:
    """A parser's target that builds nothing, and stops before any entity is declared."""

    def doctype(self, *_: object) -> None:
        raise InputError(
            "it has a DOCTYPE, whose entities and defaults are not read. Write their values in "
            "place and remove it."
        )

    def close(self) -> None:
        pass


def _parsed(data: bytes) -> Element:
    # ROS accepts undeclared prefixes, which Gazebo's plugins often have. lxml builds a tree with
    # them only in its recovering mode, which would also patch up a truncated file. So a strict
    # pass that builds no tree comes first.
    target: Any = _NoTree()  # The stubs ask for methods that lxml treats as optional.
    strict = etree.XMLParser(target=target, resolve_entities=False, no_network=True)
    lenient = etree.XMLParser(
        recover=True, resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True
    )
    try:
        etree.fromstring(data, strict)
        robot = etree.fromstring(data, lenient)
    except etree.XMLSyntaxError as error:
        # lxml's own message is that of the first fault, which may be a harmless prefix.
        fatal = [
            f"{e.message.strip()}, line {e.line}" for e in strict.error_log.filter_from_fatals()
        ]
        cause = fatal[0] if fatal else error.msg
        raise InputError(f"it is not valid XML: {cause}. Check that place.") from error
    # Only building the tree meets the limit on nesting.
    for fault in lenient.error_log.filter_from_fatals():
        raise InputError(f"it is not valid XML: {fault.message.strip()}. Check line {fault.line}.")
    return robot


def _refuse_xacro(element: Element) -> None:
    tag = str(element.tag)
    if tag in _UNREAD:
        return
    name = tag.rpartition("}")[2].rpartition(":")[2]
    found = [
        text.strip()
        for text in (element.text, *(child.tail for child in element), *_read_values(element))
        if text and ("${" in text or "$(" in text)
    ]
    if "xacro" in f"{element.prefix}{tag}" or name in _DIRECTIVES:
        found.insert(0, f"<{name}>")
    if found:
        raise InputError(
            f"{place_of(element)}: {found[0]!r} is unexpanded xacro. Expand the file first: "
            "xacro robot.urdf.xacro > robot.urdf"
        )
    for child in element:
        _refuse_xacro(child)


def _read_values(element: Element) -> list[str]:
    # Finished URDFs often keep `$(find package)` in a mesh's file name.
    unread = element.tag in ("robot", "dynamics", "calibration", "safety_controller")
    return [] if unread else [str(value) for key, value in element.items() if key != "filename"]
