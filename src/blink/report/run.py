"""A finished study, as the figures and the page read it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from blink.report.captions import FIGURES, thresholds
from blink.results.layout import StudyFiles
from blink.signals.schema import CURVES, FEATURES, LAYERS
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
    results: StudyFiles
    models: list[str]
    datasets: list[str]
    settings: AnalysisSettings
    tables: Mapping[str, list[Row]]
    """Where the paper gives the same value, a row also has `<column>_published`."""

    @property
    def name(self) -> str:
        return self.results.root.name

    @property
    def baseline(self) -> str | None:
        return next((row["baseline"] for row in self.tables.get("comparison", ())), None)

    @property
    def cells(self) -> list[tuple[str, str]]:
        return list(product(self.models, self.datasets))

    @property
    def confidence(self) -> str:
        return thresholds(self.settings)["confidence"]

    def caption(self, figure: str) -> tuple[str, str]:
        """Its title and its note."""
        return FIGURES[figure].title, FIGURES[figure].note.format(**thresholds(self.settings))

    def rows(self, table: str, **equal: object) -> list[Row]:
        """In the study's own order of models and data sets."""

        def place(row: Row) -> tuple[int, int]:
            return _index(self.models, row.get("model")), _index(self.datasets, row.get("dataset"))

        return sorted(where(self.tables.get(table, ()), **equal), key=place)

    def row(self, table: str, **equal: object) -> Row:
        """The first such row, or an empty one."""
        return next(iter(where(self.tables.get(table, ()), **equal)), {})

    def responses(self, model: str, dataset: str, *signals: str) -> list[Row]:
        """The names and labels of the cell's normal stops that have all of `signals`."""
        columns = ["model", "dataset", "id", "termination", "correct", "parsed", *signals]
        rows = FEATURES.read(self.cell_file(model, dataset, "features"), columns).to_pylist()
        return [row for row in having(rows, *signals) if row["termination"] == "normal_stop"]

    def curves(self) -> list[Row]:
        return [row for cell in self.cells for row in CURVES.rows(self.cell_file(*cell, "curves"))]

    def layers(self, model: str) -> Row:
        """The model's layers.json."""
        return LAYERS.read_json(self.results.model(model).layers)

    def cell_file(self, model: str, dataset: str, name: str) -> Path:
        return self.results.cell(model, dataset).table(name)


def _index(names: list[str], name: str | None) -> int:
    return names.index(name) if name in names else -1
