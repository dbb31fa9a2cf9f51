"""The deployable monitor: accept an answer or defer it, and say why."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, Self

import polars as pl
from threadpoolctl import threadpool_limits

from blink.data.question import Question
from blink.data.rows import column_name
from blink.data.settings import PromptSettings
from blink.errors import BlinkError
from blink.monitor.decision import ENDING, Decision
from blink.monitor.fit import fit_policy
from blink.monitor.paper_fit import fit_paper_policy
from blink.monitor.reading import Answer, Reading
from blink.monitor.record import Asking, Record
from blink.monitor.settings import TARGETS, MonitorSettings
from blink.settings import divide
from blink.stats.features import UNNAMED, provenance, read_features, tidy
from blink.stats.settings import AnalysisSettings
from blink.stats.study import Cell, Study

if TYPE_CHECKING:
    from blink.monitor.live import Tracer

Features = str | Path | pl.DataFrame


class Monitor:
    """Fitted for one model with fixed settings, on one data set or across several."""

    def __init__(self, record: Record, near: Iterable[Path] = (), **overrides: Any) -> None:
        """`near` are the folders in which to look for a checkpoint with a relative path."""
        self.record = record
        self._near, self._overrides = list(near), overrides
        self._tracer: Tracer | None = None
        self._loading = Lock()

    def __repr__(self) -> str:
        record = self.record
        fitted_on = f" on {record.dataset}" if record.dataset else ""
        return f"<Monitor of {record.model}{fitted_on}. {record.policy.summary}>"

    @classmethod
    def load(cls, path: str | Path, **overrides: Any) -> Self:
        """`overrides` say where and how `ask` runs the model."""
        return cls(Record.read(Path(path)), Path(path).absolute().parents, **overrides)

    def save(self, path: str | Path) -> None:
        self.record.write(Path(path))

    # Fitting.

    @classmethod
    def of_cells(
        cls,
        cells: Sequence[Cell],
        settings: MonitorSettings,
        setup: dict[str, Any] | None = None,
        templates: dict[str, Any] | None = None,
        asking: Asking = Asking(),  # noqa: B008 (frozen)
    ) -> Self:
        """`cells` are of one model. A monitor of several is told no data set when it decides."""
        cell = cells[0] if len(cells) == 1 else _pooled(cells)
        with threadpool_limits(1):
            policy = (fit_paper_policy if settings.method == "paper" else fit_policy)(
                cell, settings
            )
        agrees = any(name.startswith("agreement") for name in policy.signals)
        per_item = cell.frame.group_by("dataset", "item").len()["len"].mode().to_list()
        record = Record(
            model=cell.model,
            dataset=cell.dataset or None,
            settings=settings,
            analysis=cell.settings,
            setup=setup,
            templates=templates,
            asking=asking,
            responses=max(per_item) if agrees else 1,
            policy=policy,
        )
        return cls(record)

    @classmethod
    def fit(cls, features: Features, **settings: Any) -> Self:
        """A monitor of stored signals, from a table of one model.

        `settings` are the keys of the configuration's `monitor`.
        """
        (chosen,) = divide(settings, MonitorSettings)
        study = Study.of(_frame(features), AnalysisSettings())
        if len(study.models) > 1:
            raise BlinkError(
                f"A monitor is for one model, and these features hold {', '.join(study.models)}. "
                "Give it one model's rows."
            )
        return cls.of_cells(study.cells, chosen, _setup(features, study.cells[0]))

    def refit(self, features: Features, **settings: Any) -> Self:
        """The same model's monitor with other `settings`. A new target replaces the old one."""
        record = self.record
        replaced = {*TARGETS, "confidence"} if settings.keys() & set(TARGETS) else set()
        (chosen,) = divide(record.settings.model_dump(exclude=replaced) | settings, MonitorSettings)
        every = Study.of(_frame(features), record.analysis).cells
        cells = [
            c for c in every if c.model == record.model and record.dataset in (c.dataset, None)
        ]
        if not cells and len(every) > 1:
            raise BlinkError(
                f"These features have no rows of {record.model} on {record.dataset or 'any data'}."
            )
        for cell in cells or every:
            self._check(cell.model, _setup(features, cell))
        fitted = self.of_cells(
            cells or every, chosen, record.setup, record.templates, record.asking
        )
        renamed = fitted.record.model_copy(update={"model": record.model})
        return type(self)(renamed, self._near, **self._overrides)

    # Stored signals.

    def score(self, signals: Mapping[str, Any], setup: Mapping[str, Any] | None = None) -> Decision:
        """Decide on one row of features. `setup`, if known, is what the row was made with."""
        frame = tidy(self._one_row(signals))
        self._check(frame["model"].item(), setup)
        return self._decide(frame)[0]

    def score_table(self, features: Features) -> pl.DataFrame:
        """`dataset`, `id`, `probability`, `accept` and `reason` for each row, in its order."""
        frame = _frame(features)
        for cell in Study.of(frame, self.record.analysis).cells:
            self._check(cell.model, _setup(features, cell))
        if absent := [name for name in self.record.policy.required if name not in frame]:
            raise BlinkError(f"These features have no column {absent[0]}, which the monitor reads.")
        schema = {"probability": pl.Float64, "accept": pl.Boolean, "reason": pl.String}
        decisions = pl.DataFrame(list(map(asdict, self._decide(frame))), schema)
        return frame.select("dataset", "id").hstack(decisions)

    # New questions.

    def ask(
        self, image: Any, question: str | Sequence[str], choices: Any = None, precision: Any = None
    ) -> Any:
        """Run the model and decide: an `Answer`, or a list of them for a list of questions.

        `image` is a path, a PIL image, an array or bytes, or a list of them for a question about
        several. With a list of questions, each other argument that is given is a list as long.
        """
        if not isinstance(question, list | tuple):
            return self.ask([image], [question], [choices], [precision])[0]  # type: ignore[list-item]
        count = len(question)
        columns = {"image": image, "question": question, "choices": choices, "precision": precision}
        for name, column in columns.items():
            if column is None and name != "image":
                columns[name] = [None] * count
            elif not isinstance(column, list | tuple) or len(column) != count:
                raise BlinkError(f"With {count} questions, {name} must be a list of {count}.")
        if any(isinstance(options, str) for options in columns["choices"]):
            raise BlinkError("Each question's choices must be a list of options, or None.")
        # A wrong path or question is told now, and not after the model has loaded.
        questions = list(map(self.question, *columns.values(), strict=True))
        tracer = self.tracer
        from blink.monitor.live import read_questions  # brings in torch

        return list(map(self.judge, read_questions(self.record, tracer, questions)))

    def question(self, images: Any, text: Any, choices: Any, precision: Any) -> Question:
        """Checked, and laid out by the templates that the monitor was fitted with."""
        (templates,) = divide(self.record.templates or {}, PromptSettings)
        return Question.of(images, text, choices, precision, templates)

    @property
    def tracer(self) -> Tracer:
        """The monitor's model. It is loaded once, on first use."""
        if self.record.setup is None or self.record.templates is None:
            raise BlinkError(
                "This monitor does not know how its model was run, so it can only score stored "
                "signals. To ask questions, load one that the workflow saved, and `refit` it."
            )
        from blink.monitor.live import fitted_tracer

        with self._loading:
            if self._tracer is None:
                self._tracer = fitted_tracer(self.record, self._near, self._overrides)
            return self._tracer

    def judge(self, reading: Reading) -> Answer:
        """blink made these signals itself, so they are spared the slow checks of `score`."""
        (decision,) = self.record.policy.decide(self._one_row(reading.signals))
        return Answer(**asdict(decision), answer=reading.answer, reading=reading)

    def _one_row(self, signals: Mapping[str, Any]) -> pl.DataFrame:
        wanted = {"model", "dataset", *ENDING, *self.record.policy.columns}
        named = ((column_name(str(name)), value) for name, value in signals.items())
        return pl.DataFrame({"h_full": [None]} | {n: [v] for n, v in named if n in wanted})

    def _decide(self, features: pl.DataFrame) -> list[Decision]:
        fitted_on = self.record.dataset
        decisions = self.record.policy.decide(features)
        if fitted_on in (None, UNNAMED):
            return decisions
        caution = f"; the monitor's target holds for {fitted_on} only"
        return [
            replace(decision, reason=decision.reason + caution)
            if decision.accept and dataset not in (UNNAMED, fitted_on)
            else decision
            for decision, dataset in zip(decisions, features["dataset"], strict=True)
        ]

    def _check(self, model: str, setup: Mapping[str, Any] | None) -> None:
        record = self.record
        if model != record.model and UNNAMED not in (model, record.model):
            raise BlinkError(
                f"This monitor is for {record.model}, and these signals are {model}'s."
            )
        if setup and record.setup and (changes := _changes(record.setup, setup)):
            raise BlinkError(
                f"These signals were made with other settings than the monitor was fitted for: "
                f"{'; '.join(changes)}. Fit a monitor for them."
            )


def _pooled(cells: Sequence[Cell]) -> Cell:
    frame = pl.concat([cell.frame for cell in cells], how="diagonal_relaxed")
    apart = frame.with_columns(group=pl.format("{}/{}", "dataset", "group"))
    return Cell(cells[0].model, "", apart, cells[0].settings)


def _frame(features: Features) -> pl.DataFrame:
    return tidy(features) if isinstance(features, pl.DataFrame) else read_features(Path(features))


def _setup(features: Features, cell: Cell) -> dict[str, Any] | None:
    made = {} if isinstance(features, pl.DataFrame) else provenance(Path(features))
    return made.get("cells", {}).get(cell.model, {}).get(cell.dataset, made).get("setup")


def _changes(fitted: Any, found: Any, where: str = "") -> list[str]:
    if not (isinstance(fitted, Mapping) and isinstance(found, Mapping)):
        return [] if fitted == found else [f"{where[1:]} is {found!r}, not {fitted!r}"]
    keys = sorted({*fitted, *found})
    return [c for key in keys for c in _changes(fitted.get(key), found.get(key), f"{where}.{key}")]
