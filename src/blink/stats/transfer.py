"""Probes judged on their own data set and on every other: Table 4 and Appendix E."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from math import ceil

import numpy as np
from scipy.special import expit

from blink.stats.bootstrap import resample
from blink.stats.probes import BASELINES, LADDER, split_probes
from blink.stats.rows import Row, explained, table
from blink.stats.selective import COVERAGES, METRICS, Ranking, selective_ece
from blink.stats.study import Cell, Study

ONE_DATASET = "transfer needs two data sets, and this model has one"
CURVES = ("entropy", "answer_entropy", "entropy_vision", "full")
OUT_OF_FOLD_SPREAD = 2**0.5
"""Out of fold, each item also trains the other items' probes. For a useless feature that doubles
the variance which resampling the test items can see."""
_PAIRED = ("baseline_{}", "delta_{}", "delta_{}_low", "delta_{}_high")
_WITHIN = (
    *("model", "dataset", "probe", "baseline", "n"),
    *(name.format(metric) for metric in METRICS for name in ("{}", *_PAIRED)),
    *("ece", "p_robust", "q"),
)
_ACROSS = (
    *("model", "train", "test", "probe", "baseline", "n_train", "n_test", "splits"),
    *(name.format(metric) for metric in METRICS for name in ("{}", "{}_sd", *_PAIRED, "{}_wins")),
    *("ece", "ece_sd", "p_robust", "q"),
)


@dataclass
class ProbeTrial:
    """One probe, fitted on one data set and scored on one."""

    row: Row
    items: Cell | None = None
    rankings: tuple[Ranking, ...] = ()
    """One for each split; only one, of out-of-fold scores, on the probe's own data set."""
    baselines: tuple[Ranking, ...] = ()


@table(*_WITHIN)
def probes(study: Study) -> Iterator[Row]:
    """Each rung on its own data set, out of fold."""
    for cell in study.cells:
        for trial in trials(study, cell):
            if trial.row["train"] == cell.dataset:
                row = trial.row | {"dataset": cell.dataset, "n": trial.row.get("n_test")}
                yield {name: row[name] for name in row if name in (*_WITHIN, "reason")}


@table(*_ACROSS)
def transfer(study: Study) -> Iterator[Row]:
    """Each rung on every directed transfer, as the mean over the splits of its source."""
    for model, cells in study.models.items():
        if len(cells) < 2:
            yield {"model": model, "reason": ONE_DATASET}
        rows = [trial.row for cell in cells for trial in trials(study, cell)]
        across = (row for row in rows if row["train"] != row["test"])
        yield from sorted(across, key=lambda row: (row["train"], row["test"]))


@table("model", "train", "test", "probe", "coverage", "risk", "risk_sd")
def risk_coverage(study: Study) -> Iterator[Row]:
    for cell in study.cells:
        for trial in trials(study, cell):
            if trial.row["probe"] not in CURVES:
                continue
            labels = {name: trial.row[name] for name in ("model", "train", "test", "probe")}
            if trial.items is None:
                yield labels | {"reason": trial.row["reason"]}
                continue
            everything = np.ones((1, len(trial.items)))
            curves = np.vstack([ranking.risks(everything, COVERAGES) for ranking in trial.rankings])
            for coverage, risks in zip(COVERAGES, curves.T, strict=True):
                yield labels | {"coverage": coverage, "risk": risks.mean(), "risk_sd": _sd(risks)}


def trials(study: Study, target: Cell) -> list[ProbeTrial]:
    """Every rung from every one of the model's data sets, scored on `target`."""
    if "trials" not in target.memo:
        found = [_trial(source, target, n) for source in study.models[target.model] for n in LADDER]
        # Trials on the same items share their resamples, and equal rankings their metrics.
        by_items: dict[tuple[str, ...], list[ProbeTrial]] = {}
        for trial in found:
            if trial.items is not None and trial.baselines:
                by_items.setdefault(tuple(trial.items["id"]), []).append(trial)
        for together in by_items.values():
            _add_intervals(together)
        target.memo["trials"] = found
    return target.memo["trials"]


