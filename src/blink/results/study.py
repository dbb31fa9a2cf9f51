"""A finished study, opened from Python."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

import polars as pl

from blink.errors import BlinkError
from blink.results.cell import StoredCell
from blink.results.layout import CONTENTS, StudyFiles
from blink.signals.registry import load_signals
from blink.signals.schema import FEATURES
from blink.tables import check_sources
from blink.trace import Skipped, Trace


class StoredStudy:
    def __init__(self, files: StudyFiles, signals: Iterable[str | Path] = ()) -> None:
        self.files, self._own_signals = files, load_signals(signals)

    def __repr__(self) -> str:
        return f"<Study {self.files.root.name} of {self.models} on {self.datasets}>"

    @cached_property
    def features(self) -> pl.DataFrame:
        """One row of signals for each item of each cell."""
        return pl.DataFrame(FEATURES.read(self.files.features))

    @property
    def models(self) -> list[str]:
        return self.features["model"].unique(maintain_order=True).to_list()

    @property
    def datasets(self) -> list[str]:
        return self.features["dataset"].unique(maintain_order=True).to_list()

    def cell(self, model: str, dataset: str) -> StoredCell:
        for name, known in ((model, self.models), (dataset, self.datasets)):
            if name not in known:
                raise BlinkError(f"This study has no {name!r}. It has {', '.join(known)}.")
        return StoredCell(self.files.cell(model, dataset), self._own_signals)

    def trace(self, model: str, dataset: str, id: str | int) -> Trace:
        for found in self.cell(model, dataset).items(only=[str(id)]):
            if isinstance(found.trace, Skipped):
                raise BlinkError(f"{model} could not take item {id!r}: {found.trace.reason}.")
            return found.trace
        raise BlinkError(f"{dataset} has no item {id!r} in this study.")

    def traces(self, model: str, dataset: str) -> Iterator[Trace]:
        """Every trace of a cell, one at a time."""
        items = self.cell(model, dataset).items()
        return (found.trace for found in items if isinstance(found.trace, Trace))


def open_study(folder: str | Path, signals: Iterable[str | Path] = ()) -> StoredStudy:
    """`folder` is results/<study>. `signals` name files of your own, for its traces to have."""
    files = StudyFiles(Path(folder))
    if not files.features.is_file():
        raise BlinkError(
            f"{folder} has no {files.features.name}. Give the folder results/<study> of a study "
            "that has run."
        )
    check_sources(files.features)
    if files.contents.exists():
        files = StudyFiles(files.root, CONTENTS.read_json(files.contents)["variants"])
    return StoredStudy(files, [signals] if isinstance(signals, str | Path) else signals)
