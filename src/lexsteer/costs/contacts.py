"""Contacts that do not count, such as a hand's with what it grasps."""

from collections.abc import Sequence

import numpy as np

from lexsteer.core import checks
from lexsteer.core.arrays import Indices, Records
from lexsteer.core.context import FromContext
from lexsteer.core.cost import Level
from lexsteer.core.errors import InputError

_MOST_LINKS = 63  # Each has one bit.


class Contacts:
    """A cost's `allow`: pairs of a link, and another link or the name of some obstacles."""

    def __init__(self, allow: Sequence[tuple[str, str]] | FromContext) -> None:
        self._source = allow if isinstance(allow, FromContext) else _checked(allow)

    def read(self, level: Level) -> list[tuple[str, str]]:
        """The pairs in this call."""
        if not isinstance(self._source, FromContext):
            return self._source
        is_there = level.context.has(self._source, level.owner)
        return _checked(level.context.entries[self._source.key] if is_there else None)

    @staticmethod
    def apply(
        allowed: list[tuple[str, str]],
        level: Level,
        names: list[tuple[object, range]],
        are_all_names: bool,
        links: Indices,
        table: Records,
        pairs: Records | None,
    ) -> tuple[Records, Records | None]:
        """The obstacles' `table` and the links' `pairs`, with the `allowed` contacts left out.

        It gives bits to the `links` `(L, 2)`. `names` are the obstacles'; unless they
        `are_all_names`, others may come in a later call.
        """
        if (body := level.output.body) is None:
            raise InputError(f"{level.owner}: allow names links, but the decoder has no body.")
        roots = body.arcs.spheres[0, body.roots]
        own = np.array([body.links[point] for point in roots["first"]])
        known = list(dict.fromkeys([*body.links, *body.absent]))
        table, bits = table.copy(), {link: 1 << k for k, link in enumerate(dict(allowed))}
        for link, other in allowed:
            checks.one_of(link, f"{level.owner}: the first of each pair in allow", known)
            if are_all_names and other not in known:
                choices = [*known, *(str(name) for name, _ in names)]
                checks.one_of(other, f"{level.owner}: the second of each pair in allow", choices)
            is_link, is_other = own == link, own == other
            # A tip is no part of its own, and may go wherever the link that it is fixed to may.
            is_tip = (roots["radius"] == 0) & np.isin(roots["carrier"], roots["carrier"][is_link])
            links[is_link | is_tip, 1] |= bits[link]
            for name, numbers in names:
                if str(name) == other:
                    table["allowed"][:, numbers.start : numbers.stop] |= bits[link]
            if pairs is not None:
                first, second = pairs["first"], pairs["second"]
                pairs = pairs[
                    ~(is_link[first] & is_other[second] | is_link[second] & is_other[first])
                ]
        return table, pairs


def _checked(allow: object) -> list[tuple[str, str]]:
    pairs = () if allow is None else allow
    if not isinstance(pairs, list | tuple) or not all(
        isinstance(pair, list | tuple) and [type(name) for name in pair] == [str, str]
        for pair in pairs
    ):
        raise InputError(f'allow must list pairs of names, like [("hand", "cup")]: {allow!r:.80}.')
    if len(dict(pairs)) > _MOST_LINKS:
        raise InputError(f"allow may name {_MOST_LINKS} links first in a pair. Name fewer.")
    return [(link, other) for link, other in pairs]