def _logits(source: Cell, target: Cell, name: str, items: Cell) -> np.ndarray:
    fitted = split_probes(source, name)
    if source is not target:
        return fitted.logits(items.matrix(*LADDER[name]))
    own = source.sample("correct", *LADDER[name])
    logits = fitted.logits(own.matrix(*LADDER[name]))
    # A fit that lost many right answers to its fold scores that whole fold low. Unless the fits
    # are brought to one level, pooling them counts that against the probe.
    logits = fitted.held_out(logits - logits.mean(axis=1, keepdims=True) + logits.mean())
    return logits[None, own.frame["id"].is_in(items.frame["id"].implode()).to_numpy()]


def _trial(source: Cell, target: Cell, name: str) -> ProbeTrial:
    baseline, coverage = BASELINES.get(name), target.settings.coverage
    row: Row = {"model": target.model, "train": source.dataset, "test": target.dataset}
    row |= {"probe": name, "baseline": baseline}
    trial = ProbeTrial(row)
    with explained(row):
        with source.named():
            row["n_train"] = split_probes(source, name).training.shape[1]
        with target.named():
            items = target.sample("correct", *LADDER[name])
            row["n_test"] = len(items)
            items.require_classes(3)
            items.require_varying(*LADDER[name])
        correct = items["correct"]
        logits = _logits(source, target, name, items)
        trial.items, trial.rankings = items, tuple(Ranking(split, correct) for split in logits)
        scores = _scores(items, trial.rankings)
        errors = np.array([selective_ece(expit(split), correct, coverage) for split in logits])
        row["splits"] = len(logits)
        for metric, values in zip((*METRICS, "ece"), (*scores.T, errors), strict=True):
            row |= {metric: values.mean(), f"{metric}_sd": _sd(values)}
        if baseline:
            with source.named():
                split_probes(source, baseline)
            _compare(trial, items, scores, _baseline_logits(source, target, baseline, items))
    return trial


def _baseline_logits(source: Cell, target: Cell, baseline: str, items: Cell) -> np.ndarray:
    items.require_complete(*LADDER[baseline])
    return _logits(source, target, baseline, items)


def _compare(trial: ProbeTrial, items: Cell, scores: np.ndarray, logits: np.ndarray) -> None:
    trial.baselines = tuple(Ranking(split, items["correct"]) for split in logits)
    reference = _scores(items, trial.baselines)
    for metric, ours, theirs in zip(METRICS, scores.T, reference.T, strict=True):
        gain = ours - theirs if metric == "auc" else theirs - ours
        trial.row[f"baseline_{metric}"] = theirs.mean()
        trial.row[f"delta_{metric}"] = (ours - theirs).mean()
        trial.row[f"{metric}_wins"] = (gain > 1e-12).sum()


def _scores(items: Cell, rankings: tuple[Ranking, ...]) -> np.ndarray:
    everything = np.ones((1, len(items)))
    return np.vstack([ranking.metrics(everything, items.settings.coverage) for ranking in rankings])


def _add_intervals(together: list[ProbeTrial]) -> None:
    """Each split takes an equal part of the resamples, so the intervals hold its variation too."""
    items = together[0].items
    assert items is not None
    settings, rng = items.settings, items.rng("bootstrap")

    def differences(split: int, weights: np.ndarray) -> np.ndarray:
        pairs = [[r[split % len(r)] for r in (t.rankings, t.baselines)] for t in together]
        distinct = {ranking.key: ranking for pair in pairs for ranking in pair}
        found = {key: r.metrics(weights, settings.coverage) for key, r in distinct.items()}
        return np.stack([found[ours.key] - found[theirs.key] for ours, theirs in pairs], axis=1)

    each = ceil(settings.resamples / settings.splits)
    shared: Row = {}
    with explained(shared):
        parts = [
            resample(partial(differences, split), items.groups, each, rng)
            for split in range(settings.splits)
        ]
        for trial, draws in zip(together, np.concatenate(parts).transpose(1, 2, 0), strict=True):
            for metric, column in zip(METRICS, draws, strict=True):
                with explained(trial.row):
                    centre = trial.row[f"delta_{metric}"]
                    own = trial.row["train"] == trial.row["test"]
                    widened = centre + OUT_OF_FOLD_SPREAD * (column - centre)
                    interval = items.interval(widened if own else column)
                    trial.row |= interval.columns(f"delta_{metric}")
                    if metric == "auc":
                        trial.row["p_robust"] = interval.p
    for trial in together:
        trial.row |= shared


def _sd(values: np.ndarray) -> float | None:
    """Over the splits. The shift makes equal values give exactly zero."""
    return float((values - values[0]).std(ddof=1)) if len(values) > 1 else None
