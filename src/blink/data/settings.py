"""The `datasets` and `prompts` sections of the configuration."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from blink.settings import Settings

# Each source's sample size where `samples` is not set.
BENCHMARKS = {"mathvista": 300, "hallusionbench": 300, "mmmu_pro": 300, "visual_cot": 100}
TASKS = {"chart_reading": 300, "comparison": 300, "table_lookup": 300, "find_label": 100}
SOURCES = BENCHMARKS | TASKS

Variant = Literal["10_options", "4_options", "vision"]
ItemField = Literal[
    "id", "images", "question", "hint", "choices", "prompt", "system", "conversation",
    "answer", "answers", "answer_letter", "answer_index", "precision", "answer_type",
    "response", "token_ids", "correct", "reward", "category", "group", "boxes",
]  # fmt: skip
# The settings that only some kinds of data set take.
_ONLY_FOR = {
    "subset": ("hub",),
    "revision": ("hub",),
    **dict.fromkeys(("split", "columns", "image_folder", "reward_threshold"), ("path", "hub")),
}
Match = Literal["exact", "relaxed", "anls", "vqa"]


class DatasetSettings(Settings):
    """One data set: a benchmark, a built-in task, a file of items or any on the hub."""

    source: str | None = Field(default=None, json_schema_extra={"examples": list(SOURCES)})
    """A benchmark or a built-in task. Give this, `path` or `hub`."""
    path: Path | None = None
    """A file of items (JSON, JSON Lines, CSV, TSV, Excel, Parquet), or a `datasets` folder."""
    hub: str | None = Field(default=None, pattern=r"^[\w.-]+/[\w.-]+$")
    """The id of a data set on the Hugging Face hub, as owner/name."""
    subset: str | None = None
    """Which of a hub data set's configurations to read."""
    split: str | None = None
    """Which split to read, where there are several."""
    revision: str | None = None
    """A hub data set's commit, tag or branch (unset: main). The commit it first names is kept."""
    columns: dict[ItemField, str | list[str] | None] = Field(default_factory=dict)
    """The column that holds a field, where its name is not a usual one. Null ignores the field."""
    image_folder: Path | None = None
    """Where the paths of pictures start. Unset: the file's own folder."""
    reward_threshold: float | None = None
    """The least reward of a right response. Rewards of only 0 and 1 need none."""
    samples: int | None = Field(default=None, ge=1, le=1_000_000, strict=True)
    """Items to draw. Unset: all of a file or of `hub`, 300 of a source, 100 to calibrate."""
    seed: int = 42
    """Chooses the sample, and a built-in task's figures."""
    local: Path | None = None
    """A folder that holds a benchmark's files, read in place of a download."""
    variant: Variant = "10_options"
    """Which form of MMMU-Pro to use."""
    boxes: Path | None = None
    """A file of evidence boxes, in place of resources/bboxes/<data set>.jsonl."""
    match: Match = "exact"
    """How answers are compared: `relaxed` as in ChartQA, `anls` as in DocVQA, `vqa` as in VQA."""

    @field_validator("source")
    @classmethod
    def _known(cls, source: str | None) -> str | None:
        if source is not None and source not in SOURCES:
            hint = "give it as `hub`" if "/" in source else f"the sources are {', '.join(SOURCES)}"
            raise ValueError(f"unknown source {source!r}; {hint}")
        return source

    @field_validator("columns", mode="before")
    @classmethod
    def _one_spelling(cls, columns: Any) -> Any:
        if not isinstance(columns, dict):
            return columns
        same = {"image": "images", "options": "choices"}
        return {same.get(field, field): names for field, names in columns.items()}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if [self.source, self.path, self.hub].count(None) != 2:
            raise ValueError("give either `source`, `path` or `hub`")
        for name, kinds in _ONLY_FOR.items():
            if getattr(self, name) not in (None, {}) and not any(getattr(self, k) for k in kinds):
                raise ValueError(f"`{name}` is only for a data set with `{'` or `'.join(kinds)}`")
        if self.local is not None and self.source not in BENCHMARKS:
            raise ValueError(f"`local` is only for the benchmarks: {', '.join(BENCHMARKS)}")
        if self.variant != "10_options" and self.source != "mmmu_pro":
            raise ValueError("`variant` is only for mmmu_pro")
        return self

    @property
    def size(self) -> int | None:
        """How many items to draw; None for all."""
        return self.samples or SOURCES.get(self.source or "")

    @property
    def has_answers(self) -> bool:
        """Visual-CoT's box file has none, so it can calibrate but cannot be graded."""
        return self.source != "visual_cot"


class Hints(Settings):
    """The instruction that asks for each form of answer."""

    choice: str = "End your reply with the letter of the correct option."
    """For items with choices."""
    integer: str = "End your reply with the answer as a whole number."
    """For `answer_type: integer` or `precision: 0`."""
    decimal: str = "End your reply with the answer as a number rounded to {places}."
    """For items with a precision. {places} becomes, for example, "2 decimal places"."""
    list: str = "End your reply with the answer as a list in square brackets."
    """For `answer_type: list`."""
    open: str = "End your reply with a short final answer."
    """For every other item."""


class PromptSettings(Settings):
    """The prompt templates of A.2. Only the named {fields} are filled; other braces are text."""

    layout: str = "Hint: {hint}\nQuestion: {question}{choices}"
    """The whole prompt. {choices} is empty for an item without any."""
    choices: str = "\nChoices:\n{options}"
    """The block of options, which are joined by line breaks."""
    option: str = "({letter}) {text}"
    """One option."""
    hints: Hints = Hints()
    """What goes into {hint}."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        needs = {
            "layout": ("{question}", "{choices}"),
            "choices": ("{options}",),
            "option": ("{letter}", "{text}"),
        }
        for template, fields in needs.items():
            if not all(field in getattr(self, template) for field in fields):
                raise ValueError(f"`{template}` must contain {' and '.join(fields)}")
        return self
