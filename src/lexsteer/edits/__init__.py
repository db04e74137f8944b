"""What is edited: the chunk as a smooth whole, its numbers one by one, or a spline of the path."""

from lexsteer.core.edit import Edit
from lexsteer.edits.direct import Direct
from lexsteer.edits.smooth import Smooth
from lexsteer.edits.spline import Spline

__all__ = ["Direct", "Edit", "Smooth", "Spline"]
