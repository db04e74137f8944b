"""The pairs of links that an SRDF file allows to touch."""

from collections.abc import Collection
from pathlib import Path

from lexsteer.core.errors import InputError
from lexsteer.geometry.urdf_xml import read_robot_element


def read_allowed(srdf: Path, links: Collection[str]) -> set[frozenset[str]]:
    """As MoveIt reads them. Pairs with a link that is not among the URDF's `links` are skipped."""
    try:
        robot = read_robot_element(srdf, "an SRDF")
    except InputError as error:
        raise InputError(f"{srdf}: {error}") from error
    if robot.find("link") is not None:
        raise InputError(f"{srdf} is a URDF. Give the robot's SRDF, or leave srdf out.")

    def pairs(tag: str) -> set[frozenset[str]]:
        return {frozenset((e.get("link1", ""), e.get("link2", ""))) for e in robot.findall(tag)}

    loners = [element.get("link", "") for element in robot.findall("disable_default_collisions")]
    by_default = {frozenset((link, other)) for link in loners for other in links}
    named = (by_default - pairs("enable_collisions")) | pairs("disable_collisions")
    allowed = {pair for pair in named if pair <= set(links)}
    if named and not allowed:
        raise InputError(
            f"{srdf} names no pair of the URDF's links, but {sorted(min(named, key=sorted))} and "
            "others. Give the SRDF of this very robot."
        )
    return allowed
