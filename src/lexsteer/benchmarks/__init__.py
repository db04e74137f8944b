"""Compare steering methods on a task: the built-in ones, or your own subclass of `Task`."""

from lexsteer.benchmarks.methods import Controller, standard_methods
from lexsteer.benchmarks.task import Arm, Episode, Method, Outcome, Settings, Study, Task

__all__ = [
    "Arm",
    "Controller",
    "Episode",
    "Method",
    "Outcome",
    "Settings",
    "Study",
    "Task",
    "standard_methods",
]
