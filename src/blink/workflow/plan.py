"""What the rules need to know about a study before any job has run."""

import os
import shutil
from collections.abc import Iterable
from functools import cache
from math import ceil
from pathlib import Path
from typing import Any

import blink
from blink.config import Config
from blink.data.settings import BENCHMARKS
from blink.data.survey import Survey, survey
from blink.digests import file_digest
from blink.errors import BlinkError
from blink.files import digest
from blink.models.checkpoint import files_state
from blink.workflow.code import code_digest


class Plan:
    def __init__(self, config: Config, checkout: Path) -> None:
        """`checkout` holds the workflow. Where that is an address, `resources` are the wheel's."""
        self.config = config
        self.root = checkout if (checkout / "resources").is_dir() else Path(blink.__file__).parent
        self.survey = cache(self._survey)
        self.datasets = list(dict.fromkeys([*config.study.datasets, config.study.calibration]))

    def _survey(self, dataset: str) -> Survey:
        return survey(self.config.datasets[dataset])

    def shards(self, dataset: str) -> int:
        return max(1, ceil(self.survey(dataset).count / self.config.study.shard_size))

    def prepared_from(self, dataset: str) -> str:
        """A digest of all that a data set's stored items depend on."""
        code = [blink.__version__, code_digest("blink.results.datasets")]
        return digest([self.survey(dataset).everything, self.config.prompts.model_dump(), code])

    def labels(self, dataset: str) -> str | list[str]:
        """The data set's file of boxes, if it has one. The working directory's comes first."""
        if chosen := self.config.datasets[dataset].boxes:
            return str(chosen)
        names = filter(None, [dataset, self.config.datasets[dataset].source])
        files = [f"resources/bboxes/{name}.jsonl" for name in names]
        places = (base / file for file in files for base in (Path(), self.root))
        return next((os.path.relpath(path) for path in places if path.exists()), [])

    def boxed(self) -> list[str]:
        """The study's data sets, but for benchmarks that have no file of boxes."""
        return [
            name
            for name in self.config.study.datasets
            if self.config.datasets[name].source not in BENCHMARKS or self.labels(name)
        ]

    def weights(self, model: str) -> dict[str, Any]:
        settings = self.config.models[model]
        return settings.model_dump(include={"checkpoint", "revision"}) | {
            "files": files_state(settings)
        }

    def seeing(self, model: str) -> dict[str, Any]:
        """What a model rule reruns on, besides its files. A rerun redoes only the changed items."""
        return {
            "model": self.config.models[model].seeing(),
            "system_prompt": self.config.generation.system_prompt,
            "shard_size": self.config.study.shard_size,
        }

    def speaking(self, model: str) -> dict[str, Any]:
        """That, and what shapes a response."""
        return self.seeing(model) | {
            "model": self.config.models[model].speaking(),
            "generation": self.config.generation.sampling(),
        }

    def may_use_vllm(self, model: str, on_cluster: bool) -> bool:
        engine, device = self.config.generation.engine, self.config.models[model].device
        gpu_likely = on_cluster or shutil.which("nvidia-smi") is not None
        on_gpu = device == "cuda" or (device == "auto" and gpu_likely)
        return engine == "vllm" or (engine == "auto" and on_gpu)

    def check_inputs(self) -> None:
        """Raise now what would otherwise stop a job, or the building of the DAG."""
        for dataset in self.datasets:
            self.survey(dataset)
            if (boxes := self.config.datasets[dataset].boxes) and not boxes.is_file():
                raise BlinkError(f"datasets.{dataset}.boxes: there is no file {boxes}.")
        if overrides := self.config.grading.overrides:
            from blink.grading.overrides import check_cells

            check_cells(overrides, list(self.config.models), list(self.config.datasets))

    def check_devices(self, models: Iterable[str]) -> None:
        """Stop before any download if one of these models cannot run on the GPU that is here."""
        for name in sorted(models):
            settings = self.config.models[name]
            if settings.device == "cuda" or (
                settings.device == "auto" and shutil.which("nvidia-smi")
            ):
                from blink.models.devices import placement

                placement(settings)


def content(file: str | Path | list[str] | None) -> str | None:
    """A digest of a user's file, if there is one. Its age misleads once a backup is restored."""
    return file_digest(Path(file)) if isinstance(file, str | Path) else None
