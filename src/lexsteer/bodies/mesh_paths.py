"""Finding the mesh that a URDF names, with or without ROS."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote

from lexsteer.core.errors import InputError

_IN_A_PACKAGE = re.compile(r"(?:package://([^/]+)|(?:file://)?\$\(find ([^)]+)\))/(.*)", re.DOTALL)


def find_mesh(name: str, urdf: Path, packages: Mapping[str, Path]) -> Path:
    """The file for the `filename` of a mesh in `urdf`. `packages` are the folders of some."""
    written, folder = name.strip().replace("\\", "/"), urdf.absolute().parent
    if found := _IN_A_PACKAGE.fullmatch(written):
        package, within = found[1] or found[2].strip(), found[3]
        places = [own / within for own in _folders_of(package, folder, packages)]
        advice = f"Pass its package's folder as packages={{{package!r}: folder}}"
    else:
        plain = unquote(written[7:]) if written.startswith("file://") else written
        places, advice = [folder / plain], "Put it there, or correct the filename"
    for place in places:
        if place.is_file():
            return place
    raise InputError(
        f"the mesh {name!r} is not at {places[0]}. {advice}. To do without meshes, give the "
        "body as spheres={link: rows}, or check the tip alone with spheres={}."
    )


def _folders_of(package: str, folder: Path, packages: Mapping[str, Path]) -> Iterator[Path]:
    if package in packages:
        yield packages[package]
        return
    around = (folder, *folder.parents)
    yield from (each for each in around if each.name == package)
    yield from (each / package for each in around)
    for variable, within in (("AMENT_PREFIX_PATH", "share"), ("ROS_PACKAGE_PATH", "")):
        for root in filter(None, os.environ.get(variable, "").split(os.pathsep)):
            yield (
                Path(root)
                if Path(root).name == package and not within
                else Path(root, within, package)
            )
    # A package that was downloaded often has another name than its own.
    yield from around[:2]
