"""Maps as costs see them: grids in the plane that can be looked up anywhere, with a gradient."""

from lexsteer.fields.grid import Field, Stack, stack
from lexsteer.fields.occupancy import OccupancyMap
from lexsteer.fields.polygons import from_polygons
from lexsteer.fields.risk import RiskField
from lexsteer.fields.ros_map import load_ros_map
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
