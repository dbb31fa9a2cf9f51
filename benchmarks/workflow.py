"""`python -m benchmarks.workflow [planning|memory]`: what the workflow itself costs."""

import json
import re
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.measure import process_cost
from tests import tiny
from tests.workflow.harness import new_study, warm_jobs


def cost(label, command, environment=None):
    """The best of three."""
    rounds = [process_cost(command, env=environment, capture_output=True) for _ in range(3)]
    print("{:<44}{:>6.1f} CPU s{:>6.1f} s".format(label, *map(min, zip(*rounds, strict=True))))


def grid(folder, weights, size, items):
    study = new_study(folder)
    models, datasets = ([f"{kind}{index}" for index in range(size)] for kind in "md")
    for model, dataset in zip(models, datasets, strict=True):
        study.add_model(model, weights, reasoning="prompted")
        study.add_dataset(dataset, items)
    study.configure(study={"models": models, "datasets": datasets})
    return study


def planning(folder, weights):
    cost("dry run, 10 × 10, 300 items a file", *grid(folder / "a", weights, 10, 300).command("-n"))
    study = grid(folder / "b", weights, 3, 4)
    with warm_jobs() as study.environment:
        study.run()
    study.environment = {}
    assert not study.run().jobs
    cost("a finished 3 × 3 study, with nothing to do", *study.command())
    (folder / "Snakefile").write_text("rule all:\n    input: []\n")
    cost(
        "an empty workflow",
        [sys.executable, "-m", "snakemake", "-c1", "-d", folder, "-s", folder / "Snakefile"],
    )


def peaks(study):
    """Each stage's peak resident memory, in MB."""
    found = Counter()
    command, environment = study.command("--quiet", "all")
    with psutil.Popen(command, env=environment) as run:
        while run.poll() is None:
            with suppress(psutil.Error, OSError, TypeError):
                for job in run.children(recursive=True):
                    if len(words := job.cmdline()) > 4 and words[2].endswith("launch.py"):
                        status = Path(f"/proc/{job.pid}/status").read_text()
                        peak = int(re.search(r"VmHWM:\s+(\d+)", status)[1]) // 1024
                        stage = json.loads((study.folder / words[3]).read_bytes())["function"]
                        found[stage] = max(found[stage], peak)
            time.sleep(0.1)
    assert run.returncode == 0
    return found


def memory(folder, weights, sizes=(300, 3000)):
    measured = []
    for items in sizes:
        study = grid(folder / str(items), weights, 1, items)
        study.configure(
            study={"shard_size": items},
            generation={"max_tokens": 128, "temperature": 5, "top_k": 0, "batch_size": 64},
        )
        measured.append(peaks(study))
    print(f"{'peak MB for a cell of':<44}", *(f"{items:>6}" for items in sizes))
    for stage in measured[-1]:
        print(f"{stage:<44}", *(f"{found[stage]:>6}" for found in measured))


if __name__ == "__main__":
    for name in sys.argv[1:] or ["planning", "memory"]:
        with TemporaryDirectory() as scratch:
            place = Path(scratch)
            {"planning": planning, "memory": memory}[name](
                place, tiny.save(place / "w", "qwen3_vl")
            )
