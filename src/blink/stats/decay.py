"""How much attention is lost from the first reasoning token to the last answer token."""

from collections.abc import Iterator

import numpy as np

from blink.stats.bootstrap import weighted_mean
from blink.stats.rows import Row, explained, table
from blink.stats.study import Cell, Study

_DECAY = (
    *("model", "dataset", "n", "start", "ans_end", "delta", "ci_low", "ci_high"),
    *("percent", "percent_low", "percent_high", "positive", "positive_share"),
)


@table(*_DECAY, "end_think", "reasoning_percent", "reasoning_percent_low", "reasoning_percent_high")
def decay(study: Study) -> Iterator[Row]:
    """Table 10, and the same loss up to the end of the reasoning alone."""
    for cell in study.cells:
        reasoning = _decay(cell, "v", end="end_think")
        kept = {f"reasoning_{k}": reasoning[k] for k in reasoning if k.startswith("percent")}
        row = _decay(cell, "v") | kept | {"end_think": reasoning.get("end_think")}
        if "reason" in reasoning:
            row.setdefault("reason", reasoning["reason"])
        yield row


@table(*_DECAY, "rvar_start", "rvar_ans_end", "delta_rvar", "delta_rvar_low", "delta_rvar_high")
def evidence_decay(study: Study) -> Iterator[Row]:
    """Table 11 and Appendix C.2, over the items that have boxes."""
    for cell in study.cells:
        row = _decay(cell, "a_bbox")
        if "n" in row:
            ratio = _decay(cell, "rvar", relative=False)
            names = {"start": "rvar_start", "ans_end": "rvar_ans_end", "delta": "delta_rvar"}
            names |= {"ci_low": "delta_rvar_low", "ci_high": "delta_rvar_high", "reason": "reason"}
            row = {new: ratio[old] for old, new in names.items() if old in ratio} | row
        yield row


def loss(weights: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Eq. 9: the mean at Start minus the mean at AnsEnd, then the same in percent of Start."""
    start, ans_end = weighted_mean(weights, ends).T
    return np.column_stack([start - ans_end, 100 * (start - ans_end) / start])


def _decay(cell: Cell, signal: str, relative: bool = True, end: str = "ans_end") -> Row:
    row = cell.row()
    columns = (f"{signal}_start", f"{signal}_{end}")
    with explained(row):
        sample = cell.sample(*columns)
        ends = sample.matrix(*columns)
        falls = ends[:, 0] > ends[:, 1]
        row |= {"n": len(sample), "positive": falls.sum(), "positive_share": falls.mean()}
        row["start"], row[end] = ends.mean(axis=0)
        row["delta"], row["percent"] = sample.value(lambda weights: loss(weights, ends))
        delta, percent = sample.draws(lambda weights: loss(weights, ends)).T
        row |= sample.interval(delta).columns()
        if relative:
            row |= sample.interval(percent).columns("percent")
    return row
