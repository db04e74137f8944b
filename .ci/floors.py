"""Prints the oldest release that the installed lexsteer accepts of each dependency, for pip.

The arguments name the extras to include.
"""

import sys
from importlib.metadata import requires

from packaging.requirements import Requirement

for requirement in map(Requirement, requires("lexsteer")):
    marker = requirement.marker
    if marker is None or any(marker.evaluate({"extra": extra}) for extra in ("", *sys.argv[1:])):
        floors = [bound.version for bound in requirement.specifier if bound.operator == ">="]
        if not floors:
            sys.exit(f"{requirement.name} has no floor. Give it one with >= in pyproject.toml.")
        print(f"{requirement.name}=={floors[0]}")
