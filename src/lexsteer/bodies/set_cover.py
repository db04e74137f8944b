"""Picking few balls that hold some places. Balls are rows of centre and radius."""

import numpy as np
import scipy

from lexsteer.core.arrays import Flags, Floats, Indices

_BALLS_TRIED, _PLACES_COUNTED, _PASSES = 150, 1500, 4


def fewest_balls(offered: Floats, places: Floats) -> Floats:
    """Some of the `offered` balls `(N, 4)`, which hold all `places` `(P, 3)` that any of them can.

    They are picked greedily, from the far corners inwards. Then each in turn is exchanged for one
    that does its own work and more of its neighbours', until some of those have none left.
    """
    if not len(places):
        return offered[:0]
    choice = _Choice(offered, places)
    counts, picks = np.zeros(len(places), np.int64), []
    for place in np.linalg.norm(places - places.mean(axis=0), axis=1).argsort()[::-1]:
        if not counts[place]:
            ball = choice.best(np.array([place]), 1.0 * (counts == 0))
            picks.append((ball, held := choice.held_by(ball)))
            counts[held] += 1

    for _ in range(_PASSES):
        picks.sort(key=lambda pick: -int((counts[pick[1]] == 1).sum()))
        for _ in range(len(picks)):
            ball, held = picks.pop()
            counts[held] -= 1
            if len(own := held[counts[held] == 0]):
                worth = np.zeros(len(places))
                for _, others in picks:
                    alone = others[counts[others] == 1]
                    worth[alone] = 1 / max(len(alone), 1)
                if (other := choice.best(own, worth)) >= 0:
                    ball, held = other, choice.held_by(other)
                picks.insert(0, (ball, held))
                counts[held] += 1
    return offered[[ball for ball, _ in picks]]


class _Choice:
    def __init__(self, offered: Floats, places: Floats) -> None:
        self._centres, self._radii, self._places = offered[:, :3], offered[:, 3], places
        self._lifts = (self._centres**2).sum(axis=1) - self._radii * np.abs(self._radii)
        self._rng = np.random.default_rng(0)

    def held_by(self, ball: int) -> Indices:
        return np.flatnonzero(self._holds(np.array([ball]), slice(None))[0])

    def best(self, needed: Indices, worth: Floats) -> int:
        """A ball that holds the `needed` places, and the most `worth` `(P,)` besides.

        For one place that none holds, it is the nearest. For several, it is then -1.
        """
        own = self._places[needed]
        excess = self._lifts - self._centres @ (2 * own[0]) + own[0] @ own[0]
        balls = np.flatnonzero(excess <= max(excess.min(), 0))
        if len(needed) > 1:
            outermost = needed[np.concatenate([own.argmin(axis=0), own.argmax(axis=0)])]
            balls = balls[self._holds(balls, outermost).all(axis=1)]
        # Larger balls are likelier to hold the most.
        chances = self._radii[balls] ** 8 * self._rng.random(len(balls)) ** 2
        balls = balls[chances.argsort()[-_BALLS_TRIED:]]
        balls = balls[self._holds(balls, needed).all(axis=1)] if len(needed) > 1 else balls
        if not len(balls):
            return -1
        near = np.flatnonzero(worth)
        distances = scipy.spatial.distance.cdist(own[:1], self._places[near])[0]
        near = near[distances <= 2 * self._radii[balls].max()]
        near = near[:: 1 + len(near) // _PLACES_COUNTED]
        return int(balls[(self._holds(balls, near) @ worth[near]).argmax()])

    def _holds(self, balls: Indices, places: Indices | slice) -> Flags:
        squares = scipy.spatial.distance.cdist(
            self._centres[balls], self._places[places], "sqeuclidean"
        )
        return np.asarray(squares <= self._radii[balls, None] ** 2)
