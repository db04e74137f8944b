"""Reading saved arrays. Nothing is ever unpickled."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from lexsteer.core.errors import InputError

MAX_BYTES = 500_000_000


def read_arrays(path: Path, main: str) -> tuple[Any, dict[str, Any]]:
    """The only array in an .npy or .npz file or the one named `main`, and the others by name."""
    try:
        if _unpacked_size(path) > MAX_BYTES:
            raise InputError(f"{path} holds over 500 MB. Split it into smaller batches.")
        # Mapped, so that a header which promises more than the file holds allocates nothing.
        loaded = np.load(path, allow_pickle=False, mmap_mode="r")
        if isinstance(loaded, np.ndarray):
            return np.array(loaded), {}
        with loaded:
            arrays = dict(loaded)
    except InputError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror or error}. Check the path."
        ) from error
    except Exception as error:  # zipfile, zlib and NumPy's header parser each have their own.
        raise InputError(
            f"{path} is not a whole .npy or .npz file of plain numbers. "
            "Save float arrays with numpy.save or numpy.savez."
        ) from error
    name = next(iter(arrays)) if len(arrays) == 1 else main
    if name not in arrays:
        raise InputError(f"{path} holds {list(arrays)}. Name the {main} {main!r}.")
    return arrays.pop(name), arrays


def _unpacked_size(path: Path) -> int:
    if not zipfile.is_zipfile(path):
        return path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())
