"""Every path of a study. With "{model}" and "{dataset}" for names, they are the rules' patterns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from blink.files import Format

CONTENTS = Format("study", 1)


@dataclass(frozen=True)
class StudyFiles:
    root: Path
    """results/<study>"""
    variants: Mapping[str, str] = field(default_factory=dict)
    """Models that are asked in their own way, each with the name of its form of the data sets."""

    def model(self, name: str) -> ModelFiles:
        return ModelFiles(self, name)

    def dataset(self, name: str) -> DatasetFiles:
        """`<data set>@<variant>` is that form of it."""
        name, _, variant = name.partition("@")
        return DatasetFiles(self, name, variant)

    def cell(self, model: str, dataset: str) -> CellFiles:
        """`<model>@<other>` is the model reading the other's responses."""
        model, _, words_of = model.partition("@")
        asked = DatasetFiles(self, dataset, self.variants.get(words_of or model, ""))
        return CellFiles(self.model(model), asked, words_of)

    @property
    def store(self) -> Path:
        return self.root / "store"

    @property
    def receipts(self) -> Path:
        return self.store / "receipts"

    @property
    def pictures(self) -> Path:
        return self.root / "pictures"

    @property
    def features(self) -> Path:
        return self.root / "features.parquet"

    @property
    def same_words(self) -> Path:
        return self.root / "same_words.parquet"

    @property
    def contents(self) -> Path:
        return self.root / "study.json"

    def names_on_disk(self) -> tuple[set[str], set[str]]:
        """The models and the data sets that have a folder, whether or not the study has them."""
        models, datasets = (
            {path.name for pattern in patterns for path in self.root.glob(pattern)}
            for patterns in (("models/*", "cells/*"), ("datasets/*", "cells/*/*"))
        )
        return models, datasets


@dataclass(frozen=True)
class ModelFiles:
    study: StudyFiles
    name: str

    @property
    def folder(self) -> Path:
        return self.study.root / "models" / self.name

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint.json"

    @property
    def layers(self) -> Path:
        return self.folder / "layers.json"

    @property
    def monitor(self) -> Path:
        """The one that is not told which data set a question is from."""
        return self.study.root / "monitors" / f"{self.name}.json"


@dataclass(frozen=True)
class DatasetFiles:
    study: StudyFiles
    name: str
    variant: str = ""

    @property
    def folder(self) -> Path:
        return self.study.root / "datasets" / _joined(self.name, self.variant)

    @property
    def prompts(self) -> Path:
        return self.folder / "prompts.parquet"

    @property
    def items(self) -> Path:
        return self.folder / "items.parquet"

    @property
    def boxes(self) -> Path:
        return self.folder / "boxes.parquet"

    def prepared(self, state: str) -> Path:
        """Where the items wait, between the rule that loads them and the one that stores them."""
        return self.study.store / "prepared" / f"{self.folder.name}.{state}.parquet"


@dataclass(frozen=True)
class CellFiles:
    """One model on one data set."""

    model: ModelFiles
    dataset: DatasetFiles
    words_of: str = ""
    """The model whose responses these are, if it is another."""

    def __str__(self) -> str:
        return f"{self._row} on {self.dataset.name}"

    @property
    def _row(self) -> str:
        return _joined(self.model.name, self.words_of)

    @property
    def study(self) -> StudyFiles:
        return self.model.study

    @property
    def folder(self) -> Path:
        return self.study.root / "cells" / self._row / self.dataset.name

    def table(self, name: str) -> Path:
        """The cell's table of that format, such as `generations`."""
        if name == "calibration":
            return self.model.folder / name / f"{self.dataset.name}.parquet"
        return self.folder / f"{name}.parquet"

    def manifest(self, table: str, shard: int | str = 0) -> Path:
        """A model job's list of the stored items that go into that table."""
        folder = self.study.store / "jobs" / self._row / self.dataset.name
        return folder / f"{table}.{shard}.json"

    @property
    def monitor(self) -> Path:
        return self.study.root / "monitors" / self._row / f"{self.dataset.name}.json"


def _joined(name: str, other: str) -> str:
    return f"{name}@{other}" if other else name
