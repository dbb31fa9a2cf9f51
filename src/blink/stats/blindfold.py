"""What an answer loses when the image is hidden, and whether attention mass foretells it."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import takewhile

import numpy as np

from blink.attention.schema import CUTS
from blink.stats.rows import Row, Undefined, explained, table
from blink.stats.study import Cell, Study

# In nats: a tenth of the answer's probability, near enough.
NEGLIGIBLE_DROP = 0.1

_CUT_DROPS = tuple(f"drop_{cut}" for cut in CUTS)
_PAIR = ("drop_evidence", "drop_control")
# For each condition: the drops that its items must all have, so that rows can be compared, and
# the attention mass that should predict it.
_CONDITIONS: dict[str, tuple[tuple[str, ...], str | None]] = {
    **{cut: (_CUT_DROPS, f"v_{cut}") for cut in CUTS},
    "blind": (("drop_blind",), "v_thinking_auc"),
    "evidence": (_PAIR, "a_bbox_thinking_auc"),
    "control": (_PAIR, None),
    "evidence_minus_control": (_PAIR, "a_bbox_thinking_auc"),
}


@table(
    *("model", "dataset", "condition", "n", "drop", "ci_low", "ci_high", "effect"),
    *("direct_reads_end", "attention", "rho", "rho_ci_low", "rho_ci_high"),
)
def blindfold(study: Study) -> Iterator[Row]:
    """The mean fall in the answer's log-probability, in nats. A cut blocks direct reads only."""
    for cell in study.cells:
        rows = {condition: _condition_row(cell, condition) for condition in _CONDITIONS}
        end = direct_reads_end([rows[cut].get("effect") for cut in CUTS])
        yield from (row | {"direct_reads_end": end} for row in rows.values())


def effect(low: float, high: float) -> str:
    if low > NEGLIGIBLE_DROP or high < -NEGLIGIBLE_DROP:
        return "matters"
    return "negligible" if max(-low, high) < NEGLIGIBLE_DROP else "inconclusive"


def direct_reads_end(effects: Sequence[str | None]) -> str | None:
    """The first of CUTS from which every cut is negligible; "never" if the last still matters."""
    if quiet := len(list(takewhile(lambda found: found == "negligible", reversed(effects)))):
        return CUTS[-quiet]
    return "never" if effects[-1] == "matters" else effects[-1]


def spearman(weights: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Spearman's rho under each row of weights, with the items ranked afresh each time."""
    a, b = _centred_ranks(weights, x), _centred_ranks(weights, y)
    ab, aa, bb = ((weights * product).sum(axis=1) for product in (a * b, a * a, b * b))
    return ab / np.sqrt(aa * bb)


def _centred_ranks(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    order = np.argsort(values)
    running = np.pad(weights[:, order].cumsum(axis=1), ((0, 0), (1, 0)))
    below, up_to = (running[:, values[order].searchsorted(values, s)] for s in ("left", "right"))
    return (below + up_to - running[:, -1:]) / 2


def _drops(sample: Cell, condition: str) -> np.ndarray:
    if condition == "evidence_minus_control":
        return sample["drop_evidence"] - sample["drop_control"]
    return sample[f"drop_{condition}"]


def _condition_row(cell: Cell, condition: str) -> Row:
    needed, attention = _CONDITIONS[condition]
    row = cell.row(condition=condition, attention=attention)
    with explained(row):
        sample = cell.sample(*needed)
        drops = _drops(sample, condition)
        row |= {"n": len(sample), "drop": drops.mean()}
        row |= sample.mean_interval(drops).columns()
        row["effect"] = effect(row["ci_low"], row["ci_high"])
        if attention:
            _correlate(row, sample, attention, condition)
    return row


def _correlate(row: Row, sample: Cell, attention: str, condition: str) -> None:
    try:
        sample = sample.sample(attention)
        rho = partial(spearman, x=sample[attention], y=_drops(sample, condition))
        row["rho"] = sample.value(rho)
        row |= sample.interval(sample.draws(rho)).columns("rho_ci")
    except Undefined as why:
        raise Undefined(f"for the correlation with attention, {why}") from why
