"""A small study in a folder of its own, and what a run of Snakemake did to it."""

import json
import os
import re
import shutil
import sys
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image

from blink.workflow import forks
from tests.workflow import forked

ROOT = Path(__file__).parents[2]
MODEL_RULES = {"generate", "calibrate", "attend", "verify", "blindfold"}
_JOB = re.compile(r"^(?:local)?(?:rule|checkpoint) (\w+):\n((?:    .*\n)*)", re.MULTILINE)


@contextmanager
def warm_jobs():
    """An environment in which all runs share one server of jobs, and so its imports."""
    libraries = ["scipy.stats", "seaborn", "matplotlib.backends.backend_pdf", "jinja2"]
    libraries += [
        f"transformers.models.qwen3_vl.{part}_qwen3_vl" for part in ("modeling", "processing")
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_OFFLINE", "1")
        address = forks.start(models=True, libraries=tuple(libraries))
    yield {"PYTHONPATH": str(Path(__file__).with_name("faults")), forks.ADDRESS: address}


@dataclass(frozen=True)
class Outcome:
    output: str
    items: Counter
    """How many items the models processed, by the store's table: counted from its files."""

    @property
    def jobs(self):
        """(rule, model, dataset) for each job that started, or in a dry run would."""
        found = []
        for rule, details in _JOB.findall(self.output):
            line = re.search(r"wildcards: (.*)", details)
            wildcards = dict(re.findall(r"(\w+)=([^,]+)", line[1])) if line else {}
            found.append((rule, wildcards.get("model"), wildcards.get("dataset")))
        return [job for job in found if job[0] != "all"]

    @property
    def rules(self):
        return {rule for rule, _, _ in self.jobs}

    @property
    def model_jobs(self):
        return {job for job in self.jobs if job[0] in MODEL_RULES}


@dataclass
class Study:
    folder: Path
    environment: dict = field(default_factory=dict)
    checkout: Path = ROOT

    @property
    def results(self):
        return self.folder / "results/tiny"

    @property
    def reports(self):
        return self.folder / "reports/tiny"

    def configure(self, **sections):
        """Change study.yaml, two levels deep."""
        path = self.folder / "study.yaml"
        config = yaml.safe_load(path.read_text()) if path.exists() else {}
        for section, entries in sections.items():
            for name, value in entries.items():
                old = config.setdefault(section, {}).get(name)
                config[section][name] = old | value if isinstance(old, dict) else value
        path.write_text(yaml.safe_dump(config))

    def add_model(self, name, folder, **settings):
        shutil.copytree(folder, self.folder / "models" / name)
        self.configure(models={name: {"checkpoint": f"models/{name}", "device": "cpu", **settings}})

    def add_dataset(self, name, count, **settings):
        """Items name-0, name-1, …, each with its own picture and a box."""
        folder = self.folder / "data" / name
        folder.mkdir(parents=True)
        items = []
        for index in range(count):
            draw(folder / f"{index}.png", [index, *name.encode()])
            item = {"id": f"{name}-{index}", "images": [f"{index}.png"], "answer": "ab"[index % 2]}
            item |= {"question": f"Which, at {index}?", "choices": ["a", "b"]}
            items.append(item | {"boxes": [[0, 0, 40, 40]]})
        (folder / "items.jsonl").write_text("".join(json.dumps(item) + "\n" for item in items))
        self.configure(datasets={name: {"path": f"data/{name}/items.jsonl", **settings}})

    def edit_item(self, item, **fields):
        path = self.folder / "data" / item.rpartition("-")[0] / "items.jsonl"
        items = [json.loads(line) for line in path.read_text().splitlines()]
        edited = [old | fields if old["id"] == item else old for old in items]
        assert any(old["id"] == item for old in items)
        path.write_text("".join(json.dumps(row) + "\n" for row in edited))

    def copy(self, folder):
        shutil.copytree(self.folder, folder)
        return replace(self, folder=folder)

    def command(self, *arguments):
        """The command line, and its environment."""
        place = ["--snakefile", self.checkout / "Snakefile", "--directory", self.folder]
        config = ["--configfile", self.folder / "study.yaml", "--cores", "1"]
        environment = os.environ | {"HF_HUB_OFFLINE": "1"} | self.environment
        paths = [str(self.checkout / "src"), environment.get("PYTHONPATH")]
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        return [sys.executable, "-m", "snakemake", *arguments, *place, *config], environment

    def run(self, *arguments, fails=False):
        before = self.stored()
        command, environment = self.command(*arguments)
        status, output = forked.snakemake(command[3:], environment)
        assert bool(status) == fails, output
        return Outcome(output, Counter(table for table, _, _ in self.stored() - before))

    def stored(self):
        files = self.results.glob("store/*/*/*.parquet")
        return {(file.parts[-3], file.name, file.stat().st_mtime_ns) for file in files}


def every_stage(count, **others):
    """`Outcome.items` when that many items are generated and read."""
    return {"generations": count, "attention": count, "reliance": count, **others}


def new_study(folder, environment=None):
    """With a calibration set, and as yet no model or data set to study."""
    folder.mkdir(parents=True, exist_ok=True)
    study = Study(folder, environment or {})
    study.configure(
        study={"name": "tiny", "calibration": "boxed", "grounding_layers": 2},
        generation={"max_tokens": 96},
        analysis={"resamples": 200, "splits": 2},
    )
    study.add_dataset("boxed", 3)
    return study


def draw(path, seed):
    blocks = np.random.default_rng(seed).integers(0, 256, (4, 4, 3), dtype=np.uint8)
    Image.fromarray(blocks).resize((128, 96), Image.Resampling.NEAREST).save(path)


def copy_checkout(folder):
    for part in ("src", "workflow", "config", "profiles", "resources"):
        shutil.copytree(ROOT / part, folder / part)
    shutil.copy(ROOT / "Snakefile", folder)
    return folder


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
