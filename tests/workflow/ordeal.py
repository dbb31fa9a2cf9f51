"""`python -m tests.workflow.ordeal STEPS [SEED]`: random edits, failures, kills and damage.

After every run that exits 0, the study must equal, byte for byte, one run from nothing. The
batch size is 1 and all attention is computed by a replay, so that not even rounding differs.
"""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from blink.digests import file_digest
from blink.files import digest
from tests import tiny
from tests.workflow.harness import ROOT, copy_checkout, draw, edit, new_study, warm_jobs

RULES = "".join(path.read_text() for path in sorted(ROOT.glob("workflow/rules/*.smk")))
FUNCTIONS = sorted(
    {f for f in re.findall(r'"(blink\.[\w.]+:\w+)"', RULES) if "draw_layers" not in f}
)
INPUTS = ("study.yaml", "data", "models")
CONDITIONS = [{"models": ["one"], "baseline": None}, {"models": ["one", "two"], "baseline": "one"}]
# `generate` still stores the attention, but with the very bits that `attend` would get.
BY_REPLAY = (
    "draft.reader = reader",
    "from blink.attention.replay import _read; "
    "draft.reader = _read(self.model, draft.prompt, draft.token_ids, self.layers, stop=True)[0]",
)


def outputs(study):
    """Each file that the rule of correctness covers, with its digest."""
    files = [*study.results.rglob("*"), *study.reports.rglob("*")]
    return {
        str(path.relative_to(study.folder)): path.is_file() and file_digest(path)
        for path in files
        if not path.is_relative_to(study.results / "store")
    }


