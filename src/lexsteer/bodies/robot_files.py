"""One robot's files, or those of several that are steered as one."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from lexsteer.bodies.collisions import read_collisions
from lexsteer.bodies.solids import Solid
from lexsteer.bodies.srdf import read_allowed
from lexsteer.core import checks
from lexsteer.core.errors import InputError
from lexsteer.fields.sensors import checked_rigid
from lexsteer.geometry.urdf import Joint, Robot, read_urdf

File: TypeAlias = str | PathLike[str]
Files: TypeAlias = File | Mapping[str, File]

_WORKSPACE = "workspace"


class RobotFiles:
    """A URDF; or one for each of several names, which then begin their links' and joints' names.

    Attributes:
        robot: Several are mounted on one root, each at its `base`.
        base: `(4, 4)`, from the root's frame to the workspace.
    """

    def __init__(self, urdf: Files, base: Any) -> None:
        self._names = list(urdf) if isinstance(urdf, Mapping) else None
        self._urdfs = self._for_each(urdf, "urdf")
        self._robots = {prefix: read_urdf(path) for prefix, path in self._urdfs.items()}
        if self._names is None:
            self.robot = self._robots[""]
            self.base = np.eye(4) if base is None else checked_rigid(base, "base")
            return
        if not self._names or not isinstance(base, Mapping) or set(base) != set(self._names):
            raise InputError(
                f"base must be a dict with a 4 x 4 transform for each of {self._names}."
            )
        links, joints = [_WORKSPACE], {}
        for name, (prefix, robot) in zip(self._names, self._robots.items(), strict=True):
            mount = checked_rigid(base[name], f"base[{name!r}]")
            links += [prefix + link for link in robot.links]
            joints[f"{name} mount"] = Joint("fixed", _WORKSPACE, prefix + robot.root, mount)
            for own, joint in robot.joints.items():
                joints[prefix + own] = joint._replace(
                    parent=prefix + joint.parent,
                    child=prefix + joint.child,
                    leader=joint.leader and prefix + joint.leader,
                )
        if len(set(links)) < len(links):
            raise InputError(f"With the names {self._names}, two links are alike. Choose others.")
        self.robot, self.base = Robot(links, _WORKSPACE, joints), np.eye(4)

    def solids(self, packages: Mapping[str, File] | None, spare: float) -> dict[str, list[Solid]]:
        """The collision geometry of each link that has any."""
        given = checks.instance(packages or {}, "packages", Mapping, '{"my_description": folder}')
        folders = {name: _path(folder, f"packages[{name!r}]") for name, folder in given.items()}
        return {
            prefix + link: solids
            for prefix, path in self._urdfs.items()
            for link, solids in read_collisions(path, folders, spare).items()
        }

    def allowed(self, srdf: Files | None) -> set[frozenset[str]]:
        """The pairs of links that may touch. One file serves all robots."""
        return {
            frozenset(prefix + link for link in pair)
            for prefix, path in ({} if srdf is None else self._for_each(srdf, "srdf")).items()
            for pair in read_allowed(path, self._robots[prefix].links)
        }

    def _for_each(self, files: Files, role: str) -> dict[str, Path]:
        """By the prefix of each robot."""
        if self._names is None:
            return {"": _path(files, role)}
        given = files if isinstance(files, Mapping) else dict.fromkeys(self._names, files)
        for name in given:
            checks.one_of(name, f"A name in {role}", self._names)
        return {f"{name}_": _path(file, f"{role}[{name!r}]") for name, file in given.items()}


def _path(value: object, role: str) -> Path:
    return Path(checks.instance(value, role, str | PathLike, "a file's path"))
