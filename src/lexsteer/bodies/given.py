"""Spheres that a user gives: as rows, or as cuRobo writes them."""

from collections.abc import Collection, Mapping
from os import PathLike

import numpy as np

from lexsteer.core import checks
from lexsteer.core.arrays import Floats, to_numpy
from lexsteer.core.errors import InputError
from lexsteer.geometry.balls import Spheres

_CUROBO_KEY = "collision_spheres"


def spheres_by_link(spheres: object, links: Collection[str]) -> dict[str, Floats]:
    """Rows `(K, 4)` for each link that has any, from a mapping or from cuRobo's YAML file."""
    if isinstance(spheres, str | PathLike):
        from lexsteer.yaml_files import YamlFile  # Its libraries are slow to import.

        spheres = YamlFile(spheres).content
    given = checks.instance(spheres, "spheres", Mapping, '{"link": [[0, 0, 0, 0.04]]}')
    if _CUROBO_KEY in given and _CUROBO_KEY not in links:
        given = checks.instance(given[_CUROBO_KEY], _CUROBO_KEY, Mapping, "a list for each link")
    tables = {link: sphere_rows(rows, f"The spheres of {link!r}") for link, rows in given.items()}
    for link in (link for link, rows in tables.items() if len(rows)):
        checks.one_of(link, "A link in spheres", links)
    return {link: rows for link, rows in tables.items() if len(rows)}


def sphere_rows(given: object, label: str) -> Floats:
    """`(K, 4)`, from rows or dicts. As in cuRobo, a radius below zero switches a dict off."""
    listed = [given] if isinstance(given, Mapping) else given
    if isinstance(listed, list | tuple) and listed and all(isinstance(s, Mapping) for s in listed):
        rows = [Spheres().row_of(shape, f"{label}[{k}]", 3) for k, shape in enumerate(listed)]
        listed = [row for row in rows if not row[3] < 0]
    table = np.atleast_2d(to_numpy(listed, label))
    if table.size and (
        table.shape[1:] != (4,) or not np.isfinite(table).all() or table[:, 3].min() < 0
    ):
        raise InputError(f"{label} must be rows of (x, y, z, radius): {given!r:.200}.")
    return table.reshape(-1, 4)
