"""A whole benchmark: tune the baselines, compare the methods, run the studies, and report."""

import json
from collections.abc import Iterable, Sequence
from concurrent.futures import CancelledError, as_completed
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from rich.markup import escape
from rich.progress import Progress

import lexsteer as ls
from lexsteer.benchmarks.records import (
    FORMAT_VERSION,
    Job,
    Record,
    RunFolder,
    RunSettings,
    fingerprint,
)
from lexsteer.benchmarks.report.page import render
from lexsteer.benchmarks.runner.statistics import (
    episodes_lost,
    paired_differences,
    summarise,
    summarise_apart,
)
from lexsteer.benchmarks.runner.tasks import check_names, load_task
from lexsteer.benchmarks.runner.workers import Workers, open_workers, run_job
from lexsteer.benchmarks.task import Settings, Study, Task

MAX_RECORDS = 1_000_000


def plan_run(
    task_name: str,
    *,
    methods: Sequence[str] | None = None,
    episodes: int | None = None,
    tuning_episodes: int | None = None,
    repeats: int = 1,
    seed: int = 0,
    sweeps: bool = False,
    compile: bool | None = None,
    policy: Path | None = None,
) -> RunSettings:
    """Fill in the task's defaults. A run of few episodes also tunes on no more than those."""
    task = load_task(task_name)
    offered = task.methods()
    names = [method.name for method in offered]
    check_names(names, "method")
    if unknown := [name for name in methods or () if name not in names]:
        raise ls.InputError(f"{task_name} has no method {unknown[0]!r}. It has {', '.join(names)}.")
    chosen = [method for method in offered if methods is None or method.name in methods]
    if not chosen or not all(method.grid for method in chosen):
        raise ls.InputError(f"{task_name} needs at least one method, each with some settings.")
    if policy is not None:
        task.check_policy(policy)
        own = {"policy": str(policy.resolve())}
        chosen = [replace(method, grid=[row | own for row in method.grid]) for method in chosen]
    episodes = episodes or task.episodes
    if episodes * repeats * len(chosen) > MAX_RECORDS:
        raise ls.InputError(f"That is more than {MAX_RECORDS:,} episodes. Split it over seeds.")
    try:
        return RunSettings(
            lexsteer_version=ls.__version__,
            task=task_name,
            methods=_as_stored([{**vars(method), "grid": list(method.grid)} for method in chosen]),
            episodes=episodes,
            tuning_episodes=tuning_episodes or min(episodes, task.tuning_episodes),
            repeats=repeats,
            seed=seed,
            sweeps=sweeps,
            compile=task.compiles_by_default if compile is None else compile,
        )
    except ValidationError as error:
        found = error.errors()[0]["input"]
        raise ls.InputError(f"Each setting in a method's grid must be a dict: {found!r}") from error


def default_folder(settings: RunSettings) -> Path:
    """A folder named for the settings, so the same command resumes and no other collides."""
    return Path("runs", f"{settings.task.rpartition(':')[2]}-{fingerprint(settings.model_dump())}")


def run_benchmark(
    settings: RunSettings,
    out: Path,
    progress: Progress,
    *,
    scheduler: str | None = None,
    workers: int | None = None,
) -> dict[str, Any]:
    """Run whatever `out` still lacks, write results.json and report.html, and return the first."""
    task = load_task(settings.task)
    folder = RunFolder(out, settings)
    with open_workers(scheduler, workers) as pool:
        run = _Run(task, settings, folder, pool, progress)
        tuning = run.tune()
        best = {name: summaries[0]["settings"] for name, summaries in tuning.items()}
        tuned = {m.name: best.get(m.name, m.grid[0]) | m.variant for m in settings.methods}
        batches = [
            run.jobs("episodes", *pair, settings.episodes, settings.repeats)
            for pair in tuned.items()
        ]
        records = dict(zip(tuned, run.complete("Comparing", batches), strict=True))
        studies = task.studies(tuned, sweeps=settings.sweeps)
        check_names([study.name for study in studies], "study")
        studied = {study.name: run.study(study) for study in studies}

    reference = "scale-free" if "scale-free" in records else list(records)[-1]
    results = {
        "format_version": FORMAT_VERSION,
        "settings": settings.model_dump(exclude={"methods", "format_version"}),
        "methods": {
            name: {
                **summarise(records[name]),
                **summarise_apart(records[name]),
                "settings": tuned[name],
            }
            for name in tuned
        },
        "reference": reference,
        "reference_minus": {
            name: paired_differences(records[reference], own)
            for name, own in records.items()
            if name != reference
        },
        "tuning": tuning,
        "studies": studied,
    }
    folder.write("results.json", json.dumps(results, indent=2))
    folder.write("report.html", render(task, results, records))
    return results


