"""How much likelier the picture makes the model's own tokens, and whether that lasts."""

from collections.abc import Iterator

import numpy as np

from blink.stats.bootstrap import weighted_mean
from blink.stats.rows import Row, Undefined, explained, table
from blink.stats.study import Cell, Study

NEGLIGIBLE_RELIANCE = 0.01
"""In nats for each token: a hundredth of its probability."""
STOPPED = 0.1
"""A model has stopped relying on the picture when less than this share is left."""
KEEPS, LESS, STOPS, NEVER = "keeps relying", "relies less", "stops relying", "never relies"
INCONCLUSIVE = "inconclusive"

THIRDS = ("early", "mid", "late")
_OTHER_SPANS = {
    "reasoning": "reliance_thinking_mean",
    "answer": "reliance_answer",
    "response": "reliance_mean",
}


@table("model", "dataset", "span", "n", "reliance", "ci_low", "ci_high", "p_robust", "q", "verdict")
def reliance(study: Study) -> Iterator[Row]:
    """The mean over items in each span, in nats for each token, and the change between thirds."""
    for cell in study.cells:
        rows = _thirds(cell)
        for span, column in _OTHER_SPANS.items():
            rows[span] = row = cell.row(span=span)
            with explained(row):
                sample = cell.sample(column)
                row |= {"n": len(sample), "reliance": sample[column].mean()}
                row |= sample.mean_interval(sample[column]).columns()
        found = verdict(rows, cell.settings.dilution_margin)
        yield from (row | {"verdict": found} for row in rows.values())


def verdict(rows: dict[str, Row], margin: float) -> str:
    """From the rows of one cell, by span."""
    if all(rows[third].get("ci_high", np.inf) < NEGLIGIBLE_RELIANCE for third in THIRDS):
        return NEVER
    kept = rows["late_over_early"]
    if "ci_low" not in kept:
        still = rows["late"].get("ci_low", -np.inf) > NEGLIGIBLE_RELIANCE
        return KEEPS if still else INCONCLUSIVE
    if kept["ci_high"] < STOPPED:
        return STOPS
    if kept["ci_low"] > STOPPED:
        return LESS if kept["ci_high"] < 1 - margin else KEEPS
    return INCONCLUSIVE


def _thirds(cell: Cell) -> dict[str, Row]:
    """These rows all use the same items, so that they can be compared."""
    columns = [f"reliance_{third}" for third in THIRDS]
    rows = {span: cell.row(span=span) for span in (*THIRDS, "late_minus_early", "late_over_early")}
    shared: Row = {}
    with explained(shared):
        sample = cell.sample(*columns)
        shared["n"] = len(sample)
        early, mid, late = sample.matrix(*columns).T
        spans = {"early": early, "mid": mid, "late": late, "late_minus_early": late - early}
        for span, values in spans.items():
            rows[span]["reliance"] = values.mean()
        intervals = {span: sample.mean_interval(values) for span, values in spans.items()}
        for span, interval in intervals.items():
            rows[span] |= interval.columns()
        rows["late_minus_early"]["p_robust"] = intervals["late_minus_early"].p
        with explained(rows["late_over_early"]):
            if intervals["early"].low <= 0:
                raise Undefined("no ratio: the early reliance is not clearly above zero")
            rows["late_over_early"] |= _ratio(sample, late, early)
    return {span: row | shared for span, row in rows.items()}


def _ratio(sample: Cell, late: np.ndarray, early: np.ndarray) -> Row:
    draws = sample.draws(lambda w: weighted_mean(w, late) / weighted_mean(w, early))
    return {"reliance": late.mean() / early.mean(), **sample.interval(draws).columns()}