class Ordeal:
    def __init__(self, folder, environment, seed):
        self.folder, self.rng = folder, random.Random(seed)
        self.weights = [tiny.save(folder / f"weights-{n}", "qwen3_vl", seed=n) for n in (0, 1)]
        self.study = study = new_study(folder / "study", environment | {"SOURCE_DATE_EPOCH": "0"})
        study.checkout = copy_checkout(folder / "code")
        edit(study.checkout / "src/blink/generation/engines/transformers.py", *BY_REPLAY)
        study.add_model("one", self.weights[0], reasoning="prompted", reasoning_tokens=8)
        study.add_dataset("a", 4, samples=3)
        study.add_dataset("b", 2)
        study.configure(
            study={"models": ["one"], "datasets": ["a"]},
            models={"two": {"extends": "one", "checkpoint": str(self.weights[1])}},
            generation={"batch_size": 1, "max_tokens": 32},
            verify={"samples": 1},
        )
        self.references = {}
        self.functions = []
        self.counts = Counter()
        self.faulted = set()

    def step(self):
        actions = [self.edit, self.fail, self.kill, self.delete, self.damage, self.check]
        return self.rng.choices(actions, [4, 4, 2, 3, 3, 3])[0]()

    def edit(self):
        """Each edit has two values, so that a study often returns to an earlier state."""
        study, which = self.study, self.rng.randrange(2)

        def setting(section, name, *values):
            return lambda: study.configure(**{section: {name: values[which]}})

        edits = {
            "temperature": setting("generation", "temperature", 0.7, 5),
            "data sets": setting("study", "datasets", ["a"], ["a", "b"]),
            "shards": setting("study", "shard_size", 500, 2),
            "samples": setting("datasets", "a", {"samples": 3}, {"samples": 4}),
            "layers": setting("models", "one", {"layers": None}, {"layers": [0, 5]}),
            "blindfold": setting("blindfold", "samples", 0, 1),
            "responses": setting("generation", "responses", 1, 2),
            "baseline": partial(study.configure, study=CONDITIONS[which]),
            "alpha": setting("analysis", "alpha", 0.05, 0.1),
            "answer": partial(study.edit_item, "a-0", answer="ab"[which]),
            "box": partial(study.edit_item, "boxed-1", boxes=[[64 * which, 0, 128, 40]]),
            "picture": partial(draw, study.folder / "data/a/1.png", which),
            "weights": partial(
                shutil.copytree,
                self.weights[which],
                study.folder / "models/one",
                dirs_exist_ok=True,
            ),
        }
        edits[name := self.rng.choice(sorted(edits))]()
        return f"edit {name} to {which}"

    def fail(self):
        function, fault = self._next_function(), self.rng.choice(["early", "late"])
        status = self._start(f"{fault} {function}").wait()
        if status:
            self.faulted.add(function)
            self.counts["failed runs"] += 1
        else:
            self.compare()
        return f"fail {function} {fault}: exit {status}"

    def kill(self):
        function, kept = self._next_function(), self.study.stored()
        (announced := self.study.folder / "announced").unlink(missing_ok=True)
        run = self._start(f"announce {function}")
        while run.poll() is None and not announced.exists():
            time.sleep(0.01)
        time.sleep(self.rng.uniform(0, 0.6))
        if run.poll() == 0:
            return f"kill {function}: too late; {self.compare()}"
        while doomed := self._processes():
            for process in doomed:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            run.wait()
        assert {key[:2] for key in kept} <= {key[:2] for key in self.study.stored()}
        self.study.run("--unlock")
        self.counts["killed runs"] += 1
        return f"kill {function}"

    def delete(self):
        study = self.study
        folders = [study.results, study.reports, study.folder / ".snakemake"]
        folders += [*study.results.glob("*/"), *study.results.glob("store/*/")]
        if self.rng.random() < 0.4:
            shutil.rmtree(path := self.rng.choice(sorted(folders)), ignore_errors=True)
        elif path := self._some_file():
            path.unlink()
        return f"delete {path}"

    def damage(self):
        """In place, and with the file's times put back."""
        if path := self._some_file():
            data, status = bytearray(path.read_bytes()), path.stat()
            how = self.rng.choice(["cut", "empty", "flip"])
            if how == "flip" and data:
                data[self.rng.randrange(len(data))] ^= 1
            path.write_bytes(data[: {"cut": len(data) // 2, "empty": 0, "flip": None}[how]])
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
            return f"damage {path}: {how}"
        return "damage nothing"

    def check(self):
        self.study.run()
        return f"run; {self.compare()}"

    def compare(self):
        folder = self.study.folder
        files = sorted(p for name in INPUTS for p in [folder / name, *(folder / name).rglob("*")])
        state = digest([file_digest(path) for path in files if path.is_file()])
        if state not in self.references:
            fresh = replace(self.study, folder=self.folder / "fresh")
            shutil.rmtree(fresh.folder, ignore_errors=True)
            for name in ("data", "models"):
                shutil.copytree(folder / name, fresh.folder / name)
            shutil.copy(folder / "study.yaml", fresh.folder)
            fresh.run()
            self.references[state] = outputs(fresh)
        different = outputs(self.study).items() ^ self.references[state].items()
        assert not different, sorted({path for path, _ in different})
        self.counts["comparisons"] += 1
        return "equal"

    def _next_function(self):
        """Each in turn. Its job is made due, unless it might be already."""
        self.functions = self.functions or self.rng.sample(FUNCTIONS, len(FUNCTIONS))
        function = self.functions.pop()
        if function not in self.faulted:
            if "blindfold" in function:
                self.study.configure(blindfold={"samples": 1})
            for path in self.study.folder.glob(".snakemake/blink/calls/*/call.json"):
                if (call := json.loads(path.read_text()))["function"] == function:
                    (self.study.folder / call["receipt"]).unlink(missing_ok=True)
        return function

    def _start(self, fault):
        command, environment = self.study.command()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return subprocess.Popen(command, env=environment | {"BLINK_TEST_FAULT": fault}, **quiet)

    def _processes(self):
        """Snakemake and its jobs, among this process's descendants."""
        found = []
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if Path(process.cwd()) == self.study.folder:
                    found.append(process)
        return found

    def _some_file(self):
        """From a random folder, so that the many figures do not crowd out the rest."""
        files = [p for top in (self.study.results, self.study.reports) for p in top.rglob("*")]
        groups = {}
        for path in sorted(filter(Path.is_file, files)):
            parts = path.relative_to(self.study.folder).parts[2:]
            groups.setdefault(parts[: 2 if parts[0] == "store" else 1], []).append(path)
        return self.rng.choice(self.rng.choice(list(groups.values()))) if groups else None


if __name__ == "__main__":
    steps, seed = int(sys.argv[1]), sys.argv[2:]
    with TemporaryDirectory() as scratch, warm_jobs() as warm:
        ordeal = Ordeal(Path(scratch), warm, str(seed))
        for number in range(1, steps + 1):
            print(number, ordeal.step() if 1 < number < steps else ordeal.check(), flush=True)
        print(f"{steps} steps: {dict(ordeal.counts)}; {len(ordeal.references)} states from nothing")
        print("Never made to fail:", sorted(set(FUNCTIONS) - ordeal.faulted))
