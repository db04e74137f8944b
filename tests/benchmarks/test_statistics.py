import numpy as np
import pytest
from scipy import stats

from lexsteer.benchmarks import Outcome
from lexsteer.benchmarks.records import Job, Record
from lexsteer.benchmarks.runner.statistics import paired_differences, summarise


def records(costs):
    """One record for each entry of `costs` (episodes, repeats); a negative cost is a violation."""
    return [
        Record(
            job=Job(stage="episodes", group="m", settings={}, seed=0, index=index, repeat=repeat),
            outcome=Outcome(success=True, violation=cost < 0, preference_cost=cost, decision_ms=1),
        )
        for (index, repeat), cost in np.ndenumerate(costs)
    ]


def test_rates_have_wilson_intervals():
    costs = np.random.default_rng(0).normal(size=(30, 1))
    intervals = summarise(records(costs))["intervals"]
    for name, count in (("violation_rate", int((costs < 0).sum())), ("success_rate", 30)):
        expected = stats.binomtest(count, 30).proportion_ci(method="wilson")
        assert intervals[name] == pytest.approx([expected.low, expected.high])


def test_differences_are_paired_and_repeats_are_not_independent():
    random = np.random.default_rng(0)
    first = 10 * random.normal(size=(12, 1)) + random.normal(size=(12, 3))
    second = first + 0.5 + random.normal(size=(12, 3))
    expected = stats.ttest_rel(first.mean(1), second.mean(1)).confidence_interval()
    found = paired_differences(records(first), records(second))["preference_cost"]
    assert found["interval"] == pytest.approx([expected.low, expected.high])
    spread = summarise(records(first))["spread_over_repeats"]["preference_cost"]
    assert spread == pytest.approx(first.mean(0).std(ddof=1))
