"""A whole study of a tiny model, where the arithmetic is nothing, beside another checkout's.

python -m benchmarks.study OTHER_CHECKOUT [--models 2] [--datasets 3] [--items 8] [--family TYPE]
"""

import argparse
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from polars.testing import assert_frame_equal

from benchmarks.measure import process_cost
from tests import tiny
from tests.workflow.harness import new_study

COMPARED = ["model", "dataset", "id", "length", "h_full", "v_thinking_auc", "v_ans_end"]


def timed(study):
    """CPU seconds, wall seconds, and the signals."""
    command, environment = study.command()
    cost = process_cost(command, env=environment, capture_output=True)
    features = pl.read_parquet(study.results / "features.parquet", columns=COMPARED)
    return *cost, features.sort(COMPARED[:3])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    for name, default in {"models": 2, "datasets": 3, "items": 8, "family": "qwen3_vl"}.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        ours = new_study(Path(scratch, "ours"))
        models, datasets = [f"m{n}" for n in range(given.models)], "abcdefgh"[: given.datasets]
        for seed, name in enumerate(models):
            weights = tiny.save(Path(scratch, name), given.family, seed)
            ours.add_model(name, weights, reasoning="prompted", reasoning_tokens=32)
        for name in datasets:
            ours.add_dataset(name, given.items)
        ours.configure(study={"models": models, "datasets": list(datasets)})
        theirs = replace(ours.copy(Path(scratch, "theirs")), checkout=given.other.absolute())
        runs = {"this checkout": timed(ours), "the other": timed(theirs)}
    for name, (cpu, wall, _) in runs.items():
        print(f"{name:<16}{cpu:>7.1f} CPU-s{wall:>7.1f} s{cpu / runs['this checkout'][0]:>7.2f}×")
    assert_frame_equal(*(features for *_, features in runs.values()), abs_tol=1e-4)
    print("Their signals are equal.")


if __name__ == "__main__":
    main()
