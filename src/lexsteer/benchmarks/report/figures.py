"""The report's pictures, each as a PNG data address."""

import base64
import io
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lexsteer.benchmarks.records import Record
from lexsteer.benchmarks.task import Task
from lexsteer.text import printable

_GOOD, _BAD, _UNFINISHED = "#0b4f8a", "#d1495b", "#e0a100"
_MARKERS = "os^Dv<>"
_SAMPLE_WORLDS = 4
_MAX_OVERLAID = 200


def method_paths(task: Task, records: Sequence[Record]) -> str:
    """One method's executed paths: all in one world, or else the first few in a world each."""
    firsts = [record for record in records if record.job.repeat == 0]
    groups = [firsts[:_MAX_OVERLAID]] if task.same_world else [[r] for r in firsts[:_SAMPLE_WORLDS]]
    return _worlds(task, groups, [""] * len(groups))


def episode_paths(task: Task, records: Sequence[Record]) -> str:
    """Each record in its own world, titled with its number and preference cost."""
    titles = [
        f"episode {record.job.index}: {record.outcome.preference_cost:.3g}"
        for record in records
        if record.outcome
    ]
    return _worlds(task, [[record] for record in records], titles)


def traces(records: Mapping[str, Sequence[Record]]) -> str | None:
    """For each method, each trace's median along its steps, within its 10th to 90th percentile."""
    series: dict[str, dict[str, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    for method, own in records.items():
        for outcome in filter(None, (record.outcome for record in own)):
            for name, values in outcome.traces.items():
                series[method][name].append(values)
    if not series:
        return None
    figure, axes = _grid(1, len(series))
    for ax, (method, named) in zip(axes[0], series.items(), strict=True):
        for name, rows in named.items():
            padded = np.full((len(rows), max(map(len, rows))), np.nan)
            for row, values in zip(padded, rows, strict=True):
                row[: len(values)] = values
            low, middle, high = np.nanpercentile(padded, (10, 50, 90), axis=0)
            ax.plot(middle, ".-", label=name)
            ax.fill_between(range(len(middle)), low, high, alpha=0.2)
        ax.set(title=method, xlabel="step")
        ax.legend(fontsize="small")
    return _encoded(figure)


def study(results: Mapping[str, Any], preference_label: str) -> str:
    """A study's measures along its x axis, with one column for each panel."""
    panels: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for arm in results["arms"]:
        panels[arm["panel"]][arm["series"]].append(arm)
    labels = {
        "success_rate": "success rate",
        "violation_rate": "violation rate",
        "preference_cost": preference_label,
    }
    figure, axes = _grid(len(labels) + results["trade_off"], len(panels), sharey="row")
    for column, (panel, lines) in zip(axes.T, panels.items(), strict=True):
        for number, (name, arms) in enumerate(lines.items()):
            values = {
                key: np.array([arm[key] for arm in arms], dtype=float) for key in (*labels, "x")
            }
            # Open markers that shrink, so that lines which coincide all stay visible.
            style: dict[str, Any] = {
                "marker": _MARKERS[number % len(_MARKERS)],
                "fillstyle": "none",
            }
            style |= {"markersize": max(10 - 2 * number, 4), "label": name}
            for ax, key in zip(column, labels, strict=False):
                ax.plot(values["x"], values[key], **style)
            if results["trade_off"]:
                column[-1].plot(
                    1 - values["preference_cost"], values["success_rate"], ls="", **style
                )
        places = [arm["x"] for arms in lines.values() for arm in arms]
        for ax, label in zip(column, labels.values(), strict=False):
            _scale_x(ax, places)
            ax.set(xlabel=results["x_label"], ylabel=label)
        if results["trade_off"]:
            column[-1].set(xlabel=f"1 - {preference_label.lower()}", ylabel="success rate")
        column[0].set_title(panel)
        column[0].legend(fontsize="small")
    for row in axes[:2]:
        row[0].set_ylim(-0.05, 1.05)
    return _encoded(figure)


def _scale_x(ax: Axes, places: Sequence[float]) -> None:
    """Logarithmic if the places span decades, with room for a zero."""
    positive = [place for place in places if place > 0]
    if not positive or max(positive) < 100 * min(positive):
        return
    if len(positive) == len(places):
        ax.set_xscale("log")
    else:
        ax.set_xscale("symlog", linthresh=min(positive))


def _worlds(task: Task, groups: Sequence[Sequence[Record]], titles: Sequence[str]) -> str:
    figure, axes = _grid(1, len(groups), width=2.6)
    for ax, group, title in zip(axes[0], groups, titles, strict=True):
        task.draw(ax, group[0].job.episode)
        for outcome in filter(None, (record.outcome for record in group)):
            colour = _BAD if outcome.violation else _GOOD if outcome.success else _UNFINISHED
            ax.plot(*np.reshape(outcome.path, (-1, 2)).T, color=colour, lw=1.1, zorder=4)
        ax.set_title(title, fontsize="small")
    return _encoded(figure)


def _grid(rows: int, columns: int, *, width: float = 3.6, **options: Any) -> tuple[Figure, Any]:
    figure = Figure(figsize=(width * columns, 2.6 * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def _encoded(figure: Figure) -> str:
    for ax in figure.axes:  # Users' text stays text: dollar signs must not start a formula.
        legend = ax.get_legend()
        for text in (
            ax.title,
            ax.xaxis.label,
            ax.yaxis.label,
            *(legend.get_texts() if legend else ()),
        ):
            text.set_parse_math(False)
            text.set_text(printable(text.get_text()))
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=100, bbox_inches="tight")
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
