"""The `map` of a cost in a config file."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from lexsteer import fields
from lexsteer.array_files import read_arrays
from lexsteer.fields.occupancy import Verdict
from lexsteer.yaml_files import Place, YamlFile


class _Source(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    path: str | None = None
    polygons: list[Any] | None = None
    resolution: float | None = None


class _Occupancy(_Source):
    threshold: int = 1
    unknown: Verdict = None
    outside: Verdict = None


class _Risk(_Source):
    ramp: float | None = None
    unknown: float = 0.5
    outside: float = 1.0


class _Cloud(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    cloud: str
    low: list[float]
    high: list[float]
    resolution: float = 0.01
    max_distance: float = 0.3
    viewpoint: list[float] | None = None


def read_map(file: YamlFile, content: Any, place: Place, *, as_risk: bool) -> fields.Field:
    """A ROS map's path, or a mapping with `path`, `polygons` or `cloud`, and the options."""
    if isinstance(content, dict) and "cloud" in content and not as_risk:
        options = file.validate(_Cloud, content, place).model_dump(exclude_unset=True)
        path, viewpoint = file.beside(options.pop("cloud")), options.pop("viewpoint", None)
        volume = fields.Volume(**options)
        volume.update_from_points(read_arrays(path, "points")[0], viewpoint=viewpoint)
        return volume
    content = {"path": content} if isinstance(content, str) else content
    source = file.validate(_Risk if as_risk else _Occupancy, content, place)
    options = source.model_dump(exclude_unset=True, exclude=set(_Source.model_fields))
    if source.path is not None and source.polygons is None and source.resolution is None:
        if not as_risk:
            return fields.load_ros_map(file.beside(source.path), **options)
        occupancy = fields.load_ros_map(file.beside(source.path))
    elif source.path is None and source.polygons is not None and source.resolution is not None:
        occupancy = fields.from_polygons(source.polygons, source.resolution)
    else:
        raise file.error(place, "give either a path, or polygons and a resolution.")
    if not as_risk:
        options = {"outside": occupancy.outside} | options
        return fields.OccupancyMap(
            occupancy.cells, occupancy.resolution, occupancy.origin, **options
        )
    if "ramp" not in options:
        around = {"outside": 0.0} if occupancy.outside == "free" else {}
        return fields.RiskField.from_map(occupancy, **around | options)
    if len(options) > 1:
        raise file.error(place, "a ramp has no risk in unknown cells or outside. Leave those out.")
    return fields.RiskField.ramp(occupancy, options["ramp"])