@dataclass(frozen=True)
class _Run:
    task: Task
    settings: RunSettings
    folder: RunFolder
    pool: Workers
    progress: Progress

    def jobs(
        self, stage: Any, group: str, setting: Settings, episodes: int, repeats: int
    ) -> list[Job]:
        setting, seed = _as_stored(setting), self.settings.seed
        return [
            Job(stage=stage, group=group, settings=setting, seed=seed, index=index, repeat=repeat)
            for index, repeat in product(range(episodes), range(repeats))
        ]

    def tune(self) -> dict[str, list[dict[str, Any]]]:
        """For each method that has a grid: the summary of every setting, the best first."""
        tunable = [method for method in self.settings.methods if len(method.grid) > 1]
        trials = [(method, setting) for method in tunable for setting in method.grid]
        batches = [
            self.jobs("tuning", fingerprint(method.grid), setting, self.settings.tuning_episodes, 1)
            for method, setting in trials
        ]
        tuning: dict[str, list[dict[str, Any]]] = {method.name: [] for method in tunable}
        reference = self._tuning_reference() if tunable else None
        for (method, setting), records in zip(
            trials, self.complete("Tuning", batches), strict=True
        ):
            lost = {"episodes_lost": episodes_lost(records, reference)} if reference else {}
            tuning[method.name].append({**summarise(records), **lost, "settings": setting})
        return {name: sorted(summaries, key=self._rank) for name, summaries in tuning.items()}

    def _tuning_reference(self) -> list[Record] | None:
        name = self.task.tuning_reference
        if name is None:
            return None
        grids = {method.name: method.grid for method in self.task.methods()}
        if name not in grids:
            raise ls.InputError(f"The task's tuning_reference {name!r} is none of its methods.")
        jobs = self.jobs("tuning", name, grids[name][0], self.settings.tuning_episodes, 1)
        return self.complete("Tuning's reference", [jobs])[0]

    def study(self, study: Study) -> dict[str, Any]:
        episodes = min(study.episodes, self.settings.episodes)
        repeats = max(study.least_repeats, self.settings.repeats)
        batches = [
            self.jobs("studies", study.name, arm.settings, episodes, repeats) for arm in study.arms
        ]
        records = self.complete(f"Study: {study.name}", batches)
        arms = [
            {**vars(arm), **summarise(own)} for arm, own in zip(study.arms, records, strict=True)
        ]
        return {
            "title": study.title,
            "x_label": study.x_label,
            "trade_off": study.trade_off,
            "arms": arms,
        }

    def complete(self, label: str, batches: list[list[Job]]) -> list[list[Record]]:
        """The records of every batch of jobs, running those that the folder does not hold."""
        jobs = {job.file: job for batch in batches for job in batch}
        records = {file: record for file, job in jobs.items() if (record := self.folder.load(job))}
        if jobs:
            note = f" ({len(records)} of {len(jobs)} already done)" if records else ""
            bar = self.progress.add_task(
                escape(label + note), total=len(jobs), completed=len(records)
            )
            for record in self._run(job for file, job in jobs.items() if file not in records):
                self.folder.save(record)
                records[record.job.file] = record
                self.progress.advance(bar)
        return [[records[job.file] for job in batch] for batch in batches]

    def _run(self, jobs: Iterable[Job]) -> Iterable[Record]:
        task, compile = self.settings.task, self.settings.compile
        futures = {self.pool.executor.submit(run_job, task, compile, job): job for job in jobs}
        for future in as_completed(futures):
            try:
                yield future.result()
            except self.pool.death:
                reason = "The worker process died each time that it ran this episode."
                yield Record(job=futures[future], error=reason)
            except CancelledError as error:
                raise ls.LexsteerError(
                    "The scheduler went away. Finished episodes are saved: run again to resume."
                ) from error

    def _rank(self, summary: dict[str, Any]) -> tuple[float, ...]:
        measured = summary["preference_cost"] is not None
        return summary["crashes"], *(self.task.rank(summary) if measured else ())


def _as_stored(value: Any) -> Any:
    """`value` as it comes back from a file, so that a resumed run sees the same."""
    try:
        return json.loads(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise ls.InputError(
            f"Settings may hold only finite numbers, text and lists: {error}."
        ) from error
