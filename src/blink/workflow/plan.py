"""What the rules need to know about a study before any job has run."""

import os
import shutil
from collections.abc import Iterable
from functools import cache
from math import ceil
from pathlib import Path
from typing import Any

from blink import __version__
from blink.conditions import Condition
from blink.config import Config
from blink.data.settings import BENCHMARKS
from blink.data.survey import Survey, survey
from blink.digests import file_digest
from blink.errors import BlinkError
from blink.files import digest
from blink.methods import METHODS
from blink.models.checkpoint import files_state
from blink.results.layout import CellFiles, DatasetFiles, StudyFiles
from blink.shipped import ROOT
from blink.workflow.code import code_digest
from blink.workflow.stages.datasets import Recipe

_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")  # NVIDIA's, AMD's, and WSL's


class Plan:
    def __init__(self, config: Config) -> None:
        self.config, self.study = config, config.study
        self._conditions = {model: config.condition(model) for model in self.study.models}
        self._survey = cache(lambda name, responses: survey(config.datasets[name], responses))
        self.results = StudyFiles(Path("results", self.study.name), self._variants())

    def _variants(self) -> dict[str, str]:
        """Models that are asked alike share a form of the data sets, named after the first."""
        first = {(self.config.prompts, self.config.generation.responses): ""}
        names = {m: first.setdefault(c.asking, m) for m, c in self._conditions.items()}
        return {model: variant for model, variant in names.items() if variant}

    def cells(
        self, models: Iterable[str] | None = None, datasets: Iterable[str] | None = None
    ) -> list[CellFiles]:
        """Of the study's own models and data sets, unless others are given."""
        models = self.study.models if models is None else models
        datasets = list(self.study.datasets if datasets is None else datasets)
        return [self.results.cell(model, dataset) for model in models for dataset in datasets]

    def calibrated(self) -> list[CellFiles]:
        return self.cells(datasets=[self.study.calibration])

    def same_words(self) -> list[CellFiles]:
        """The baseline's responses, read by each model that would not read them as it does."""
        if not (self.study.baseline and self.study.same_words):
            return []

        def reading(model: str) -> list[Any]:
            settings = self._conditions[model].model
            return [settings.checkpoint, settings.revision, settings.forward_settings()]

        others = [m for m in self.study.models if reading(m) != reading(self.study.baseline)]
        return self.cells(f"{model}@{self.study.baseline}" for model in others)

    def samples(self) -> list[DatasetFiles]:
        """Every form of every data set."""
        names = dict.fromkeys([*self.study.datasets, self.study.calibration])
        variants = dict.fromkeys(["", *self.results.variants.values()])
        return [DatasetFiles(self.results, name, variant) for name in names for variant in variants]

    def condition(self, model: str) -> Condition:
        """`<model>@<other>` reads the other's responses."""
        model, _, words_of = model.partition("@")
        own = self._conditions.get(model) or self.config.condition(model)
        return self._conditions[words_of].with_weights_of(own) if words_of else own

    def recipe(self, sample: DatasetFiles) -> Recipe:
        asked = self._conditions[sample.variant] if sample.variant else self.config
        responses = asked.generation.responses if sample.name in self.study.datasets else 1
        settings = self.config.datasets[sample.name]
        return Recipe(settings=settings, templates=asked.prompts, responses=responses)

    def survey(self, sample: DatasetFiles) -> Survey:
        return self._survey(sample.name, self.recipe(sample).responses)

    def shards(self, cell: CellFiles) -> int:
        return max(1, ceil(self.survey(cell.dataset).count / self.study.shard_size))

    def prepared_from(self, sample: DatasetFiles) -> str:
        """A digest of all that a data set's stored items depend on."""
        code = [__version__, code_digest("blink.workflow.stages.datasets")]
        templates = self.recipe(sample).templates.model_dump()
        return digest([self.survey(sample).everything, templates, code])

    def labels(self, sample: DatasetFiles) -> str | None:
        """The data set's file of boxes, if it has one. The working directory's comes first."""
        settings = self.config.datasets[sample.name]
        if settings.boxes:
            return str(settings.boxes)
        files = [
            f"resources/bboxes/{name}.jsonl" for name in (sample.name, settings.source) if name
        ]
        places = (base / file for file in files for base in (Path(), ROOT))
        return next((os.path.relpath(path) for path in places if path.exists()), None)

    def boxed(self) -> list[CellFiles]:
        """The calibration set's cells, and the others but for benchmarks that have no boxes."""
        datasets = [
            name
            for name in self.study.datasets
            if self.config.datasets[name].source not in BENCHMARKS
            or self.labels(self.results.dataset(name))
        ]
        return self.cells(datasets=dict.fromkeys([self.study.calibration, *datasets]))

    def steps(self) -> dict[str, int]:
        steps = {model: self.config.models[model].step for model in self.study.models}
        return {model: step for model, step in steps.items() if step is not None}

    def weights(self, model: str) -> list[Any]:
        settings = self.condition(model).model
        return [settings.checkpoint, settings.revision, files_state(settings)]

    def decides(self, model: str, *tables: str) -> list[Any]:
        """The settings and methods that decide these tables of model work.

        A change runs the rule again, which then redoes only the items that it affects.
        """
        condition = self.condition(model)
        untouched = condition.model.without_intervention()
        settings = [untouched.forward_settings(), condition.generation.system_prompt]
        if tables != ("calibration",):
            settings = [condition.model.response_settings(), condition.generation.sampling()]
        return [settings, self.study.shard_size, [METHODS[table] for table in tables]]

    def may_use_vllm(self, model: str, on_cluster: bool) -> bool:
        condition = self.condition(model)
        engine, device = condition.generation.engine, condition.model.device
        gpu_likely = on_cluster or shutil.which("nvidia-smi") is not None
        on_gpu = device == "cuda" or (device == "auto" and gpu_likely)
        return engine == "vllm" or (engine == "auto" and on_gpu and not condition.model.boost)

    def stays_on_the_cpu(self) -> bool:
        """Whether no model job can start CUDA or vLLM."""
        engines = {condition.generation.engine for condition in self._conditions.values()}
        devices = {condition.model.device for condition in self._conditions.values()}
        gpu_here = shutil.which("nvidia-smi") or any(map(os.path.exists, _GPU_DRIVERS))
        return "vllm" not in engines and (devices == {"cpu"} or not gpu_here)

    def check_inputs(self) -> None:
        """Raise now what would otherwise stop a job, or the building of the DAG."""
        for sample in self.samples():
            self.survey(sample)
            if (boxes := self.config.datasets[sample.name].boxes) and not boxes.is_file():
                raise BlinkError(f"datasets.{sample.name}.boxes: there is no file {boxes}.")
        for file in self.config.signals:
            if not file.is_file():
                raise BlinkError(f"signals: there is no file {file}.")
        if overrides := self.config.grading.overrides:
            from blink.grading.overrides import check_cells

            check_cells(overrides, list(self.config.models), list(self.config.datasets))

    def check_devices(self, models: Iterable[str]) -> None:
        """Stop before any download if one of these models cannot run on the GPU that is here."""
        for name in sorted(models):
            settings = self.condition(name).model
            if settings.device in ("cuda", "mps") or (
                settings.device == "auto" and shutil.which("nvidia-smi")
            ):
                from blink.models.devices import placement

                placement(settings)


def content(file: str | Path | None) -> str | None:
    """A digest of a user's file, if there is one. Its age misleads once a backup is restored."""
    return file_digest(Path(file)) if file else None
