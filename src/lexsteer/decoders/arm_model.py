"""All about an arm that stays the same from call to call."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

import numpy as np

from lexsteer.bodies.pairs import POSES, Link, pairs_to_check
from lexsteer.core.arrays import Floats, Records
from lexsteer.decoders.carried import HELD, Group, Held, Load, Points
from lexsteer.decoders.joints import Joints
from lexsteer.geometry import forward
from lexsteer.geometry.arm import Arm


class ArmModel:
    """An arm's joints, and the points that each of its outputs follows.

    Args:
        spheres: For each link, rows of `(x, y, z, radius)` in its frame.
        held: For some links, such rows or the context entry that has them.
        allowed: The pairs of links that may touch.

    Attributes:
        joints: `(J,)` of `JOINT`.
        load: Its outputs but the joints, with what it holds.
    """

    def __init__(
        self,
        arm: Arm,
        driven: Joints,
        tips: Sequence[str],
        spheres: Mapping[str, Floats],
        held: Mapping[str, object],
        allowed: Collection[frozenset[str]],
        max_joint_step: float,
    ) -> None:
        self.arm, self.joints, self.driven = arm, arm.joints, driven
        self.max_joint_step, self._allowed = max_joint_step, allowed
        self._groups = [self._group(link, link, rows[None]) for link, rows in spheres.items()]
        self._tips = [self._group(tip, tip, np.zeros((1, 1, 4))) for tip in tips]
        self._held = [
            Held(
                HELD if len(held) == 1 else f"{HELD} by {link}", source, partial(self._group, link)
            )
            for link, source in held.items()
        ]
        self._of_tips = {"path": Points.of(self._tips)}
        for tip, group in zip(tips, self._tips, strict=True):
            axes = group.leaves.repeat(3, axis=1)
            axes["centre"], axes["first"] = arm.place(tip)[1][:3, :3].T, range(3)
            axes["second"], turning = axes["first"], arm.turning(arm.place(tip)[0])
            path, rotation = ("path", "rotation") if len(tips) == 1 else (tip, f"{tip} rotation")
            self._of_tips[path] = Points.of([group])._replace(shape=(3,))
            self._of_tips[rotation] = Points.of_axes(tip, axes, turning)
        self._pairs = (
            self._pairs_among([arm.place(link)[0] for link in held]) if self.has_body else None
        )
        self.load = Load(self._held, self._outputs)

    @property
    def has_body(self) -> bool:
        """Whether it has any spheres, or may come to hold some."""
        return bool(self._groups or self._held)

    @property
    def output_names(self) -> tuple[str, ...]:
        """Of all its outputs."""
        return (*self.load.names, "joints")

    def frames_at(self, values: Floats) -> Floats:
        """`(P, J, 3, 4)`: every joint's frame, for the driven joints' `values` `(P, J')`."""
        frames = np.empty((1, len(values), len(self.joints), 3, 4))
        every = np.empty(frames.shape[:3])
        forward.pose_joints(np.arange(1), values[None].copy(), self.joints, every, frames)
        posed: Floats = frames[0]
        return posed

    def _group(self, link: str, name: str, rows: Floats) -> Group:
        return Group.of(name, self.arm.leaves(link, rows), self.arm.levers)

    def _outputs(self, held: Sequence[Group | None]) -> dict[str, Points]:
        if self._pairs is None:
            return self._of_tips
        every = [*self._groups, *held, *self._tips]
        is_there = np.array([group is not None for group in every])
        pairs = self._pairs[is_there[self._pairs["first"]] & is_there[self._pairs["second"]]]
        for column in ("first", "second"):
            pairs[column] = (is_there.cumsum() - 1)[pairs[column]]
        groups = [group for group in every if group is not None]
        spheres = groups[: -len(self._tips)] or groups
        return self._of_tips | {
            "spheres": Points.of(spheres, pairs),
            "body": Points.of(groups, pairs),
        }

    def _pairs_among(self, holders: list[int]) -> Records:
        """The pairs among the links, what the joints `holders` may hold, and the tips."""
        frames = self.frames_at(self.driven.random(POSES))

        def link(group: Group) -> Link:
            return Link(
                group.name, int(group.leaves["carrier"][0, 0]), placed(frames, group.leaves[0])
            )

        links = [link(group) for group in self._groups]
        links += [
            Link(each.name, holder, None) for each, holder in zip(self._held, holders, strict=True)
        ]
        is_steered = self.driven.is_free[self.joints["source"]]
        # A tip on a link that has spheres of its own is a name for a place, and touches nothing.
        covered = {own.carrier for own in links[: len(self._groups)]}
        links += map(link, self._tips)
        pairs = pairs_to_check(self.arm, links, is_steered, self._allowed)
        first_tip = len(links) - len(self._tips)
        is_real = np.array(
            [k < first_tip or own.carrier not in covered for k, own in enumerate(links)]
        )
        kept: Records = pairs[is_real[pairs["first"]] & is_real[pairs["second"]]]
        return kept


def placed(frames: Floats, spheres: Records) -> Floats:
    """`(P, K, 4)`: the `spheres` `(K,)` as rows, for the joints' `frames` `(P, J, 3, 4)`."""
    centres = np.empty((1, len(frames), 3 * len(spheres)))
    forward.place_spheres(np.arange(1), frames[None], spheres[None], 1.0, centres)
    radii = np.tile(spheres["radius"][:, None], (len(frames), 1, 1))
    return np.concatenate([centres.reshape(len(frames), -1, 3), radii], axis=2)
