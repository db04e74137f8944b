"""Decisions in Rerun: maps, candidates before and after, the chosen path, and each level's cost."""

import threading
import weakref
from os import PathLike
from typing import Any

import numpy as np
from typing_extensions import Self

from lexsteer.core.arrays import to_numpy
from lexsteer.core.context import Context
from lexsteer.core.cost import leaves_of
from lexsteer.core.decision import Call, Decision
from lexsteer.costs import FootprintRisk
from lexsteer.costs.maps import known_map
from lexsteer.costs.region import RegionCost
from lexsteer.extras import require_extra

require_extra("rerun", "rerun")

import rerun as rr  # noqa: E402

_PROPOSED, _DROPPED, _KEPT, _CHOSEN = (
    (170, 170, 170),
    (209, 73, 91),
    (102, 165, 217),
    (255, 190, 40),
)
_REGIONS = ((150, 150, 150), (140, 200, 120), (242, 184, 162))
_MAX_MAP_POINTS = 200_000


class RerunLogger:
    """An observer that logs each decision, on the timeline "decision". Threads may share it.

    Args:
        target: An .rrd file to write, or a `rerun.RecordingStream` of your own to log to.
    """

    def __init__(self, target: str | PathLike[str] | rr.RecordingStream) -> None:
        self._owns_stream = not isinstance(target, rr.RecordingStream)
        if isinstance(target, rr.RecordingStream):
            self.stream = target
        else:
            self.stream = rr.RecordingStream("lexsteer")
            self.stream.save(str(target))
        self._count, self._lock = 0, threading.Lock()
        self._shown: dict[str, weakref.ref[Any]] = {}

    def __call__(self, call: Call) -> None:
        robots = call.decision.robots
        context = Context(call.context, robots)
        with self._lock:
            self.stream.set_time("decision", sequence=self._count)
            self._count += 1
            for robot in range(robots or 1):
                root = "lexsteer" if robots is None else f"lexsteer/robot_{robot}"
                own = call.decision if robots is None else call.decision.for_robot(robot)
                self._log_paths(f"{root}/world", own)
                for level, objective in enumerate(own.objectives):
                    name = rr.escape_entity_path_part(objective.name)
                    for stage, costs in (("before", own.costs_before), ("after", own.costs)):
                        cost = float(costs[own.index, level])
                        self.stream.log(f"{root}/costs/{name}/{stage}", rr.Scalars(cost))
                    colour, leaves = (
                        _REGIONS[min(level, len(_REGIONS) - 1)],
                        leaves_of(objective.cost),
                    )
                    for number, leaf in enumerate(leaves):
                        place = f"{root}/world/regions/{name}" + f"/{number}" * (len(leaves) > 1)
                        if isinstance(leaf, RegionCost | FootprintRisk):
                            self._log_region(
                                place, leaf, context, robot, own.paths.shape[-1], colour
                            )
                self.stream.log(f"{root}/explanation", rr.TextDocument(own.explain()))

    def close(self) -> None:
        """Finish the file, or flush a stream of your own."""
        self.stream.flush()
        if self._owns_stream:
            self.stream.disconnect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _log_paths(self, world: str, decision: Decision[Any]) -> None:
        before, after = (
            _in_space(to_numpy(paths).reshape(*paths.shape[:2], -1))
            for paths in (decision.paths_before, decision.paths)
        )
        is_finite = np.isfinite(after).all(axis=(1, 2))
        was_kept = to_numpy(decision.dropped_at) == len(decision.objectives)
        colours = np.where(was_kept[:, None], _KEPT, _DROPPED).astype(np.uint8)
        is_chosen = is_finite & (np.arange(len(after)) == decision.index)
        self.stream.log(f"{world}/proposed", rr.LineStrips3D(before[is_finite], colors=_PROPOSED))
        self.stream.log(
            f"{world}/refined", rr.LineStrips3D(after[is_finite], colors=colours[is_finite])
        )
        chosen = rr.LineStrips3D(after[is_chosen], colors=_CHOSEN, radii=rr.Radius.ui_points(3))
        self.stream.log(f"{world}/chosen", chosen)

    def _log_region(
        self,
        place: str,
        cost: RegionCost | FootprintRisk,
        context: Context,
        robot: int,
        dimensions: int,
        colour: Any,
    ) -> None:
        field = known_map(cost.map, context, robot)
        if field is not None and self._shown.get(place, lambda: None)() is not field.cells:
            self._shown[place] = weakref.ref(field.cells)
            centres, shades = field.marked_cells()
            stride = 1 + len(centres) // _MAX_MAP_POINTS
            colours = np.outer(0.3 + 0.7 * shades[::stride], colour).astype(np.uint8)
            points = rr.Points3D(
                _in_space(centres[::stride]), colors=colours, radii=field.resolution / 2
            )
            self.stream.log(f"{place}/map", points)
        for name, outlines in (
            cost.outlines(context, robot, dimensions) if isinstance(cost, RegionCost) else ()
        ):
            lines = [_in_space(line) for line in outlines]
            are_dots = bool(lines) and len(lines[0]) == 1
            drawn = (
                rr.Points3D(np.vstack(lines), colors=colour)
                if are_dots
                else rr.LineStrips3D(lines, colors=colour)
            )
            self.stream.log(f"{place}/{name}", drawn)


def _in_space(points: Any) -> Any:
    """The first three coordinates of `points` `(..., D)`, with zeros for those that they lack."""
    return np.concatenate([points, np.zeros((*points.shape[:-1], 3))], axis=-1)[..., :3]
