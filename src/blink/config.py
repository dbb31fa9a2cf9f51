"""A study's whole configuration, checked before anything runs."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BaseModel,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    model_validator,
)

from blink.conditions import Condition, ModelEntry, inherit
from blink.data.settings import DatasetSettings, PromptSettings
from blink.errors import BlinkError
from blink.files import digest
from blink.generation.settings import GenerationSettings
from blink.grading.settings import GradingSettings
from blink.monitor.settings import MonitorSettings
from blink.settings import Settings, first_problem, merge, unknown_key
from blink.stats.settings import AnalysisSettings

NAME = r"[A-Za-z0-9][A-Za-z0-9_.+-]*"
Name = Annotated[str, Field(pattern=f"^{NAME}$", max_length=100, coerce_numbers_to_str=True)]


class StudySettings(Settings):
    name: Name
    """The folder under results/ and reports/. For other cells than the paper's, the file's name."""
    models: list[Name] = Field(min_length=1)
    """Names from the `models` catalogue."""
    datasets: list[Name] = Field(min_length=1)
    """Names from the `datasets` catalogue."""
    calibration: Name
    """The data set, with boxes, that layers are chosen on."""
    baseline: Name | None = None
    """One of `models`, which the others are compared with."""
    same_words: bool = True
    """Also replay the baseline's responses through each other model's weights."""
    grounding_layers: PositiveInt = 6
    """How many layers calibration selects: the k of Eq. 3."""
    shard_size: PositiveInt = 500
    """A cell with more items than this is split into separate jobs."""


class VerifySettings(Settings):
    samples: NonNegativeInt = 2
    """Items of each cell to check, besides one with several pictures. 0 turns the check off."""


class RelianceSettings(Settings):
    samples: NonNegativeInt | Literal["all"] = 50
    """Questions of each cell whose reliance is measured. 0 turns it off."""


class BlindfoldSettings(Settings):
    samples: NonNegativeInt = 0
    """Items of each cell to replay with the image hidden. 0 turns the stage off."""


class Config(Settings):
    study: StudySettings
    models: dict[Name, ModelEntry]
    datasets: dict[Name, DatasetSettings]
    prompts: PromptSettings = PromptSettings()
    generation: GenerationSettings = GenerationSettings()
    verify: VerifySettings = VerifySettings()
    reliance: RelianceSettings = RelianceSettings()
    blindfold: BlindfoldSettings = BlindfoldSettings()
    grading: GradingSettings = GradingSettings()
    signals: list[Path] = []  # noqa: RUF012
    """Python files that define signals of your own, with `@blink.signal`."""
    analysis: AnalysisSettings = AnalysisSettings()
    monitor: MonitorSettings = MonitorSettings()

    @model_validator(mode="after")
    def _study_is_possible(self) -> Self:
        study = self.study
        _choose("study.models", study.models, self.models)
        _choose("study.datasets", study.datasets, self.datasets)
        others = [name for name in study.datasets if name != study.calibration]
        _choose("study.calibration", [study.calibration, *others], self.datasets)
        for name in study.datasets:
            if not self.datasets[name].has_answers:
                raise ValueError(f"study.datasets: {name} has no answers, so can only calibrate")
        if study.baseline is not None:
            _choose("study.baseline", [study.baseline], study.models)
        served: dict[Any, Any] = {}
        for name in study.models:
            try:
                condition = self.condition(name)
            except ValidationError as error:
                section = "prompts" if error.title == PromptSettings.__name__ else "generation"
                raise ValueError(f"models.{name}.{section}.{first_problem(error)}") from None
            if self.monitor.budget == "resample" and condition.generation.responses < 2:
                raise ValueError(
                    "monitor.budget: `resample` learns from several responses to each item, so "
                    "set `generation.responses` to 2 or more"
                )
            condition.generation.check_engine_for(condition.model)
            if condition.generation.engine == "server":
                server, weights = condition.generation.server, condition.model.checkpoint
                if served.setdefault((server.url, server.model), weights) != weights:
                    raise ValueError(
                        "generation.engine: a server holds one model, and study.models has more. "
                        f"Give models.{name} a `generation: {{server: ...}}` of its own"
                    )
        return self

    def condition(self, model: str) -> Condition:
        return Condition.of(self.models[model], self.generation, self.prompts)


def load(overlay: Mapping[str, Any], shipped: Mapping[str, Any], stem: str = "") -> Config:
    """`overlay` holds what differs from the `shipped` configuration. `stem` is its file's name."""
    # A section whose lines are all commented out is null.
    sections = {name: value for name, value in overlay.items() if value is not None}
    merged = merge(shipped, sections)
    if isinstance(merged["models"], Mapping):
        merged["models"] = inherit(merged["models"])
    try:
        config = Config.model_validate(merged)
    except ValidationError as error:
        problems = "\n".join(f"  {_explain(problem)}" for problem in error.errors())
        raise BlinkError(f"The configuration is not valid:\n{problems}") from None
    study, usual = config.study, shipped["study"]
    same_cells = (study.models, study.datasets) == (usual["models"], usual["datasets"])
    if same_cells or "name" in sections["study"]:
        return config
    named = study.model_copy(update={"name": _own_name(stem or study.models[0], usual["name"])})
    return config.model_copy(update={"study": named})


def _own_name(wanted: str, taken: str) -> str:
    """A valid name that differs for each `wanted`, and is never the shipped study's."""
    if re.fullmatch(NAME, wanted) and len(wanted) <= 100 and wanted.lower() != taken:
        return wanted
    return "-".join([*re.findall("[A-Za-z0-9]+", wanted[:80]), digest(wanted)[:6]])


def _choose(where: str, chosen: list[str], catalogue: Collection[str]) -> None:
    for name in chosen:
        if name not in catalogue:
            raise ValueError(f"{where}: unknown name {name!r}; there are {', '.join(catalogue)}")
        # Some file systems ignore letter case, and the two would share a folder.
        if [other.lower() for other in chosen].count(name.lower()) > 1:
            raise ValueError(f"{where}: {name!r} is there twice")


def _explain(problem: Any) -> str:
    path = [str(part) for part in problem["loc"] if part != "[key]"]
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "string_pattern_mismatch":
        message = "a name is letters, digits and _.+-, and starts with a letter or digit"
    elif problem["type"] == "extra_forbidden":
        message = unknown_key(path[-1], _keys(path[:-1]))
    return f"{'.'.join(path)}: {message}" if path else message


def _keys(path: list[str]) -> list[str]:
    """The keys that the section at `path` takes."""
    section: Any = Config
    for part in path:
        is_model = isinstance(section, type) and issubclass(section, BaseModel)
        section = section.model_fields[part].annotation if is_model else get_args(section)[-1]
    # An optional section is a union with None.
    return [
        key for kind in (section, *get_args(section)) for key in getattr(kind, "model_fields", ())
    ]
