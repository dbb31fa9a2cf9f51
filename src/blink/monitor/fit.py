"""Fit a monitor for its target, and measure what it is worth."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from blink.monitor import bound
from blink.monitor.familiar import familiar_ranges
from blink.monitor.inputs import Answers, answered
from blink.monitor.learn import at_base_rate, entropy_scorer, fit_scorer
from blink.monitor.policy import Policy
from blink.monitor.scorer import Scorer
from blink.monitor.settings import DEFAULT_PROBABILITY, MonitorSettings
from blink.monitor.worth import Trial, Verdicts, Worth, measure
from blink.stats.counts import truncated_as_errors
from blink.stats.effects import wilson
from blink.stats.probes import FEWEST_PER_CLASS, deal
from blink.stats.rows import Row, Undefined
from blink.stats.selective import portion
from blink.stats.study import Cell


def fit_policy(cell: Cell, settings: MonitorSettings) -> Policy:
    """`cell` may hold several data sets. The monitor is then judged on each without seeing it."""
    runs = cell.where(pl.lit(False))
    try:
        runs = truncated_as_errors(cell)
        answers = _answers(runs, settings)
    except Undefined as why:
        needed = bound.items_to_fit(runs, settings)
        summary = bound.defers_everything(runs, str(why), needed)
        return Policy(summary=summary, items=len(runs), items_needed=needed)
    if settings.max_error is None:
        fitted = _Fitted.of(runs, answers)
        if settings.coverage is None:
            return _for_probability(fitted, settings)
        return _for_coverage(fitted, settings.coverage)
    try:
        return _for_error_bound(runs, settings)
    except Undefined as why:
        fitted = _Fitted.of(runs, answers)
        needed, advice = bound.items_for_bound(runs, _forecast(fitted.scorer, answers), settings)
        return fitted.deferring(f"{why}{advice}", needed)


def entropy_worth(runs: Cell, coverage: float) -> Worth:
    """Of a monitor that has only `h_full`, and accepts this share of the runs."""
    answers = Answers.named(answered(runs).where(pl.col("h_full").is_not_null()), ["h_full"])
    fitted = _Fitted.of(runs, answers)
    return fitted.worth(fitted.verdicts.ahead < coverage * len(runs) / len(answers))


def _answers(runs: Cell, settings: MonitorSettings) -> Answers:
    cell = answered(runs)
    if not len(cell):
        raise Undefined("no run gave an answer")
    answers = Answers.of(cell, settings)
    if not answers.names:
        raise Undefined("the features hold no signal that it could use")
    if settings.coverage or settings.max_error:  # The base rate alone cannot rank answers.
        cell.require_classes(FEWEST_PER_CLASS)
    return answers


def _by_groups(runs: Cell, answers: Answers) -> Trial:
    fold = deal(answers.groups, answers.correct, runs.settings.splits, runs.rng("splits"))
    return Trial.across("held-out groups", answers, fold, runs.settings)


@dataclass(frozen=True)
class _Fitted:
    """A scorer, and the trial of the procedure that made it. Only the threshold is still open."""

    runs: Cell
    answers: Answers
    scorer: Scorer
    trial: Trial
    combined: np.ndarray
    """The held-out scores of the combined signals."""
    verdicts: Verdicts

    @classmethod
    def of(cls, runs: Cell, answers: Answers) -> _Fitted:
        """The combined signals if they show skill, and otherwise the base rate."""
        trial = _by_groups(runs, answers)
        if len(set(answers.datasets)) > 1:
            trial = Trial.across(
                "data sets that it never saw", answers, answers.datasets, runs.settings
            )
        combined = trial.run(fit_scorer)
        fit = fit_scorer if trial.shows_skill(combined.score) else _without_skill
        verdicts = combined if fit is fit_scorer else trial.run(fit)
        return cls(runs, answers, fit(answers, runs.settings.seed), trial, combined.score, verdicts)

    def worth(self, accepted: np.ndarray) -> Worth:
        accepted = accepted & self.verdicts.familiar
        return measure(self.trial, self.combined, self.verdicts, accepted, len(self.runs))

    def policy(self, worth: Worth, summary: str, **more: Any) -> Policy:
        familiar = familiar_ranges(self.answers, self.scorer.terms)
        parts: Row = {"scorer": self.scorer, "familiar": familiar, "worth": worth}
        return Policy(summary=f"{summary} {_skill(worth)}", items=len(self.runs), **parts, **more)

    def deferring(self, why: str, needed: int | None = None) -> Policy:
        worth = self.worth(np.zeros(len(self.answers), bool))
        summary = bound.defers_everything(self.runs, why, needed)
        return self.policy(worth, summary, items_needed=needed)


def _without_skill(answers: Answers, seed: int) -> Scorer:
    return at_base_rate(entropy_scorer(answers, seed), answers)


def _for_probability(fitted: _Fitted, settings: MonitorSettings) -> Policy:
    least, answers = settings.min_probability or DEFAULT_PROBABILITY, fitted.answers
    one_sided = min(2 * fitted.runs.settings.alpha, 0.99)
    if not fitted.scorer.slope:
        if wilson(answers.correct, answers.groups, one_sided)[0] < least:
            why = f"no answer is shown to be right with probability {least:g}"
            return fitted.deferring(why, bound.items_to_fit(fitted.runs, settings))
        accepted = fitted.verdicts.familiar
    else:
        accepted = fitted.verdicts.familiar & (fitted.verdicts.probability >= least)
    taken = answers.where(accepted)
    if len(taken) and wilson(taken.correct, taken.groups, one_sided)[1] < least:
        return fitted.deferring(
            f"on {fitted.trial.description}, only {taken.correct.mean():.0%} of the {len(taken)} "
            f"answers that it put at {least:g} or more were right"
        )
    worth = fitted.worth(accepted)
    return fitted.policy(worth, _record(worth), min_probability=least)


def _for_coverage(fitted: _Fitted, coverage: float) -> Policy:
    scorer, answers = fitted.scorer, fitted.answers
    places = max(int(portion(coverage, len(fitted.runs))), 1)
    scores = np.sort(scorer.score(answers.columns(scorer.terms)))
    worth = fitted.worth(fitted.verdicts.ahead < places / len(answers))
    summary = _record(worth) + (bound.out_of_reach(coverage) if len(answers) < places else "")
    return fitted.policy(worth, summary, min_score=scores[-places:][0])


def _for_error_bound(runs: Cell, settings: MonitorSettings) -> Policy:
    """Everything, the choice of signals included, is settled before the tested runs are seen."""
    fitting, testing = parts = bound.split_runs(runs, settings)
    try:
        answers = _answers(fitting, settings)
    except Undefined as why:
        raise Undefined(f"in the third of the groups that fits it, {why}") from why
    inner = _by_groups(fitting, answers)
    fit = fit_scorer if inner.shows_skill(inner.run(fit_scorer).score) else entropy_scorer
    scorer = fit(answers, runs.settings.seed)

    tested = Answers.named(answered(testing), answers.names)
    one_part = np.zeros(len(tested), int)
    trial = Trial("the groups that tested it", tested, one_part, lambda _: answers, runs.settings)
    verdicts = trial.run(lambda *_: scorer)
    risk, correct = -verdicts.score[verdicts.familiar], tested.correct[verdicts.familiar]
    min_score = -bound.certified_cut(_forecast(scorer, answers), parts, risk, correct, settings)

    if not trial.shows_skill(verdicts.score):
        scorer = at_base_rate(scorer, tested)
        verdicts = trial.run(lambda *_: scorer)
    accepted = verdicts.familiar & (verdicts.score >= min_score)
    worth = measure(trial, verdicts.score, verdicts, accepted, len(testing))
    fitted = _Fitted(runs, answers, scorer, trial, verdicts.score, verdicts)
    return fitted.policy(worth, bound.promise(testing, settings), min_score=min_score)


def _forecast(scorer: Scorer, answers: Answers) -> bound.Forecast:
    score = scorer.score(answers.columns(scorer.terms))
    return bound.Forecast.of(-score, scorer.probability(score))


def _record(worth: Worth) -> str:
    if worth.error_rate is None:
        return f"On {worth.judged_on} it accepted no answer."
    return (
        f"On {worth.judged_on} it accepted {worth.coverage:.1%} of the questions. Of those "
        f"{worth.error_rate:.1%} were wrong, against {worth.base_error:.1%} without it. This is "
        "no guarantee."
    )


def _skill(worth: Worth) -> str:
    measured = "too few answers to measure any"
    if worth.auroc is not None:
        measured = f"AUROC {worth.auroc:.2f}, from {worth.auroc_low:.2f} to {worth.auroc_high:.2f}"
    if worth.skill:
        return f"It has skill ({measured})."
    return (
        f"It has shown no skill ({measured}), so it gives every answer the base rate, "
        f"{worth.base_rate:.2f}."
    )
