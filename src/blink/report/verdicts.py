"""The rules that turn a run's tables into a verdict on each claim.

A claim does not hold only where an interval speaks against it. A wide interval is too little data.
"""

from collections.abc import Callable
from itertools import count
from math import comb
from statistics import median_high
from typing import NamedTuple

from blink.report import looking, remedies
from blink.report.remedies import either_side, items_short
from blink.report.run import Run, having, where, why_empty
from blink.report.wording import POSITION_NAMES, estimate, show
from blink.stats import dilution as fading
from blink.tables import Row

HOLDS, FAILS, TOO_LITTLE = "holds", "does not hold", "too little data"

# An effect is ruled out when its interval leaves no room for one of this size.
SMALL_D, MEDIUM_D = 0.2, 0.5  # Cohen's conventions
USEFUL_AUC = 0.02
USEFUL_INTERACTION = 0.4  # the smaller of the two penalties that the paper reports


class Judgement(NamedTuple):
    verdict: str
    evidence: str
    remedy: str = ""


def _judge(holds: object, fails: object, evidence: str, remedy: Callable[[], str]) -> Judgement:
    """`fails` counts only if `holds` does not, so exactly one verdict fits."""
    if holds or fails:
        return Judgement(HOLDS if holds else FAILS, evidence)
    return Judgement(TOO_LITTLE, evidence, remedy())


def _unmeasured(rows: list[Row]) -> Judgement:
    return Judgement(TOO_LITTLE, f"Not measured: {why_empty(rows)}.", remedies.for_gaps(rows))


def _remedy(
    run: Run,
    rows: list[Row],
    value: str,
    interval: str,
    bars: tuple[float, float],
    pick: Callable[[list[int]], int] = max,
) -> str:
    """Fill the rows that have no interval, and narrow those that reach over both `bars`."""
    low, high = f"{interval}_low", f"{interval}_high"
    measured = having(rows, value, low)
    wide = [row for row in measured if row[low] <= bars[0] and bars[1] <= row[high]]
    more = [items_short(run, row, interval, either_side(row[value], *bars)) for row in wide]
    gaps = remedies.for_gaps(row for row in rows if row not in measured)
    narrower = remedies.about(pick(more), "items in each open cell") if more else ""
    return remedies.join([gaps, narrower]) or "The estimates lie near the rule's bar: add cells."


def _count(found: list[Row], measured: list[Row], total: int, unit: str = "cell") -> str:
    missing = f" ({total - len(measured)} more not measured)" if total > len(measured) else ""
    return f"{len(found)} of {len(measured)} {unit}{'s' * (len(measured) != 1)}{missing}"


def _span(rows: list[Row], value: str, interval: str, style: str) -> str:
    """The least and the greatest estimate, each with its interval."""
    ends = [
        estimate(end(rows, key=lambda r: r[value]), value, interval, style) for end in (min, max)
    ]
    return f"from {ends[0]} to {ends[1]}" if len(rows) > 1 else ends[0]


def _separating(run: Run, span: str) -> tuple[list[Row], list[Row], str]:
    """The measured cells, those where wrong answers have more entropy, and a sentence on them."""
    rows = having(run.rows("entropy", span=span), "d", "ci_low")
    warning = [row for row in rows if row["ci_high"] < 0]
    if not rows:
        return [], [], ""
    count = _count(warning, rows, len(run.cells))
    return (
        rows,
        warning,
        f"It clearly warns of errors in {count}; d is {_span(rows, 'd', 'ci', '+.2f')}.",
    )


def answer_entropy(run: Run) -> Judgement:
    rows, warning, evidence = _separating(run, "answer")
    if not rows:
        return _unmeasured(run.rows("entropy", span="answer"))
    useless = any(row["ci_low"] > -SMALL_D for row in rows)
    return _judge(
        useless,
        len(warning) == len(run.cells),
        evidence,
        lambda: _remedy(run, run.rows("entropy", span="answer"), "d", "ci", (-SMALL_D, 0)),
    )


