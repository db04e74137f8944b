"""What is edited: the chunk's own numbers, or a spline through the path."""

from lexsteer.core.edits import Direct, Edit, Spline

__all__ = ["Direct", "Edit", "Spline"]
