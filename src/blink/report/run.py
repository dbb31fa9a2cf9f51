"""A finished study, as the figures and the page read it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from blink.stats.settings import AnalysisSettings
from blink.tables import Row

# The columns that say what a row is about.
KEYS = (
    *("model", "dataset", "dataset_a", "dataset_b", "train", "test", "id", "finding", "table"),
    *("step", "item", "signal", "measure", "question"),
    *("span", "position", "condition", "probe", "predictor", "feature", "layer", "row", "column"),
)


def where(rows: Iterable[Row], **equal: object) -> list[Row]:
    """The rows with those values. A row that leaves a key empty speaks for all its values."""
    return [row for row in rows if all(row.get(k) in (value, None) for k, value in equal.items())]


def having(rows: Iterable[Row], *columns: str) -> list[Row]:
    return [row for row in rows if all(row.get(column) is not None for column in columns)]


def why_empty(rows: Iterable[Row]) -> str:
    """The first few distinct reasons that the rows give."""
    reasons = list(dict.fromkeys(row["reason"] for row in having(rows, "reason")))
    shown = "; ".join(reasons[:3]) + ("; and others" if len(reasons) > 3 else "")
    return shown or "this run did not measure it"


@dataclass(frozen=True)
class Run:
    results: Path
    models: list[str]
    datasets: list[str]
    settings: AnalysisSettings
    tables: Mapping[str, list[Row]]
    """Where the paper gives the same value, a row also has `<column>_published`."""

    @property
    def cells(self) -> list[tuple[str, str]]:
        return list(product(self.models, self.datasets))

    @property
    def confidence(self) -> str:
        return f"{100 * (1 - self.settings.alpha):g}%"

    def rows(self, table: str, **equal: object) -> list[Row]:
        """In the study's own order of models and data sets."""

        def place(row: Row) -> tuple[int, int]:
            return _index(self.models, row.get("model")), _index(self.datasets, row.get("dataset"))

        return sorted(where(self.tables.get(table, ()), **equal), key=place)

    def cell_file(self, model: str, dataset: str, name: str) -> Path:
        return self.results / "cells" / model / dataset / f"{name}.parquet"

    def dataset_file(self, dataset: str, name: str) -> Path:
        return self.results / "datasets" / dataset / f"{name}.parquet"


def _index(names: list[str], name: str | None) -> int:
    return names.index(name) if name in names else -1
