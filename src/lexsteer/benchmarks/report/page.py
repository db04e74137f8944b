"""Fills the report's template."""

from collections.abc import Mapping, Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from lexsteer.benchmarks.records import Record
from lexsteer.benchmarks.report import figures, formats
from lexsteer.benchmarks.task import Task
from lexsteer.text import printable

_WORST_SHOWN = 4
_CRASHES_SHOWN = 20


def render(task: Task, results: Mapping[str, Any], records: Mapping[str, Sequence[Record]]) -> str:
    """The page for `results`, as in results.json, and each method's records."""
    environment = Environment(
        loader=PackageLoader("lexsteer.benchmarks.report", "."),
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
    )
    environment.filters |= {
        f.__name__: f for f in (formats.percent, formats.number, formats.settings)
    }
    drawable = {
        method: own
        for method, own in records.items()
        if any(record.outcome and record.outcome.path for record in own)
    }
    summaries = results["methods"].values()
    crashes = [record for own in records.values() for record in own if record.error]
    return environment.get_template("report.html.j2").render(
        task=task,
        results=results,
        metrics=list({name: None for summary in summaries for name in summary["metrics"]}),
        failures=list({name: None for summary in summaries for name in summary["failures"]}),
        paths={method: figures.method_paths(task, own) for method, own in drawable.items()},
        worst={
            method: figures.episode_paths(task, _worst(own)) for method, own in drawable.items()
        },
        traces=figures.traces(records),
        studies={
            name: figures.study(study, task.preference_label)
            for name, study in results["studies"].items()
            if study["arms"]
        },
        crashes=crashes[:_CRASHES_SHOWN],
        crash_count=len(crashes),
    )


def _shown(value: Any) -> Any:
    """Users' text with its control characters spelt out. Tracebacks keep their lines."""
    if hasattr(value, "__html__"):  # The template's own macros.
        return value
    return "\n".join(map(printable, str(value).split("\n")))


def _worst(records: Sequence[Record]) -> list[Record]:
    """Violations first, then other failures, then the highest preference costs."""
    badness = {
        index: (outcome.violation, not outcome.success, outcome.preference_cost)
        for index, record in enumerate(records)
        if (outcome := record.outcome)
    }
    ranked = sorted(badness, key=badness.__getitem__, reverse=True)
    return [records[index] for index in ranked[:_WORST_SHOWN]]
