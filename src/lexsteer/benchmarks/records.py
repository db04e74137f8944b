"""A run's folder: its settings, and one file for each finished episode."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from lexsteer import InputError
from lexsteer.benchmarks.task import Episode, Method, Outcome, Settings

FORMAT_VERSION = 1

Model = TypeVar("Model", bound=BaseModel)


class RunSettings(BaseModel):
    """All that decides a run's results. Runs that differ in any of it are never mixed."""

    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    lexsteer_version: str
    task: str
    methods: list[Method]
    episodes: int
    tuning_episodes: int
    repeats: int
    seed: int
    sweeps: bool
    compile: bool


class Job(BaseModel):
    """One episode of one setting. `group` names its method, its study, or its tuning grid."""

    model_config = ConfigDict(frozen=True)

    stage: Literal["tuning", "episodes", "studies"]
    group: str
    settings: Settings
    seed: int
    index: int
    repeat: int

    @property
    def episode(self) -> Episode:
        """The seeds. Tuning draws from a stream of its own, so it never sees a reported episode."""
        stream = (int(self.stage == "tuning"), self.index)
        world, noise = (
            int(np.random.SeedSequence(self.seed, spawn_key=key).generate_state(1)[0])
            for key in (stream, (*stream, self.repeat))
        )
        return Episode(self.index, world, noise)

    @property
    def file(self) -> Path:
        """Where its record lies in the run's folder. One place for each job: none counts twice."""
        name = f"{fingerprint(self.settings)}-{self.index:04d}-{self.repeat}.json"
        return Path(self.stage, self.group, name)


class Record(BaseModel):
    """A finished job: its outcome, or the reason that it crashed."""

    format_version: int = FORMAT_VERSION
    job: Job
    outcome: Outcome | None = None
    error: str | None = None


class RunFolder:
    """Opens a new run, or one with the same settings to resume it. Refuses any other folder."""

    def __init__(self, path: Path, settings: RunSettings) -> None:
        self.path = path
        manifest = path / "run.json"
        if manifest.exists():
            _refuse_if_different(_read(manifest, RunSettings), settings, path)
        elif path.exists() and (not path.is_dir() or any(path.glob("[!.]*"))):
            raise InputError(f"{path} holds something other than a run. Choose a new --out folder.")
        else:
            self.write("run.json", settings.model_dump_json(indent=2))

    def load(self, job: Job) -> Record | None:
        """The job's record, if it has been run."""
        file = self.path / job.file
        return _read(file, Record) if file.exists() else None

    def save(self, record: Record) -> None:
        """Keep a record."""
        self.write(record.job.file, record.model_dump_json())

    def write(self, name: str | Path, text: str) -> None:
        """Write a whole file or none, whenever the process is killed."""
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        partial = file.with_name(f".{file.name}.{os.getpid()}")
        with partial.open("w", encoding="utf-8") as stream:
            stream.write(text)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(file)


def fingerprint(value: Any) -> str:
    """A short name for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]


def _read(file: Path, model: type[Model]) -> Model:
    try:
        content = json.loads(file.read_bytes())
        version = content["format_version"]
        if version == FORMAT_VERSION:
            return model.model_validate(content)
    except (ValueError, KeyError, TypeError, ValidationError) as error:
        step = "Delete it to run that episode again" if model is Record else "Choose a new --out"
        raise InputError(f"{file} is damaged ({type(error).__name__}). {step}.") from error
    raise InputError(
        f"{file} has format version {version}, but lexsteer reads {FORMAT_VERSION}. Upgrade it."
    )


def _refuse_if_different(stored: RunSettings, wanted: RunSettings, path: Path) -> None:
    differences = []
    for (name, old), (_, new) in zip(stored, wanted, strict=True):
        if name == "methods" and old != new:
            names = [method.name for method in old]
            same_names = names == [method.name for method in new]
            differences.append("the methods' settings" if same_names else f"methods {names}")
        elif old != new:
            differences.append(f"{name} {old}, not {new}")
    if differences:
        raise InputError(
            f"{path} holds a run with other settings: {'; '.join(differences)}. "
            "Repeat its settings to resume it, or choose a new --out folder."
        )
