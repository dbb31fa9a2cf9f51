"""Fit the paper's monitor: the entropy probe, the choice of the veto, and the thresholds."""

import numpy as np
import polars as pl
from scipy.special import logit

from blink.monitor import bound
from blink.monitor.fit import entropy_worth
from blink.monitor.inputs import answered
from blink.monitor.paper_policy import PaperPolicy, Probe, Thresholds, VetoChoice
from blink.monitor.settings import PAPER_COVERAGE, MonitorSettings
from blink.stats.auc import auc
from blink.stats.counts import truncated_as_errors
from blink.stats.cutoffs import Veto
from blink.stats.effects import t_interval
from blink.stats.probes import LADDER, fit_probes
from blink.stats.rows import Row, Undefined, explained
from blink.stats.selective import portion
from blink.stats.study import Cell
from blink.stats.veto import measure_veto, veto_sample

_BEYOND_DOUBT = 0.002  # two-sided


def fit_paper_policy(cell: Cell, settings: MonitorSettings) -> PaperPolicy:
    runs = cell.where(pl.lit(False))
    try:
        runs = truncated_as_errors(cell)
        runs.require("h_full")
        probe = _fit_probe(runs)
    except Undefined as why:
        needed = bound.items_to_fit(runs, settings) if "h_full" in runs.frame else None
        return _unusable(runs, str(why), needed)
    policy = _for_target(runs, probe, settings)
    return policy.model_copy(update={"worth": entropy_worth(runs, policy.coverage or 0)})


def _for_target(runs: Cell, probe: Probe, settings: MonitorSettings) -> PaperPolicy:
    if settings.max_error is None:
        return _for_coverage(runs, probe, settings.coverage or PAPER_COVERAGE)
    try:
        return _for_error_bound(runs, settings.max_error, settings)
    except Undefined as why:
        needed, advice = bound.items_for_bound(runs, _forecast(_answers(runs), probe), settings)
        return _unusable(runs, f"{why}{advice}", needed, probe)


def _answers(runs: Cell) -> Cell:
    return answered(runs).where(pl.col("h_full").is_not_null())


def _fit_probe(runs: Cell) -> Probe:
    """It trusts high entropy only if the answers show that beyond doubt. Else its slope is 0."""
    answers = _answers(runs)
    if not len(answers):
        raise Undefined("no run gave an answer")
    fitted = fit_probes(answers, LADDER["entropy"], np.ones((1, len(answers)), bool))
    if fitted.slopes.item() > 0:
        found = auc(answers["h_full"], answers["correct"], answers.groups)
        error = float(np.linalg.norm(found.influence))
        if t_interval(found.value, error, answers.groups.max() + 1, _BEYOND_DOUBT).low <= 0.5:
            return Probe(intercept=logit(answers["correct"].mean()), slope=0)
    return Probe(intercept=fitted.intercepts.item(), slope=fitted.slopes.item())


def _choose_veto(answers: Cell, probe: Probe, coverage: float) -> tuple[VetoChoice, float | None]:
    """On only if Δrisk is below zero at the one-sided level alpha. If so, with its frozen bar."""
    row: Row = {}
    with explained(row):
        if coverage >= 1:
            raise Undefined("every answer is needed to reach the coverage")
        sample = veto_sample(answers)
        risk = probe.risk(sample["h_full"])
        measure_veto(row, sample, risk, coverage)
    found = {name: row.get(name) for name in ("delta_risk", "ci_low", "ci_high")}
    if "reason" in row:
        return VetoChoice(on=False, why=f"it could not be judged: {row['reason']}", **found), None
    on = bool(row["delta_risk"] < 0 and row["p_robust"] / 2 < answers.settings.alpha)
    why = f"the answers {'show' if on else 'do not show'} that it lowers the risk"
    veto = Veto(risk, sample["v_thinking_auc"], coverage, answers.settings.veto_rate)
    return VetoChoice(on=on, why=why, **found), veto.bar() if on else None


def _clearing(runs: Cell, bar: float | None) -> Cell:
    answers = _answers(runs)
    return answers if bar is None else answers.where(pl.col("v_thinking_auc") > bar)


def _observed(runs: Cell, probe: Probe, thresholds: Thresholds) -> Row:
    cleared = _clearing(runs, thresholds.vision)
    right = cleared["correct"][probe.risk(cleared["h_full"]) <= probe.risk(thresholds.entropy)]
    return {"coverage": len(right) / len(runs), "error_rate": float(np.mean(~right))}


def _for_coverage(runs: Cell, probe: Probe, coverage: float) -> PaperPolicy:
    answers = _answers(runs)
    places = max(int(portion(coverage, len(runs))), 1)
    choice, bar = _choose_veto(answers, probe, places / len(answers))
    if bar is not None and len(_clearing(runs, bar)) < places:
        why = "too few answers would be left to reach the coverage"
        choice, bar = choice.model_copy(update={"on": False, "why": why}), None
    risks = np.sort(probe.risk(_clearing(runs, bar)["h_full"]))
    thresholds = Thresholds(entropy=probe.risk(risks[:places][-1]), vision=bar)
    seen = _observed(runs, probe, thresholds)
    summary = (
        f"It accepted {seen['coverage']:.1%} of the {len(runs)} questions that it was fitted on, "
        f"and {seen['error_rate']:.1%} of those answers were wrong. Neither figure is a guarantee."
    )
    if len(answers) < places:
        summary += bound.out_of_reach(coverage)
    parts: Row = {"probe": probe, "thresholds": thresholds, "veto": choice}
    return PaperPolicy(summary=summary, items=len(runs), **parts, **seen)


def _forecast(answers: Cell, probe: Probe) -> bound.Forecast:
    return bound.Forecast.of(probe.risk(answers["h_full"]), probe.probability(answers["h_full"]))


def _for_error_bound(runs: Cell, max_error: float, settings: MonitorSettings) -> PaperPolicy:
    fitting, testing = parts = bound.split_runs(runs, settings)
    try:
        probe = _fit_probe(fitting)
    except Undefined as why:
        raise Undefined(f"in the fifth of the groups that fits the probe, {why}") from why
    answers = _answers(fitting)
    plain = _forecast(answers, probe)
    reach = plain.counts[plain.rates <= max_error].max(initial=plain.counts[0]) / len(answers)
    choice, bar = _choose_veto(answers, probe, min(reach, PAPER_COVERAGE))

    forecast, tested = _forecast(_clearing(fitting, bar), probe), _clearing(testing, bar)
    risk = probe.risk(tested["h_full"])
    cut = bound.certified_cut(forecast, parts, risk, tested["correct"], settings)
    thresholds = Thresholds(entropy=probe.risk(cut), vision=bar)
    fitted: Row = {"probe": probe, "thresholds": thresholds, "veto": choice}
    fitted |= _observed(testing, probe, thresholds)
    return PaperPolicy(summary=bound.promise(testing, settings), items=len(runs), **fitted)


def _unusable(runs: Cell, why: str, needed: int | None, probe: Probe | None = None) -> PaperPolicy:
    summary = bound.defers_everything(runs, why, needed)
    return PaperPolicy(summary=summary, items=len(runs), probe=probe, items_needed=needed)
