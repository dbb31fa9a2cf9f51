"""Does the image fade faster than the rest of the prompt, or is its decay only dilution?"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.special import expit, logit

from blink.signals.schema import MEASURES
from blink.stats.bootstrap import weighted_mean
from blink.stats.rows import Row, Undefined, explained, table
from blink.stats.study import Cell, Study

FADES, HOLDS, INCONCLUSIVE = "fades faster", "does not fade faster", "inconclusive"

_PARTS = ("early", "late", "ratio", "ci_low", "ci_high")
_DECIDING = ("window_reach", "image_nearness", "share_window_early", "share_window_late")
_FLOOR = 1e-9  # below what float32 attention resolves; keeps a logarithm finite


@table(
    *("model", "dataset", "n", "n_short", "verdict", "margin", "reach", "bar"),
    *(f"{measure}_{part}" for measure in MEASURES for part in _PARTS),
    "enrichment_reason",
)
def dilution(study: Study) -> Iterator[Row]:
    """Each measure in an early and a late window of the reasoning, and a verdict for each cell."""
    for cell in study.cells:
        row = cell.row(verdict=INCONCLUSIVE, margin=cell.settings.dilution_margin)
        with explained(row):
            cell.require(*_DECIDING)
            stopped = cell.sample()
            row["n"] = stopped.frame.drop_nulls(_DECIDING).height
            row["n_short"] = len(stopped) - row["n"]
            for measure in MEASURES if row["n"] else ():
                # Enrichment needs boxes, and has no say in the verdict.
                with explained(row, "enrichment_reason" if measure == "enrichment" else "reason"):
                    _compare_windows(row, stopped, measure)
            if row["n_short"] > row["n"]:
                raise Undefined(
                    f"{row['n_short']} of {len(stopped)} traces are too short for two windows"
                )
            sample = stopped.sample(*_DECIDING)
            row["reach"] = sample["window_reach"].mean()
            row["bar"] = bar(row["margin"], row["reach"])
            if "share_ci_low" in row:
                interval = row["share_ci_low"], row["share_ci_high"]
                found = verdict(*interval, row["margin"], row["reach"])
                if found == FADES:
                    _rule_out_recency(sample)
                row["verdict"] = found
        yield row


def bar(margin: float, reach: float) -> float:
    """The ratio that an interval must lie above to rule out a fall.

    Only `reach` of the reasoning lies between the windows' middles, so they see only part of a
    fall. The rate between them must stay within the margin even if kept up over the whole.
    """
    return (1 - margin) ** reach


def verdict(low: float, high: float, margin: float, reach: float) -> str:
    """From the interval for the late-to-early ratio of the image's odds against the prompt text."""
    if high < 1 - margin:
        return FADES
    if low > bar(margin, reach):
        return HOLDS
    fall = f"a fall of {100 * margin:g}% over the whole reasoning"
    raise Undefined(f"the interval neither shows nor rules out {fall}")


def _rule_out_recency(sample: Cell) -> None:
    """A fall must still show without the prompts in which recency alone could cause one."""
    safe = sample.where(sample["image_nearness"] <= 1)
    rest: Row = {}
    with explained(rest):
        _compare_windows(rest, safe, "share")
    if not rest.get("share_ci_high", np.inf) < 1 - sample.settings.dilution_margin:
        raise Undefined(
            f"the fall may be a preference for recent tokens: in {len(sample) - len(safe)} of "
            f"{len(sample)} prompts the picture is nearer to the response than the text is"
        )


def _windows(measure: str) -> list[str]:
    return [f"{measure}_window_early", f"{measure}_window_late"]


def _compare_windows(row: Row, stopped: Cell, measure: str) -> None:
    """Geometric means over items, and their ratio.

    The share is compared by its odds, V over the text's mass: they follow the image's weight in
    proportion, while a share near 1 would hardly move.
    """
    sample = stopped.sample(*_windows(measure))
    values = sample.matrix(*_windows(measure)).clip(_FLOOR)
    odds = measure == "share"
    logs = logit(values.clip(max=1 - _FLOOR)) if odds else np.log(values)
    row[f"{measure}_early"], row[f"{measure}_late"] = (expit if odds else np.exp)(logs.mean(axis=0))
    change = partial(weighted_mean, values=logs[:, 1] - logs[:, 0])
    row[f"{measure}_ratio"] = np.exp(sample.value(change))
    row |= sample.interval(np.exp(sample.draws(change))).columns(f"{measure}_ci")