def full_entropy(run: Run) -> Judgement:
    rows, warning, evidence = _separating(run, "full")
    if not rows:
        return _unmeasured(run.rows("entropy", span="full"))
    rivals = having(run.rows("entropy", span="answer"), "d")
    paired = [(r, a) for r in rows for a in where(rivals, model=r["model"], dataset=r["dataset"])]
    stronger = sum(full["d"] < answer["d"] for full, answer in paired)
    beaten = sum(
        answer["ci_high"] is not None and answer["ci_high"] < full["ci_low"]
        for full, answer in paired
    )
    useless = any(row["ci_low"] > -SMALL_D and row not in warning for row in rows)
    return _judge(
        len(warning) == len(run.cells) and 2 * stronger > len(paired),
        useless or 2 * beaten > len(paired),
        f"{evidence} It is the stronger of the two in {stronger} of {len(paired)}.",
        lambda: _remedy(run, run.rows("entropy", span="full"), "d", "ci", (-SMALL_D, 0)),
    )


def _decay(run: Run, every: list[Row], needed: int) -> Judgement:
    if not (rows := having(every, "percent", "percent_low")):
        return _unmeasured(every)
    falling = [row for row in rows if row["percent_low"] > 0]
    margin = 100 * run.settings.dilution_margin
    return _judge(
        len(falling) == needed,
        any(row["percent_high"] < margin and row not in falling for row in rows),
        f"It clearly falls in {_count(falling, rows, len(run.cells))}. "
        f"The loss in percent is {_span(rows, 'percent', 'percent', '.1f')}"
        + (", where a negative loss is a rise." if min(r["percent"] for r in rows) < 0 else "."),
        lambda: _remedy(run, every, "percent", "percent", (0, margin)),
    )


def decay(run: Run) -> Judgement:
    return _decay(run, run.rows("decay"), len(run.cells))


def evidence_decay(run: Run) -> Judgement:
    rows = run.rows("evidence_decay")
    return _decay(run, rows, len(having(rows, "n")))


def dilution(run: Run) -> Judgement:
    if not (rows := having(run.rows("dilution"), "share_ci_low", "bar")):
        return _unmeasured(run.rows("dilution"))
    faster, level = (where(rows, verdict=verdict) for verdict in (fading.FADES, fading.HOLDS))
    return _judge(
        len(faster) == len(run.cells),
        level,
        f"The image fades faster than the prompt's text in {_count(faster, rows, len(run.cells))}, "
        f"and is shown not to in {len(level)}. Its weight, late ÷ early, is "
        f"{_span(rows, 'share_ratio', 'share_ci', '.2f')}.",
        lambda: " ".join(
            f"For {model} on {dataset}: {remedy}"
            for model, dataset in run.cells
            if (remedy := looking.dilution(run, model, dataset).remedy)
        ),
    )


def _all_within(rows: list[Row], bound: float) -> bool:
    return all(-bound < row["ci_low"] and row["ci_high"] < bound for row in rows)


def _differences_remedy(run: Run, rows: list[Row], bound: float) -> str:
    """The items that would show a typical difference, or rule out one of `bound`."""
    more = [
        items_short(run, row, "ci", either_side(abs(row["difference"]), 0, bound))
        for row in having(rows, "ci_low")
    ]
    if not more:
        return remedies.for_gaps(rows)
    return f"It takes at least {median_high(more):,} more items in each cell."


_ONE_DATASET = _unmeasured([{"reason": "it takes two data sets, and this run has one"}])


def trajectories(run: Run) -> Judgement:
    every = run.rows("trajectory_differences")
    if not (rows := having(every, "q")):
        return _ONE_DATASET if len(run.datasets) < 2 else _unmeasured(every)
    clear = [row for row in rows if row["q"] < run.settings.alpha]
    best = min(rows, key=lambda row: row["p_robust"])
    place = f"{best['model']}, {best['dataset_a']} − {best['dataset_b']}"
    return _judge(
        clear,
        _all_within(rows, MEDIUM_D),
        f"Two data sets differ in {_count(clear, rows, 0, 'comparison')}. The clearest difference "
        f"in d is {estimate(best, 'difference', 'ci', '+.2f')} "
        f"({place}, at {POSITION_NAMES[best['position']]}).",
        lambda: _differences_remedy(run, every, MEDIUM_D),
    )


