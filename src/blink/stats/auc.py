"""The `signals` table: how well each numeric column, alone, tells right answers from wrong ones.

The intervals are analytic, since resampling a few hundred columns would take minutes.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from blink.stats.bootstrap import Interval, effective_groups
from blink.stats.effects import mean_influence, t_interval
from blink.stats.probes import FEWEST_PER_CLASS, deal
from blink.stats.rows import Row, Undefined, explained, table
from blink.stats.study import Cell, Study

BASELINE = "h_full"
# Where the folds disagree on a signal's direction, each is scored against its own grain, and the
# AUC strays about twice as far as its error says. Found by simulation with useless signals.
_UNDECIDED_SPREAD = 2


@dataclass(frozen=True)
class Auc:
    value: float
    influence: np.ndarray
    """What each group adds to the error of `value`. The squares sum to its variance."""


def auc(scores: np.ndarray, correct: np.ndarray, groups: np.ndarray) -> Auc:
    """The chance that a right answer outscores a wrong one, with DeLong's variance by group."""
    wrong_below = _share_below(scores, scores[~correct])
    right_above = 1 - _share_below(scores, scores[correct])
    influence = mean_influence(wrong_below, correct, groups)
    influence += mean_influence(right_above, ~correct, groups)
    return Auc(float(wrong_below[correct].mean()), influence)


def _share_below(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each score, the share of `others` below it. A tie counts half."""
    ordered = np.sort(others)
    below, up_to = (ordered.searchsorted(scores, side) for side in ("left", "right"))
    return (below + up_to) / (2 * len(others))


def held_out_directions(values: np.ndarray, correct: np.ndarray, fold: np.ndarray) -> np.ndarray:
    """For each item, +1 if right answers rank higher in the other folds, and else −1.

    A direction is all that can be learnt about one signal, as an AUC depends only on ranks.
    """
    ranks, training = _share_below(values, values), fold != np.arange(fold.max() + 1)[:, None]
    right, wrong = training & correct, training & ~correct
    higher = (right @ ranks) * wrong.sum(axis=1) > (wrong @ ranks) * right.sum(axis=1)
    return np.where(higher, 1, -1)[fold]


@table(
    *("model", "dataset", "signal", "rank", "n", "right_answers_are", "auc", "ci_low", "ci_high"),
    *("baseline_auc", "delta_auc", "delta_auc_low", "delta_auc_high", "p_robust", "q"),
)
def signals(study: Study) -> Iterator[Row]:
    """Each cell's signals from the best to the worst. `delta_auc` is against `h_full`."""
    for cell in study.cells:
        whole = cell.row()
        with explained(whole):
            sample = cell.sample("correct")
            sample.require_classes(FEWEST_PER_CLASS)
            if not sample.signals:
                raise Undefined("no normal stop has a signal")
            yield from _ranked(sample)
        if "reason" in whole:
            yield whole


def _ranked(sample: Cell) -> list[Row]:
    fold = deal(sample.groups, sample["correct"], sample.settings.splits, sample.rng("splits"))
    outline = sample.select("correct", BASELINE)
    # Signals that lack the same items share their sample.
    samples: dict[bytes, Cell] = {}
    rows = []
    for name in sample.signals:
        values = sample[name].astype(float)
        known = ~np.isnan(values)
        if known.tobytes() not in samples:
            samples[known.tobytes()] = outline.where(known)
        rows.append(row := sample.row(signal=name, n=known.sum()))
        with explained(row):
            _score(row, samples[known.tobytes()], values[known], fold[known])
    rows.sort(key=lambda row: (-row.get("auc", -1), row["signal"]))
    return [row | {"rank": rank} if "auc" in row else row for rank, row in enumerate(rows, 1)]


def _score(row: Row, items: Cell, values: np.ndarray, fold: np.ndarray) -> None:
    items.require_classes(FEWEST_PER_CLASS)
    correct, alpha = items["correct"], items.settings.alpha
    if np.ptp(values) <= 1e-12 * np.abs(values).max():
        raise Undefined(f"constant feature: {row['signal']}")
    if not np.ptp(values[correct]) and not np.ptp(values[~correct]):
        raise Undefined("it is the label under another name")
    found, row["right_answers_are"] = _held_out(items, values, fold)
    row["auc"] = found.value
    with explained(row):
        row |= _auc_interval(found, items).columns()
    if row["signal"] == BASELINE:
        return
    items.require(BASELINE)
    entropy = items[BASELINE].astype(float)
    if (lacking := np.isnan(entropy)).any():
        items = items.where(~lacking)
        values, entropy, fold = values[~lacking], entropy[~lacking], fold[~lacking]
        items.sample(BASELINE).require_classes(FEWEST_PER_CLASS)
        found, _ = _held_out(items, values, fold)
    baseline, _ = _held_out(items, entropy, fold)
    row |= {"baseline_auc": baseline.value, "delta_auc": found.value - baseline.value}
    error = float(np.linalg.norm(found.influence - baseline.influence))
    interval = t_interval(row["delta_auc"], error, _rarer_groups(items), alpha)
    row |= interval.columns("delta_auc") | {"p_robust": interval.p}


def _held_out(items: Cell, values: np.ndarray, fold: np.ndarray) -> tuple[Auc, str]:
    correct = items["correct"]
    directions = held_out_directions(values, correct, fold)
    found = auc(directions * (_share_below(values, values) - 0.5), correct, items.groups)
    if np.ptp(directions):
        return Auc(found.value, _UNDECIDED_SPREAD * found.influence), "neither"
    return found, "higher" if directions[0] > 0 else "lower"


def _rarer_groups(items: Cell) -> float:
    """An AUC is only as certain as its smaller class."""
    correct = items["correct"]
    return min(effective_groups(items.groups[member]) for member in (correct, ~correct))


def _auc_interval(found: Auc, items: Cell) -> Interval:
    """Made on the logit scale, so that it stays between 0 and 1."""
    if not 0 < found.value < 1:
        raise Undefined("no interval: the signal splits right from wrong perfectly")
    error = float(np.linalg.norm(found.influence)) / (found.value * (1 - found.value))
    ends = t_interval(logit(found.value), error, _rarer_groups(items), items.settings.alpha)
    return Interval(expit(ends.low), expit(ends.high), ends.p)
