"""Means, 95% confidence intervals and paired differences.

Repeats of an episode share its world, so they are averaged first: the episode is the sampling unit.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean, median, stdev
from typing import Any

import numpy as np
from scipy import stats

from lexsteer.benchmarks.records import Record

Measure = Callable[[Record], float | None]

# A crash counts against success. Nothing else is known of it, so it is left out of the rest.
MEASURES: dict[str, Measure] = {
    "success_rate": lambda record: bool(record.outcome and record.outcome.success),
    "violation_rate": lambda record: record.outcome.violation if record.outcome else None,
    "preference_cost": lambda record: record.outcome.preference_cost if record.outcome else None,
}
_RATES = ("success_rate", "violation_rate")


def summarise(records: Sequence[Record]) -> dict[str, Any]:
    """One setting's figures, as results.json holds them. A figure that nothing measured is None."""
    outcomes = [record.outcome for record in records if record.outcome]
    summary: dict[str, Any] = {
        "episodes": len({record.job.index for record in records}),
        "repeats": len({record.job.repeat for record in records}),
        "crashes": len(records) - len(outcomes),
        "intervals": {},
        "spread_over_repeats": {},
    }
    for name, measure in MEASURES.items():
        values = list(_means_by("index", records, measure).values())
        summary[name] = fmean(values) if values else None
        summary["intervals"][name] = _wilson(values) if name in _RATES else _student(values)
        repeats = list(_means_by("repeat", records, measure).values())
        summary["spread_over_repeats"][name] = stdev(repeats) if len(repeats) > 1 else None
    # The median, so that a worker's first episode, which loads or compiles, does not count.
    times = [outcome.decision_ms for outcome in outcomes]
    summary["decision_ms"] = median(times) if times else None
    every_time = [time for outcome in outcomes for time in outcome.decision_times_ms]
    summary["decision_p99_ms"] = float(np.percentile(every_time, 99)) if every_time else None
    failures = Counter(outcome.failure for outcome in outcomes if outcome.failure)
    summary["failures"] = dict(failures.most_common())
    metrics = defaultdict(list)
    for outcome in outcomes:
        for name, value in outcome.metrics.items():
            metrics[name].append(value)
    summary["metrics"] = {name: fmean(values) for name, values in metrics.items()}
    return summary


def summarise_apart(records: Sequence[Record]) -> dict[str, Any]:
    """The `groups` and the `splits` of one setting, if its outcomes name any."""
    apart: dict[str, dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        for key in ("group", "split"):
            if (name := getattr(record.outcome, key, None)) is not None:
                apart[f"{key}s"][name].append(record)
    return {
        key: {name: summarise(own) for name, own in named.items()} for key, named in apart.items()
    }


def paired_differences(first: Sequence[Record], second: Sequence[Record]) -> dict[str, Any]:
    """Each measure of `first` minus `second`, episode by episode: its mean and interval."""
    differences = {}
    for name, measure in MEASURES.items():
        ours, theirs = (_means_by("index", records, measure) for records in (first, second))
        gaps = [ours[index] - theirs[index] for index in ours if index in theirs]
        differences[name] = {"mean": fmean(gaps) if gaps else None, "interval": _student(gaps)}
    return differences


def episodes_lost(records: Sequence[Record], reference: Sequence[Record]) -> int:
    """How many episodes went worse in `records` than in `reference`."""
    ours, theirs = (
        _means_by("index", own, MEASURES["success_rate"]) for own in (records, reference)
    )
    return sum(ours[index] < theirs[index] for index in ours)


def _means_by(field: str, records: Sequence[Record], measure: Measure) -> dict[int, float]:
    groups = defaultdict(list)
    for record in records:
        if (value := measure(record)) is not None:
            groups[getattr(record.job, field)].append(value)
    return {key: fmean(values) for key, values in groups.items()}


def _student(values: Sequence[float]) -> list[float] | None:
    if len(values) < 2:
        return None
    margin = float(stats.t.ppf(0.975, len(values) - 1) * stdev(values) / len(values) ** 0.5)
    return [fmean(values) - margin, fmean(values) + margin]


def _wilson(shares: Sequence[float]) -> list[float] | None:
    """Unlike Student's, it stays wide at 0% and 100%. SciPy's own needs whole counts."""
    if not shares:
        return None
    rate, prior = fmean(shares), float(stats.norm.ppf(0.975)) ** 2 / len(shares)
    margin = (prior * rate * (1 - rate) + prior**2 / 4) ** 0.5
    low, high = ((rate + prior / 2 + sign * margin) / (1 + prior) for sign in (-1, 1))
    return [max(low, 0.0), min(high, 1.0)]
