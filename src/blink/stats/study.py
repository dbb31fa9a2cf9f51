"""A table of features, cut into cells, and the items of a cell that a statistic can use."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from blink.errors import BlinkError
from blink.files import digest
from blink.stats.bootstrap import (
    Interval,
    Statistic,
    effective_groups,
    percentile_interval,
    resample,
    weighted_mean,
)
from blink.stats.rows import Row, Undefined
from blink.stats.settings import AnalysisSettings

NORMAL_STOP = pl.col("termination") == "normal_stop"
# Numbers that say whether an answer was right, and so cannot be said to predict it.
_LABELS = cs.matches("^(correct(_.*)?|reward|parsed)$")


@dataclass(frozen=True, eq=False)
class Cell:
    """Items of one model on one data set, in the order of their ids."""

    model: str
    dataset: str
    frame: pl.DataFrame
    """Always has `id`, `item`, `group`, `termination` and `skipped`. Others may be absent."""
    settings: AnalysisSettings
    memo: dict[Any, Any] = field(default_factory=dict, repr=False)
    """Fits that several tables read."""

    def __len__(self) -> int:
        return self.frame.height

    def __getitem__(self, column: str) -> np.ndarray:
        return self.frame[column].to_numpy()

    def row(self, **labels: object) -> Row:
        return {"model": self.model, "dataset": self.dataset, **labels}

    @contextmanager
    def named(self) -> Iterator[None]:
        """Say which data set a reason is about, in a row that draws on several."""
        try:
            yield
        except Undefined as why:
            raise Undefined(f"{self.dataset}: {why}") from why

    def where(self, keep: pl.Expr | np.ndarray) -> Cell:
        return Cell(self.model, self.dataset, self.frame.filter(keep), self.settings)

    def select(self, *columns: str) -> Cell:
        """With those of `columns` that there are, and what says which run a row is."""
        kept = cs.by_name("id", "item", "group", "termination", *columns, require_all=False)
        return Cell(self.model, self.dataset, self.frame.select(kept), self.settings)

    @cached_property
    def signals(self) -> list[str]:
        """Every numeric column that has a value here and is not a label."""
        numeric = self.frame.select(cs.numeric() - _LABELS)
        return sorted(column.name for column in numeric if column.count())

    def require(self, *columns: str) -> None:
        if absent := [name for name in columns if name not in self.frame.columns]:
            raise Undefined(f"the features have no column {', '.join(absent)}")

    def sample(self, *columns: str) -> Cell:
        """The normal stops that have a value in every one of `columns`."""
        self.require(*columns)
        stopped = self._stopped
        if not len(stopped):
            raise Undefined("no run stopped normally")
        if not any(stopped.frame[name].has_nulls() for name in columns):
            return stopped
        usable = stopped.frame.drop_nulls(columns)
        if usable.is_empty():
            blank = [name for name in columns if stopped.frame[name].is_null().all()]
            raise Undefined(f"no normal stop has {', '.join(blank or columns)}")
        return Cell(self.model, self.dataset, usable, self.settings)

    @cached_property
    def _stopped(self) -> Cell:
        return self.where(NORMAL_STOP)

    def matrix(self, *columns: str) -> np.ndarray:
        """Shape (items, columns)."""
        return np.column_stack([self[name] for name in columns]).astype(float)

    def require_varying(self, *columns: str) -> None:
        values = self.matrix(*columns)
        # A spread of a few last digits is rounding, which scaling would blow up into a signal.
        flat = np.ptp(values, axis=0) <= 1e-12 * np.abs(values).max(axis=0) + 1e-30
        if flat.any():
            raise Undefined(f"constant feature: {', '.join(np.array(columns)[flat])}")

    def require_complete(self, *columns: str) -> None:
        if len(self.sample(*columns)) < len(self):
            raise Undefined(f"some of these items lack {' or '.join(columns)}")

    def require_classes(self, fewest: int) -> None:
        right = int(self["correct"].sum())
        wrong = len(self) - right
        if not right or not wrong:
            raise Undefined(f"one class: every answer is {'correct' if right else 'incorrect'}")
        if min(right, wrong) < fewest:
            raise Undefined(
                f"too few items: {right} correct and {wrong} incorrect, and {fewest} of each "
                "are needed"
            )

    @cached_property
    def groups(self) -> np.ndarray:
        """Each item's group, numbered from 0."""
        return self.frame["group"].rank("dense").to_numpy().astype(np.intp) - 1

    def rng(self, purpose: str) -> np.random.Generator:
        """A stream of the cell's own, so that no other cell or table can change its numbers."""
        key = digest([self.settings.seed, self.model, self.dataset, purpose])
        return np.random.default_rng(int(key, 16))

    def value(self, statistic: Statistic) -> np.ndarray:
        """The statistic of the items as they are."""
        return statistic(np.ones((1, len(self))))[0]

    def draws(self, statistic: Statistic) -> np.ndarray:
        """The statistic of each group-bootstrap resample."""
        return resample(statistic, self.groups, self.settings.resamples, self.rng("bootstrap"))

    def interval(self, draws: np.ndarray) -> Interval:
        """From one column of `draws`."""
        return percentile_interval(draws, effective_groups(self.groups), self.settings.alpha)

    def mean_interval(self, values: np.ndarray) -> Interval:
        return self.interval(self.draws(partial(weighted_mean, values=values)))


@dataclass(frozen=True, eq=False)
class Study:
    cells: tuple[Cell, ...]
    settings: AnalysisSettings
    baseline: str | None = None
    """The model that the others are compared with."""
    steps: Mapping[str, int] = field(default_factory=dict)
    """The training step of each model that has one."""
    replayed: tuple[Cell, ...] = ()
    """The baseline's responses, read through the weights of each cell's model."""

    @classmethod
    def of(
        cls,
        features: pl.DataFrame,
        settings: AnalysisSettings,
        baseline: str | None = None,
        steps: Mapping[str, int] | None = None,
        replayed: pl.DataFrame | None = None,
    ) -> Study:
        """`features` and `replayed` are as `read_features` or `tidy` gives them."""
        models = features["model"].unique().sort().to_list()
        for name in (baseline, *(steps or ())):
            if name is not None and name not in models:
                raise BlinkError(f"No model is named {name!r}. There are {', '.join(models)}.")
        if replayed is not None and baseline is None:
            raise BlinkError("Replayed responses can only be compared with a baseline. Name one.")
        second = () if replayed is None else _cells(replayed, settings)
        return cls(_cells(features, settings), settings, baseline, steps or {}, second)

    @property
    def models(self) -> dict[str, list[Cell]]:
        names = dict.fromkeys(cell.model for cell in self.cells)
        return {name: [cell for cell in self.cells if cell.model == name] for name in names}


def _cells(features: pl.DataFrame, settings: AnalysisSettings) -> tuple[Cell, ...]:
    parts = features.sort("model", "dataset", "id").partition_by("model", "dataset")
    return tuple(Cell(part["model"][0], part["dataset"][0], part, settings) for part in parts)
