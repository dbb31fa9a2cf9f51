"""Every path of a study. With "{model}" and "{dataset}" for names, they are the rules' patterns."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class StudyFiles:
    root: Path
    """results/<study>"""

    def model(self, name: str) -> "ModelFiles":
        return ModelFiles(self, name)

    def dataset(self, name: str) -> "DatasetFiles":
        return DatasetFiles(self, name)

    def cell(self, model: str, dataset: str) -> "CellFiles":
        return CellFiles(self.model(model), self.dataset(dataset))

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


@dataclass(frozen=True)
class DatasetFiles:
    study: StudyFiles
    name: str

    @property
    def folder(self) -> Path:
        return self.study.root / "datasets" / self.name

    @property
    def prompts(self) -> Path:
        return self.folder / "prompts.parquet"

    @property
    def items(self) -> Path:
        return self.folder / "items.parquet"

    @property
    def boxes(self) -> Path:
        return self.folder / "boxes.parquet"


@dataclass(frozen=True)
class CellFiles:
    """One model on one data set."""

    model: ModelFiles
    dataset: DatasetFiles

    def __str__(self) -> str:
        return f"{self.model.name} on {self.dataset.name}"

    @property
    def study(self) -> StudyFiles:
        return self.model.study

    @property
    def folder(self) -> Path:
        return self.study.root / "cells" / self.model.name / self.dataset.name

    def table(self, name: str) -> Path:
        """The cell's table of that format, such as `generations`."""
        if name == "calibration":
            return self.model.folder / name / f"{self.dataset.name}.parquet"
        return self.folder / f"{name}.parquet"

    def manifest(self, table: str, shard: int | str = 0) -> Path:
        """A model job's list of the stored items that go into that table."""
        folder = self.study.store / "jobs" / self.model.name / self.dataset.name
        return folder / f"{table}.{shard}.json"

    @property
    def monitor(self) -> Path:
        return self.study.root / "monitors" / self.model.name / f"{self.dataset.name}.json"
