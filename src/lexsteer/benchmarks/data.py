"""Where benchmarks find other people's data, which lexsteer does not include."""

import os
from pathlib import Path

from lexsteer import InputError

VARIABLE = "LEXSTEER_DATA"


def data_file(name: str, source: str) -> Path:
    """The file `name` in the data folder. If it is missing, the error names its `source`."""
    folder = os.environ.get(VARIABLE)
    if not folder or not (path := Path(folder, name)).is_file():
        raise InputError(
            f"This benchmark needs {name} in the folder that --data or {VARIABLE} names"
            f"{f', {folder}' if folder else ''}. Get it from {source}."
        )
    return path
