"""The whole analysis beside the plain loop, on simulated features of the paper's size.

python -m benchmarks.analysis [--model 0|1|2]

The plain loop does only Eq. 8 (a statsmodels fit per resample) and the probes' AUCs (a
GridSearchCV per split). It is given blink's resamples and folds, so the estimates can be compared.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import polars as pl
import statsmodels.api as sm
from scipy.stats import zscore
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from blink.stats.features import tidy
from blink.stats.folder import analyze
from blink.stats.interaction import SIGNALS, design
from blink.stats.probes import LADDER, inner_folds, split_probes
from blink.stats.settings import AnalysisSettings
from blink.stats.study import Cell, Study
from tests.stats.planted import paper_sized
from tests.stats.reference import grid_search

SETTINGS = AnalysisSettings()


def blink(features: pl.DataFrame) -> tuple[float, dict[str, pl.DataFrame]]:
    with TemporaryDirectory() as folder:
        features.write_parquet(path := Path(folder, "features.parquet"))
        began = process_time()
        tables = analyze(path, SETTINGS, Path(folder))
        return process_time() - began, tables


def plain_interaction(cell: Cell) -> list[float]:
    values, correct = cell.matrix(*SIGNALS), cell["correct"]

    def beta_ev(counts: np.ndarray) -> float:
        drawn = np.repeat(np.arange(len(cell)), counts.astype(int))
        return sm.Logit(correct[drawn], design(zscore(values[drawn]))).fit(disp=0).params[3]

    interval = cell.interval(cell.draws(lambda weights: np.array([*map(beta_ev, weights)])))
    return [beta_ev(np.ones(len(cell))), interval.low, interval.high]


def plain_aucs(source: Cell, targets: list[Cell], rung: str, folds: np.ndarray) -> np.ndarray:
    values, correct = source.matrix(*LADDER[rung]), source["correct"]
    searches = [grid_search(values, correct, fold) for fold in folds]
    aucs = [
        [roc_auc_score(t["correct"], s.decision_function(t.matrix(*LADDER[rung]))) for t in targets]
        for s in searches
    ]
    return np.mean(aucs, axis=0)


def side_by_side(features: pl.DataFrame) -> None:
    fast, tables = blink(features)
    study = Study.of(tidy(features), SETTINGS)
    folds = {c: inner_folds(c, split_probes(c, "entropy").training) for c in study.cells}
    began, betas, aucs = process_time(), [], {}
    for cell in study.cells:
        betas.append(plain_interaction(cell))
        targets = [other for other in study.models[cell.model] if other is not cell]
        for rung in LADDER:
            for target, auc in zip(
                targets, plain_aucs(cell, targets, rung, folds[cell]), strict=True
            ):
                aucs[cell.model, cell.dataset, target.dataset, rung] = auc
    slow = process_time() - began
    ours = {
        row[:4]: row[4]
        for row in tables["transfer"]["model", "train", "test", "probe", "auc"].rows()
    }
    beta_gap = np.abs(
        tables["interaction"]["beta_ev", "ci_low", "ci_high"].to_numpy() - betas
    ).max()
    print(f"blink, all {len(tables)} tables: {fast:.1f} CPU-s")
    print(f"plain loop: {slow:.1f} CPU-s, or {slow / fast:.1f} times as long")
    print(f"largest difference in β_EV or its interval: {beta_gap:.1e}")
    print(f"largest difference in AUC: {max(abs(ours[key] - aucs[key]) for key in aucs):.1e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices="012", help="run one of the three models only")
    parser.add_argument("--only", choices=("loop", "scale"))
    arguments = parser.parse_args()
    chosen = pl.col("model").str.ends_with(arguments.model or "")
    small, large = (paper_sized(np.random.default_rng(0), n).filter(chosen) for n in (1, 10))
    with threadpool_limits(1):
        if arguments.only != "scale":
            side_by_side(small)
        if arguments.only != "loop":
            once, tenfold = blink(small)[0], blink(large)[0]
            print(f"{small.height} items: {once:.1f} CPU-s; {large.height}: {tenfold:.1f} CPU-s")


if __name__ == "__main__":
    main()
