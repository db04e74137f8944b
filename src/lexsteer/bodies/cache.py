"""Covers that were fitted before, kept in the user's cache folder."""

import hashlib
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np
from platformdirs import user_cache_path

from lexsteer.bodies import covering, set_cover
from lexsteer.bodies.covering import Cover, cover
from lexsteer.core.arrays import Floats


def cached_cover(triangles: Floats, spare: float) -> Cover:
    """As `cover`. A file is named after the triangles and the code, so it is never out of date."""
    digest = hashlib.sha256(
        b"".join(Path(code.__file__ or "").read_bytes() for code in (covering, set_cover))
    )
    digest.update(np.append(triangles, spare).tobytes())
    file = user_cache_path() / "lexsteer" / "bodies" / f"{digest.hexdigest()[:32]}.bin"
    with suppress(OSError):
        data = file.read_bytes()
        numbers, check = data[: -digest.digest_size], data[-digest.digest_size :]
        if hashlib.sha256(numbers).digest() == check:  # A damaged file is fitted again.
            values = np.frombuffer(numbers, "<f8").astype(np.float64)
            return Cover(values[:-1].reshape(-1, 4), float(values[-1]))
    fitted = cover(triangles, spare)
    numbers = np.append(fitted.spheres, fitted.spare).astype("<f8").tobytes()
    with suppress(OSError):  # Without a folder to write to, every process fits again.
        file.parent.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=file.parent, delete=False) as partial:
            partial.write(numbers + hashlib.sha256(numbers).digest())
        Path(partial.name).replace(file)
    return fitted
