"""What a benchmark task provides to the runner."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import BaseModel, ConfigDict, FiniteFloat, field_validator

import lexsteer as ls

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Settings = dict[str, Any]
"""How one method is run. It must survive a round trip through JSON."""


@dataclass(frozen=True)
class Episode:
    """Every method meets the same episodes.

    Attributes:
        index: Counts from 0.
        world_seed: Draws the world and the start. Repeats of an episode share it.
        noise_seed: Draws the policy's noise; new for each repeat.
    """

    index: int
    world_seed: int
    noise_seed: int


class Outcome(BaseModel):
    """What the robot really did in one episode, scored independently of the steering costs.

    Attributes:
        success: The task was done.
        violation: The top priority was broken.
        preference_cost: The second priority as executed; lower is better.
        decision_ms: The mean time of one decision, sampling included.
        failure: Why the episode failed, as one of a few short phrases. The report counts them.
        decision_times_ms: The time of every decision, for the 99th percentile over all episodes.
        path: The executed motion as `(x, y)` points, for pictures.
        metrics: Further figures, which are averaged and reported under their names.
        traces: Named series of numbers, which the report plots along their steps.
        group: The episode's scenario, and `split` its part of the data, such as the one that was
            held out. Each one's figures are also reported apart.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    success: bool
    violation: bool
    preference_cost: FiniteFloat
    decision_ms: FiniteFloat
    failure: str | None = None
    decision_times_ms: list[FiniteFloat] = []
    path: list[tuple[FiniteFloat, FiniteFloat]] = []
    metrics: dict[str, FiniteFloat] = {}
    traces: dict[str, list[FiniteFloat]] = {}
    group: str | None = None
    split: str | None = None

    @field_validator("success", "violation", "path", mode="before")
    @classmethod
    def _from_arrays(cls, value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else value


@dataclass(frozen=True)
class Method:
    """A way to run the policy. With several settings in `grid`, the best is found by tuning.

    `variant` is added to the best setting afterwards. Methods with one grid share its tuning.
    """

    name: str
    grid: Sequence[Settings]
    variant: Settings = field(default_factory=dict)


@dataclass(frozen=True)
class Arm:
    """One setting in a study: the point at `x` on the line `series`, in the plot `panel`."""

    panel: str
    series: str
    x: float
    settings: Settings


@dataclass(frozen=True)
class Study:
    """Further settings that are run, and reported apart from the main comparison.

    Attributes:
        name: A short name; `title` and `x_label` are for the report.
        episodes: How many episodes each arm runs, at most.
        least_repeats: The study repeats its episodes at least this often.
        trade_off: Also plot success against the preference cost.
    """

    name: str
    title: str
    x_label: str
    arms: Sequence[Arm]
    episodes: int
    least_repeats: int = 1
    trade_off: bool = False


class Task(ABC):
    """A world, a policy and its objectives. Each worker process makes one, with no arguments.

    Attributes:
        description: Shown at the top of the report.
        preference_label: What `preference_cost` measures.
        trace_label: What the outcomes' `traces` are.
        episodes: The default number of episodes.
        tuning_episodes: How many separate episodes each setting of a grid is tried on, at most.
        tuning_reference: The name of a method without a grid, which also runs on those episodes.
            Each setting's summary then has `episodes_lost`: those that only the reference won.
        compiles_by_default: Whether `compile` is set unless `--no-compile` is given.
        same_world: Whether all episodes look alike, so that their paths can share one picture.
        compile: Set by the runner from `--compile`; pass it on to the steerer, which then runs
            the costs and the decoder that are written in PyTorch through `torch.compile`.
    """

    description: ClassVar[str] = ""
    preference_label: ClassVar[str] = "Preference cost"
    trace_label: ClassVar[str] = "Traces"
    episodes: ClassVar[int] = 50
    tuning_episodes: ClassVar[int] = 20
    tuning_reference: ClassVar[str | None] = None
    compiles_by_default: ClassVar[bool] = False
    same_world: ClassVar[bool] = False
    compile = False

    @abstractmethod
    def methods(self) -> Sequence[Method]:
        """The methods to compare; see `standard_methods`."""

    @abstractmethod
    def run(self, settings: Settings, episode: Episode) -> Outcome:
        """Run one episode. The same arguments must give the same motion."""

    def check_policy(self, path: Path) -> None:
        """Refuse a `--policy` that cannot be run. Otherwise it is every setting's "policy"."""
        raise ls.InputError("This benchmark runs its own policy. Leave out --policy.")

    def draw(self, ax: "Axes", episode: Episode) -> None:  # noqa: B027
        """Draw the episode's world, under the paths."""

    def rank(self, summary: Mapping[str, Any]) -> tuple[float, ...]:
        """Tuning keeps the setting whose summary, as in results.json, ranks lowest."""
        return summary["violation_rate"], -summary["success_rate"], summary["preference_cost"]

    def studies(self, tuned: Mapping[str, Settings], *, sweeps: bool) -> Sequence[Study]:
        """Studies, given the settings of the methods that were run. `sweeps` asks for long ones."""
        return ()
