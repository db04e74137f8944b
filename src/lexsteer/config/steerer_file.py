"""The top level of a config file."""

from os import PathLike
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, Strict

from lexsteer.config.parts import COSTS, DECODERS, EDITS, RULES, PartBuilder
from lexsteer.engine.objective import Objective
from lexsteer.engine.steerer import Steerer
from lexsteer.yaml_files import YamlFile

Number = Annotated[float, Strict(), Field(allow_inf_nan=False)]


class _Objective(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    name: str
    cost: Any
    tolerance: Number = Field(0.0, ge=0)
    target: Number | None = None
    hard: bool = False
    guide: bool = True
    on: str = "path"
    steps: Any = None


class _Steerer(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format_version: Literal[1] = 1
    max_step: Number = Field(gt=0)
    objectives: list[Any] = Field(min_length=1)
    decoder: Any = None
    edit: Any = None
    rule: Any = None
    iterations: Annotated[int, Strict()] = Field(15, ge=0)
    max_deviation: Number | None = Field(None, gt=0)
    on_violation: Literal["raise", "hold", "best"] = "raise"
    compile: bool = False


def load_steerer(path: str | PathLike[str]) -> Steerer:
    """Build the steerer that a YAML file describes.

    A file may name costs of your own by import path, which runs that code. Load only files that
    you would trust as a script.
    """
    file = YamlFile(path)
    settings, parts = file.validate(_Steerer, file.content), PartBuilder(file)
    objectives = []
    for index, content in enumerate(settings.objectives):
        place = ("objectives", index)
        options = dict(file.validate(_Objective, content, place))
        options["cost"] = parts.build(options["cost"], (*place, "cost"), COSTS)
        options["steps"] = parts.row_range(options["steps"], (*place, "steps"))
        with parts.placed(place):
            objectives.append(Objective(**options))
    options = settings.model_dump(exclude={"format_version", "objectives"})
    for key, kinds in (("decoder", DECODERS), ("edit", EDITS), ("rule", RULES)):
        if key in settings.model_fields_set:
            options[key] = parts.build(getattr(settings, key), (key,), kinds)
    with parts.placed(("objectives",)):
        return Steerer(objectives, **options)
