"""Did a change help? Each model against the baseline, item by item, and along a training run."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from blink.stats.bootstrap import Interval, effective_groups
from blink.stats.effects import mean_influence, t_interval, wilson
from blink.stats.pairing import LENGTHS, OWN, SHARES, Measure, graded, own_responses, same_words
from blink.stats.rows import Row, explained, q_values, table
from blink.stats.study import Cell, Study

# The measures that are asked about in advance. Their q-values are corrected among themselves, so
# that a hundred further columns do not hide a change in accuracy.
MAIN = (
    *("accuracy", "length", "v_thinking_mean", "v_equal_tokens", "share_equal_tokens"),
    *("v_thinking_mean_same_words", "a_bbox_thinking_auc", "a_bbox_thinking_auc_same_words"),
    *("reliance_thinking_mean", "reliance_thinking_mean_same_words", "h_full", "h_equal_tokens"),
)
HIGHER, LOWER, UNCLEAR, CONFOUNDED = "higher", "lower", "no clear change", "confounded by length"
# These fall in any model as its text grows.
_DILUTED = ("v_", "a_bbox_", "uniform_", "reliance_", "drop_")


@table(
    *("model", "baseline", "dataset", "measure", "basis", "main", "n", "baseline_mean", "mean"),
    *("difference", "ci_low", "ci_high", "p_robust", "q", "verdict"),
)
def comparison(study: Study) -> Iterator[Row]:
    """`difference` is the model minus the baseline, over the items that both have."""
    compared = [_compare(study, cell, baseline) for cell, baseline in _against_baseline(study)]
    tested = [row for rows in compared for row in rows if "p_robust" in row]
    for main in (True, False):
        family = [row for row in tested if row["main"] == main]
        for row, q in zip(family, q_values([row["p_robust"] for row in family]), strict=True):
            row["q"] = q
    for rows in compared:
        lengths = [row for row in rows if row.get("measure") in LENGTHS and "q" in row]
        for row in rows:
            yield row | {"verdict": _verdict(row, lengths, study.settings.alpha)}


def _against_baseline(study: Study) -> Iterator[tuple[Cell, Cell | None]]:
    if study.baseline is not None:
        baselines = {cell.dataset: cell for cell in study.models[study.baseline]}
        others = (cell for cell in study.cells if cell.model != study.baseline)
        yield from ((cell, baselines.get(cell.dataset)) for cell in others)


def _compare(study: Study, cell: Cell, baseline: Cell | None) -> list[Row]:
    labels = cell.row(baseline=study.baseline)
    if baseline is None:
        return [labels | {"reason": "the baseline did not run on this data set"}]
    measures = list(own_responses([baseline, cell]))
    for replayed in study.replayed:
        if (replayed.model, replayed.dataset) == (cell.model, cell.dataset):
            measures += same_words(baseline, replayed)
    if not measures:
        return [labels | {"reason": "no item has a value for both models: items are paired by id"}]
    rows = []
    for measure in _main_first(measures):
        rows.append(row := labels | _described(measure))
        row["baseline_mean"], row["mean"] = measure.values.mean(axis=1)
        row["difference"] = row["mean"] - row["baseline_mean"]
        with explained(row):
            interval = paired_interval(measure, study.settings.alpha)
            row |= interval.columns() | {"p_robust": interval.p}
    return rows


def _main_first(measures: list[Measure]) -> list[Measure]:
    return sorted(measures, key=lambda m: MAIN.index(m.name) if m.name in MAIN else len(MAIN))


def _described(measure: Measure) -> Row:
    name, items = measure.name, len(measure.groups)
    return {"measure": name, "basis": measure.basis, "main": name in MAIN, "n": items}


def paired_interval(measure: Measure, alpha: float) -> Interval:
    """For the mean of the second model's value minus the first's, with the error taken by group."""
    differences = measure.values[1] - measure.values[0]
    error = _standard_error(differences, measure.groups)
    if measure.name in SHARES:
        # As if half an item more had flipped each way (Agresti and Min 2005). Without it, a run
        # in which few items flip would claim certainty.
        error = float(np.hypot(error, 1 / len(differences)))
    return t_interval(differences.mean(), error, effective_groups(measure.groups), alpha)


def _standard_error(values: np.ndarray, groups: np.ndarray) -> float:
    return float(np.linalg.norm(mean_influence(values, np.ones(len(values), bool), groups)))


def _verdict(row: Row, lengths: list[Row], alpha: float) -> str | None:
    if "q" not in row:
        return None
    if row["q"] >= alpha:
        return UNCLEAR
    diluted = row["basis"] == OWN and row["measure"].startswith(_DILUTED)
    if diluted and any(
        length["p_robust"] < alpha and length["difference"] * row["difference"] < 0
        for length in lengths
    ):
        return CONFOUNDED
    return HIGHER if row["difference"] > 0 else LOWER


@table(
    *("model", "baseline", "dataset", "item", "change", "baseline_accuracy", "accuracy"),
    *("baseline_id", "id"),
)
def flips(study: Study) -> Iterator[Row]:
    """The items that one model mostly gets right and the other mostly wrong."""
    for cell, baseline in _against_baseline(study):
        if baseline is None or "correct" not in cell.frame:
            continue
        before = _majorities(baseline).rename(
            {"accuracy": "baseline_accuracy", "id": "baseline_id"}
        )
        both = before.join(_majorities(cell), on="item").sort("item")
        opposed = (pl.col("accuracy") - 0.5) * (pl.col("baseline_accuracy") - 0.5) < 0
        for row in both.filter(opposed).to_dicts():
            change = "now right" if row["accuracy"] > 0.5 else "now wrong"
            yield cell.row(baseline=baseline.model, change=change) | row


def _majorities(cell: Cell) -> pl.DataFrame:
    """Each item's accuracy, and the first response that has its usual outcome."""
    runs = cell.frame.select("item", "id", right=graded(cell)).drop_nulls("right")
    usual = pl.col("right") == (pl.mean("right") > 0.5)
    return runs.group_by("item").agg(accuracy=pl.mean("right"), id=pl.col("id").filter(usual).min())


@table("model", "step", "dataset", "measure", "basis", "main", "n", "mean", "ci_low", "ci_high")
def training(study: Study) -> Iterator[Row]:
    """Each measure at each step, over the items that every step has."""
    ordered = sorted(study.steps, key=lambda name: study.steps[name])
    stepped = [cell for name in ordered for cell in study.models.get(name, ())]
    for dataset in sorted({cell.dataset for cell in stepped}):
        cells = [cell for cell in stepped if cell.dataset == dataset]
        for measure in _main_first(list(own_responses(cells))):
            for cell, values in zip(cells, measure.values, strict=True):
                row = cell.row(step=study.steps[cell.model], mean=values.mean())
                with explained(row):
                    row["ci_low"], row["ci_high"] = _level(measure, values, study.settings.alpha)
                yield row | _described(measure)


def _level(measure: Measure, values: np.ndarray, alpha: float) -> tuple[float, float]:
    if measure.name in SHARES:
        return wilson(values, measure.groups, alpha)
    error = _standard_error(values, measure.groups)
    interval = t_interval(values.mean(), error, effective_groups(measure.groups), alpha)
    return interval.low, interval.high
