"""The whole fitting of a monitor, judged from outside on a study's real answers.

python -m benchmarks.skill results/STUDY/features.parquet [--part design | unseen | all]

A third of each data set's groups is `unseen`. `design` cross-validates within the others, and is
what a change to the monitor may be tuned on. `unseen` fits on those and tests on that third. `all`
cross-validates over every group.
"""

import argparse
import zlib

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold

from blink import Monitor

REPEATS, FOLDS = 3, 5
MONITORS = {"default": {}, "paper": {"method": "paper"}}
MONITORS["text only"] = {"ignore": ("attention", "heads", "reliance")}


def probabilities(training, testing, settings):
    """What a user would get. An answer that is given none counts as surely wrong."""
    return Monitor.fit(training, **settings).score_table(testing)["probability"].fill_null(0)


def cross_validated(cell, settings):
    found = []
    for seed in range(REPEATS):
        folds = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=seed)
        scores = np.zeros(len(cell))
        for train, test in folds.split(cell, cell["correct"], cell["group"]):
            scores[test] = probabilities(cell[train], cell[test], settings)
        found.append(roc_auc_score(cell["correct"], scores))
    return np.mean(found)


def auroc(cell, part, settings):
    unseen = pl.Series([zlib.crc32(group.encode()) % 3 == 0 for group in cell["group"]])
    if part != "unseen":
        return cross_validated(cell.filter(~unseen) if part == "design" else cell, settings)
    testing = cell.filter(unseen)
    return roc_auc_score(testing["correct"], probabilities(cell.filter(~unseen), testing, settings))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features")
    parser.add_argument("--part", choices=("design", "unseen", "all"), default="design")
    parser.add_argument("--monitors", nargs="+", choices=MONITORS, default=list(MONITORS))
    given = parser.parse_args()
    answers = pl.read_parquet(given.features).filter("parsed", termination="normal_stop")
    cells = answers.partition_by("model", "dataset", as_dict=True)
    for name in given.monitors:
        found = {key[1]: auroc(cell, given.part, MONITORS[name]) for key, cell in cells.items()}
        each = ", ".join(f"{dataset} {value:.3f}" for dataset, value in found.items())
        print(f"{name}: mean {np.mean(list(found.values())):.3f} ({each})", flush=True)


if __name__ == "__main__":
    main()
