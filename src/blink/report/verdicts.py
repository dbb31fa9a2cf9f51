"""The rules that turn a run's tables into a verdict on each claim.

A claim does not hold only where an interval speaks against it. A wide interval is too little data.
"""

from typing import NamedTuple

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


def _judge(holds: object, fails: object, evidence: str) -> Judgement:
    return Judgement(FAILS if fails else HOLDS if holds else TOO_LITTLE, evidence)


def _unmeasured(rows: list[Row]) -> Judgement:
    return Judgement(TOO_LITTLE, f"Not measured: {why_empty(rows)}.")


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
    return _judge(useless, len(warning) == len(run.cells), evidence)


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
        f"The loss in percent is {_span(rows, 'percent', 'percent', '.1f')}.",
    )


def decay(run: Run) -> Judgement:
    return _decay(run, run.rows("decay"), len(run.cells))


def evidence_decay(run: Run) -> Judgement:
    rows = run.rows("evidence_decay")
    return _decay(run, rows, len(having(rows, "n")))


def dilution(run: Run) -> Judgement:
    if not (rows := having(run.rows("dilution"), "share_ratio")):
        return _unmeasured(run.rows("dilution"))
    faster, level = (where(rows, verdict=verdict) for verdict in (fading.FADES, fading.HOLDS))
    return _judge(
        len(faster) == len(run.cells),
        level,
        f"The image fades faster than the prompt's text in {_count(faster, rows, len(run.cells))}, "
        f"and is shown not to in {len(level)}. Its weight, late ÷ early, is "
        f"{_span(rows, 'share_ratio', 'share_ci', '.2f')}.",
    )


def _all_within(rows: list[Row], bound: float) -> bool:
    return all(-bound < row["ci_low"] and row["ci_high"] < bound for row in rows)


_ONE_DATASET = Judgement(TOO_LITTLE, "Not measured: it takes two data sets, and this run has one.")


def trajectories(run: Run) -> Judgement:
    every = run.rows("trajectory_differences")
    if not (rows := having(every, "q")):
        return _ONE_DATASET if len(run.datasets) < 2 else _unmeasured(every)
    clear = [row for row in rows if row["q"] < run.settings.alpha]
    best = min(rows, key=lambda row: row["p_robust"])
    place = f"{best['model']}, {best['dataset_a']} − {best['dataset_b']}"
    return _judge(
        clear,
        not clear and _all_within(rows, MEDIUM_D),
        f"Two data sets differ in {_count(clear, rows, 0, 'comparison')}. The clearest difference "
        f"in d is {estimate(best, 'difference', 'ci', '+.2f')} "
        f"({place}, at {POSITION_NAMES[best['position']]}).",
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
        f"Attention raises the AUC in {_count(ahead, rows, len(every), 'transfer')}; it is clearly "
        f"better in {better} and clearly worse in {worse}. "
        f"The change is {_span(rows, 'delta_auc', 'delta_auc', '+.3f')}.",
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
        pairs and no_room and not holds,
        f"There is a clear penalty in {_count(penalised, fits, len(run.cells))}; β_EV is "
        f"{_span(fits, 'beta_ev', 'ci', '+.2f')}. "
        + (
            f"It differs in {differ} of data sets."
            if pairs
            else "No two data sets can be compared."
        ),
    )


def veto(run: Run) -> Judgement:
    if not (rows := having(run.rows("veto"), "delta_risk", "ci_low")):
        return _unmeasured(run.rows("veto"))
    fits = having(run.rows("interaction"), "ci_low")
    opposed = any(
        row["ci_high"] < 0 < fit["ci_low"] or fit["ci_high"] < 0 < row["ci_low"]
        for row in rows
        for fit in where(fits, model=row["model"], dataset=row["dataset"])
    )
    helped = [row for row in rows if row["ci_high"] < 0]
    evidence = (
        f"The veto clearly lowers the error rate in {_count(helped, rows, len(run.cells))}. "
        f"The change in percentage points is {_span(rows, 'delta_risk', 'ci', 'pp')}. "
    )
    tests = run.rows("veto_prediction", predictor="beta_ev")
    if not having(tests, "p"):
        return _judge(False, opposed, f"{evidence}The prediction is untested: {why_empty(tests)}.")
    test = tests[0]
    evidence += (
        f"β_EV's sign agrees in {test['agree']} of {test['cells']} "
        f"(Fisher's p = {show(test['p'], '.2g')})."
    )
    return _judge(test["p"] < run.settings.alpha, opposed, evidence)
