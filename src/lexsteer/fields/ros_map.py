"""ROS map files, read as current Nav2 reads them, except that unknown cells stay unknown."""

import warnings
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import BaseModel, BeforeValidator, Field, FiniteFloat

from lexsteer.core.errors import InputError
from lexsteer.fields.grid import MAX_CELLS, refuse_large
from lexsteer.fields.occupancy import FREE, OCCUPIED, UNKNOWN, OccupancyMap, Verdict
from lexsteer.yaml_files import YamlFile

_FORMATS = ("PPM", "PNG", "BMP", "JPEG", "TIFF")  # PPM covers PGM.
_UNKNOWN_GREY = 205
Threshold = Annotated[float, Field(ge=0, le=1)]


class _Header(BaseModel):
    """Nav2 ignores other keys, and so must we."""

    image: str = Field(min_length=1)
    resolution: FiniteFloat = Field(gt=0)
    origin: tuple[FiniteFloat, FiniteFloat, FiniteFloat]
    negate: Annotated[bool, BeforeValidator(lambda v: v != 0 if isinstance(v, int) else v)]
    occupied_thresh: Threshold
    free_thresh: Threshold
    mode: Annotated[
        Literal["trinary", "scale", "raw"], BeforeValidator(lambda v: str(v).lower())
    ] = "trinary"


def load_ros_map(
    path: str | PathLike[str],
    *,
    threshold: int = 1,
    unknown: Verdict = None,
    outside: Verdict = None,
) -> OccupancyMap:
    """Read a map's YAML file and its image. The keywords are those of `OccupancyMap`.

    In a trinary map, the grey that map savers write for unknown, 205, never loads as free. Nav2
    lets a `free_thresh` above 0.196 make it free, and so does `unknown="free"`.
    """
    file = YamlFile(path)
    header = file.validate(_Header, file.content)
    try:
        greys, is_opaque = _read_image(file.beside(header.image))
    except InputError as error:
        raise file.error(["image"], str(error)) from error
    table = _cell_for_each_grey(header)
    if header.mode == "trinary" and table[_UNKNOWN_GREY] == FREE and unknown != "free":
        table[_UNKNOWN_GREY] = UNKNOWN
    cells = table[greys]
    if header.mode != "raw" and is_opaque is not None:
        cells[~is_opaque] = UNKNOWN
    return OccupancyMap(
        cells[::-1],
        header.resolution,
        header.origin,
        threshold=threshold,
        unknown=unknown,
        outside=outside,
    )


def _cell_for_each_grey(header: _Header) -> NDArray[np.int8]:
    grey = np.arange(256)
    if header.mode == "raw":
        return np.where(grey <= OCCUPIED, grey, UNKNOWN).astype(np.int8)
    occupancy = (grey if header.negate else 255 - grey) / 255
    free, occupied = header.free_thresh, header.occupied_thresh
    between = np.full(256, float(UNKNOWN))
    if header.mode == "scale" and occupied > free:
        between = np.floor(100 * (occupancy - free) / (occupied - free) + 0.5)
    return np.select([occupancy >= occupied, occupancy <= free], [OCCUPIED, FREE], between).astype(
        np.int8
    )


def _read_image(path: Path) -> tuple[NDArray[np.uint8], NDArray[Any] | None]:
    """The grey `(H, W)` of each pixel, and whether it is opaque if any may not be."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # Our limit is lower.
            image = Image.open(path, formats=_FORMATS)
        with image:
            refuse_large((image.height, image.width))
            if image.mode.startswith("I"):  # 16 bits, which `convert` would clip instead of scale.
                pixels = np.asarray(image)
                greys = np.rint(pixels / np.float32(257)).clip(0, 255).astype(np.uint8)
                return greys, pixels != image.info.get("transparency", -1)
            if not image.has_transparency_data:
                return np.asarray(image.convert("L")), None
            colours = image.convert("RGBA")
            return np.asarray(colours.convert("L")), np.asarray(colours.getchannel("A")) == 255
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(f"{path} is over the limit of {MAX_CELLS:,} cells. Crop it.") from error
    except (OSError, ValueError, SyntaxError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(
            f"cannot read {path}: {reason}. It must be a PGM, PNG or BMP image."
        ) from error
