"""Maps as costs see them: grids in the plane that can be looked up anywhere, with a gradient."""

from importlib import import_module
from typing import TYPE_CHECKING

from lexsteer.fields.grid import Field, Stack, stack
from lexsteer.fields.occupancy import OccupancyMap
from lexsteer.fields.polygons import from_polygons
from lexsteer.fields.risk import RiskField
from lexsteer.fields.volume import Volume

__all__ = [
    "Field",
    "OccupancyMap",
    "RiskField",
    "Stack",
    "Volume",
    "from_polygons",
    "load_ros_map",
    "stack",
]

if TYPE_CHECKING:
    from lexsteer.fields.ros_map import load_ros_map
else:

    def __getattr__(name: str) -> object:
        """Load the libraries for images and YAML only for those who read a map's files."""
        if name != "load_ros_map":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return import_module("lexsteer.fields.ros_map").load_ros_map