def fusion(run: Run) -> Judgement:
    every = run.rows("transfer", probe="entropy_vision")
    if not (rows := having(every, "delta_auc", "delta_auc_low", "q")):
        return _unmeasured(every)
    clear = [row["delta_auc"] for row in rows if row["q"] < run.settings.alpha]
    better, worse = sum(change > 0 for change in clear), sum(change < 0 for change in clear)
    ahead = [row for row in rows if row["delta_auc"] > 0]
    ruled_out = sum(row["delta_auc_high"] < USEFUL_AUC for row in rows)
    return _judge(
        (worse and 2 * len(ahead) <= len(rows)) or 2 * ruled_out > len(rows),
        2 * better > len(rows),
        f"Attention raises the AUC in {_count(ahead, rows, len(every), 'transfer')}. The change is "
        f"{_span(rows, 'delta_auc', 'delta_auc', '+.3f')}. Once the number of tests is allowed "
        f"for, it is clearly better in {better} and clearly worse in {worse}.",
        lambda: _remedy(run, every, "delta_auc", "delta_auc", (0, USEFUL_AUC), median_high),
    )


def penalty(run: Run) -> Judgement:
    if not (fits := having(run.rows("interaction"), "beta_ev", "ci_low")):
        return _ONE_DATASET if len(run.datasets) < 2 else _unmeasured(run.rows("interaction"))
    penalised = [row for row in fits if row["ci_high"] < 0]
    pairs = having(run.rows("sign_flip"), "difference", "ci_low", "q")
    clear = [row for row in pairs if row["q"] < run.settings.alpha]
    lower = [(r["model"], r["dataset_a" if r["difference"] < 0 else "dataset_b"]) for r in clear]
    holds = any((row["model"], row["dataset"]) in lower for row in penalised)
    no_room = _all_within(pairs, USEFUL_INTERACTION) or all(row["ci_low"] > 0 for row in fits)
    differ = _count(clear, pairs, 0, "pair") if pairs else ""
    return _judge(
        holds,
        pairs and no_room,
        f"There is a clear penalty in {_count(penalised, fits, len(run.cells))}; β_EV is "
        f"{_span(fits, 'beta_ev', 'ci', '+.2f')}. "
        + (
            f"It differs in {differ} of data sets."
            if pairs
            else "No two data sets can be compared."
        ),
        lambda: _differences_remedy(run, run.rows("sign_flip"), USEFUL_INTERACTION),
    )


def veto(run: Run) -> Judgement:
    """Over the cells that Finding 7 measures, since it is that finding's danger that is tested."""
    fits = {(row["model"], row["dataset"]): row for row in run.rows("interaction")}
    pairs = [
        (row, fit)
        for row in having(run.rows("veto"), "delta_risk")
        for fit in having([fits.get((row["model"], row["dataset"]), {})], "ci_low")
    ]
    if not (rows := [row for row, _ in pairs]):
        return _unmeasured(run.rows("interaction") + run.rows("veto"))
    bounded = [(row, fit) for row, fit in pairs if row["ci_low"] is not None]
    opposed = any(
        row["ci_high"] < 0 < fit["ci_low"] or fit["ci_high"] < 0 < row["ci_low"]
        for row, fit in bounded
    )
    helped = [row for row, _ in bounded if row["ci_high"] < 0]
    evidence = (
        f"The veto clearly lowers the error rate in {_count(helped, rows, len(run.cells))}. "
        f"The change in percentage points is {_span(rows, 'delta_risk', 'ci', 'pp')}. "
    )
    test = run.row("veto_prediction", predictor="beta_ev")
    if tested := having([test], "p"):
        evidence += (
            f"β_EV's sign agrees in {test['agree']} of {test['cells']} "
            f"(Fisher's p = {show(test['p'], '.2g')})."
        )
    else:
        evidence += f"The prediction is untested: {why_empty([test])}."
    holds = tested and test["p"] < run.settings.alpha and not opposed
    return _judge(holds, opposed, evidence, lambda: _more_cells(run, len(rows)))


def _more_cells(run: Run, cells: int) -> str:
    # Even if every sign agrees, Fisher's p is one over the number of ways to place them.
    fewest = next(n for n in count(3) if 1 / comb(n, n // 2) < run.settings.alpha)
    if cells < fewest:
        return (
            f"Add models or data sets. Fisher's test takes at least {fewest} measured cells, and "
            f"this run has {cells}."
        )
    return f"Add models or data sets, to about {2 * cells} cells, with larger samples in each."
