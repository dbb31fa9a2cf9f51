"""Appendix H: what the probes' coefficients mean, and whether V is only length."""

from collections.abc import Iterator
from functools import partial
from itertools import permutations

import numpy as np
import polars as pl

from blink.stats.effects import pearson
from blink.stats.logistic import log_loss
from blink.stats.probes import LADDER, Probes, split_probes
from blink.stats.rows import Row, explain, explained, table
from blink.stats.study import Cell, Study
from blink.stats.transfer import ONE_DATASET

PERMUTATIONS = 10
_JOINT = "length_vision"


@table("model", "probe", "feature", "positive", "negative", "zero", "fits", "distinct_fits", "mean")
def coefficient_signs(study: Study) -> Iterator[Row]:
    """Table 12. A fit counts once for each data set that it transfers to."""
    for model, cells in study.models.items():
        targets = len(cells) - 1
        if not targets:
            yield {"model": model, "reason": ONE_DATASET}
            continue
        for name, features in LADDER.items():
            row: Row = {"model": model, "probe": name}
            found = []
            for cell in cells:
                with explained(row), cell.named():
                    fitted = split_probes(cell, name)
                    found.extend(fitted.slopes * fitted.scales)
            for feature, column in zip(
                features, np.reshape(found, (-1, len(features))).T, strict=True
            ):
                yield row | {"feature": feature} | (_signs(column, targets) if found else {})


def _signs(coefficients: np.ndarray, targets: int) -> Row:
    signs = np.sign(coefficients.round(8))
    return {
        "positive": targets * (signs > 0).sum(),
        "negative": targets * (signs < 0).sum(),
        "zero": targets * (signs == 0).sum(),
        "fits": targets * len(signs),
        "distinct_fits": len(signs),
        "mean": coefficients.mean(),
    }


@table(
    *("model", "n", "r", "ci_low", "ci_high", "importance_v", "importance_length"),
    *("dominant", "transfers", "positive", "fits"),
)
def length_confound(study: Study) -> Iterator[Row]:
    """Table 13, for each model and then, with no model named, for all of them."""
    everything, gaps = [], []
    for model, cells in study.models.items():
        row: Row = {"model": model}
        if len(cells) < 2:
            explain(row, ONE_DATASET)
        found = []
        for source, target in permutations(cells, 2):
            with explained(row):
                with source.named():
                    fitted = split_probes(source, _JOINT)
                with target.named():
                    items = target.sample("correct", *fitted.features)
                    items.require_classes(3)
                found.append(
                    (*permutation_importance(fitted, items), int((fitted.slopes[:, 1] > 0).sum()))
                )
        everything += found
        gaps += [row["reason"]] if "reason" in row else []
        yield _confound(row, cells, found)
    pooled = {"reason": "the transfers of some models are missing"} if gaps else {}
    yield _confound({"model": None, **pooled}, list(study.cells), everything)


def permutation_importance(fitted: Probes, items: Cell) -> np.ndarray:
    """For each feature, how much shuffling it raises the log-loss on `items`, over all splits."""
    values, correct, rng = items.matrix(*fitted.features), items["correct"], items.rng("shuffles")
    losses = np.zeros(len(fitted.features))
    for _ in range(PERMUTATIONS):
        order = rng.permutation(len(items))
        for feature in range(len(losses)):
            shuffled = values.copy()
            shuffled[:, feature] = values[order, feature]
            losses[feature] += log_loss(fitted.logits(shuffled), correct).mean()
    return losses / PERMUTATIONS - log_loss(fitted.logits(values), correct).mean()


def _confound(row: Row, cells: list[Cell], transfers: list[tuple[float, ...]]) -> Row:
    settings = cells[0].settings
    if transfers:
        length, vision, positive = np.transpose(transfers)
        row |= {"importance_v": vision.mean(), "importance_length": length.mean()}
        row |= {"dominant": (vision > length).sum(), "transfers": len(transfers)}
        row |= {"positive": int(positive.sum()), "fits": len(transfers) * settings.splits}
    # Every model answers the same items, so a group's rows are resampled together across models.
    frame = pl.concat(cell.frame for cell in cells)
    frame = frame.with_columns(group=pl.struct("dataset", "group").rank("dense"))
    with explained(row):
        models = " ".join(frame["model"].unique(maintain_order=True))
        pooled = Cell(models, "", frame, settings).sample(*LADDER[_JOINT])
        row["n"] = len(pooled)
        pooled.require_varying(*LADDER[_JOINT])
        correlation = partial(pearson, x=pooled["length"], y=pooled["v_thinking_auc"])
        row["r"] = pooled.value(correlation)
        row |= pooled.interval(pooled.draws(correlation)).columns()
    return row
