"""What a monitor is worth, measured on answers that had no part in fitting it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields

import numpy as np

from blink.monitor.familiar import familiar_ranges, outside
from blink.monitor.inputs import TEXT_ONLY, Answers
from blink.monitor.learn import fit_scorer
from blink.monitor.scorer import Scorer
from blink.settings import Settings
from blink.stats.auc import Auc, auc
from blink.stats.bootstrap import FEWEST_GROUPS, effective_groups
from blink.stats.cutoffs import Veto
from blink.stats.effects import t_interval
from blink.stats.probes import FEWEST_PER_CLASS, LADDER
from blink.stats.selective import Ranking, selective_ece
from blink.stats.settings import AnalysisSettings
from blink.stats.transfer import OUT_OF_FOLD_SPREAD

Fit = Callable[[Answers, int], Scorer]


class Baseline(Settings):
    auroc: float | None
    error_rate: float | None
    """If it accepts as many answers as the monitor does."""


class Worth(Settings):
    judged_on: str
    skill: bool
    """Whether the interval of the AUROC lies above 0.5."""
    base_rate: float
    """The share of answers that were right."""
    base_error: float
    """The error rate without a monitor, in which a run that gave no answer counts as wrong."""
    auroc: float | None = None
    """Among answers to one data set. Of several data sets, this is the mean."""
    auroc_low: float | None = None
    auroc_high: float | None = None
    auroc_by_dataset: dict[str, float]
    ece: float | None = None
    """The expected calibration error."""
    unfamiliar: float
    """The share of answers deferred as unlike the others."""
    coverage: float
    """The share of all runs accepted."""
    error_rate: float | None
    """Among those."""
    baselines: dict[str, Baseline]


@dataclass(frozen=True)
class Verdicts:
    """For each held-out answer."""

    score: np.ndarray
    probability: np.ndarray
    ahead: np.ndarray
    """The share of the training answers that scored higher."""
    familiar: np.ndarray


@dataclass(frozen=True)
class Trial:
    """Answers to test on, in parts. Each part has its own answers to train on."""

    description: str
    tested: Answers
    part: np.ndarray
    """Numbers each tested answer's part from 0."""
    training: Callable[[int], Answers]
    settings: AnalysisSettings
    spread: float = 1
    """How much wider an AUROC scatters than resampling the tested answers can show."""

    @classmethod
    def across(
        cls, description: str, answers: Answers, fold: np.ndarray, settings: AnalysisSettings
    ) -> Trial:
        """Cross-validation: each fold is tested by what the other folds taught."""
        _, part = np.unique(fold, return_inverse=True)

        def training(number: int) -> Answers:
            return answers.where(part != number) if part.any() else answers

        return cls(description, answers, part, training, settings, OUT_OF_FOLD_SPREAD)

    def run(self, fit: Fit, names: Sequence[str] | None = None) -> Verdicts:
        """`names` limits the signals."""
        found = np.empty((len(fields(Verdicts)), len(self.tested)))
        for number in range(self.part.max() + 1):
            training, tested = self.training(number), self.tested.where(self.part == number)
            scorer = fit(training if names is None else training.only(names), self.settings.seed)
            values, ranges = tested.columns(scorer.terms), familiar_ranges(training, scorer.terms)
            score, known = scorer.score(values), scorer.score(training.columns(scorer.terms))
            ahead = 1 - np.sort(known).searchsorted(score, "right") / len(known)
            odd = np.hstack([scorer.lacking(values), outside(ranges, tested.columns(ranges))])
            found[:, self.part == number] = score, scorer.probability(score), ahead, odd.any(axis=1)
        score, probability, ahead, odd = found
        return Verdicts(score, probability, ahead, odd == 0)

    def aurocs(self, score: np.ndarray) -> dict[str, float]:
        """Within each data set, so that telling easy data sets from hard ones earns nothing."""
        return {name: found.value for name, found in self._aucs(score).items()}

    def interval(self, score: np.ndarray) -> tuple[float, float, float] | None:
        """The mean AUROC and its two ends. None with too few answers of either kind."""
        if not (aucs := list(self._aucs(score).values())):
            return None
        mean = float(np.mean([found.value for found in aucs]))
        error = np.linalg.norm(np.concatenate([found.influence for found in aucs])) / len(aucs)
        correct, groups = self.tested.correct, self.tested.groups
        rarer = max(min(effective_groups(groups[k]) for k in (correct, ~correct)), FEWEST_GROUPS)
        ends = t_interval(mean, self.spread * float(error), rarer, self.settings.alpha)
        return mean, max(ends.low, 0.0), min(ends.high, 1.0)

    def shows_skill(self, score: np.ndarray) -> bool:
        return (interval := self.interval(score)) is not None and interval[1] > 0.5

    def _aucs(self, score: np.ndarray) -> dict[str, Auc]:
        found = {}
        for name in np.unique(self.tested.datasets):
            own = self.tested.where(inside := self.tested.datasets == name)
            if rarest_groups(own.correct, own.groups) >= FEWEST_PER_CLASS:
                found[str(name)] = auc(score[inside], own.correct, own.groups)
        return found


def rarest_groups(correct: np.ndarray, groups: np.ndarray) -> int:
    """The groups with a right answer, or those with a wrong one, whichever are fewer."""
    return min(len(np.unique(groups[kind])) for kind in (correct, ~correct))


def measure(
    trial: Trial, score: np.ndarray, verdicts: Verdicts, accepted: np.ndarray, runs: int
) -> Worth:
    """`score` is that of the combined signals, even if the monitor fell back on the base rate.

    `runs` also counts those that gave no answer.
    """
    correct = trial.tested.correct
    auroc, low, high = trial.interval(score) or (None, None, None)
    return Worth(
        judged_on=trial.description,
        skill=trial.shows_skill(score),
        base_rate=correct.mean(),
        base_error=1 - correct.sum() / runs,
        auroc=auroc,
        auroc_low=low,
        auroc_high=high,
        auroc_by_dataset=trial.aurocs(score),
        ece=None if auroc is None else selective_ece(verdicts.probability, correct, 1),
        unfamiliar=np.mean(~verdicts.familiar),
        coverage=accepted.sum() / runs,
        error_rate=np.mean(~correct[accepted]) if accepted.any() else None,
        baselines={} if auroc is None else _baselines(trial, accepted.mean()),
    )


def _baselines(trial: Trial, share: float) -> dict[str, Baseline]:
    """The same procedure on fewer signals."""
    answers = trial.tested
    signals = {
        "paper": LADDER["entropy"],
        "paper_probe": LADDER["entropy_vision"],
        "text": answers.of_families(*TEXT_ONLY),
        "kind": answers.of_families("kind"),
    }
    found = {}
    for name, names in signals.items():
        if names and set(names) <= set(answers.names):
            score = trial.run(fit_scorer, names).score
            errors = _errors(trial, score, share, with_veto=name == "paper") if share else None
            auroc = float(np.mean(list(trial.aurocs(score).values())))
            found[name] = Baseline(auroc=auroc, error_rate=errors)
    return found


def _errors(trial: Trial, score: np.ndarray, share: float, with_veto: bool) -> float:
    """The paper's monitor is granted the better of its two forms, with the veto and without."""
    answers, once = trial.tested, np.ones((1, len(score)))
    errors = Ranking(score, answers.correct).risks(once, np.array([share])).item()
    if with_veto and "v_thinking_auc" in answers.names:
        vision = answers.columns(["v_thinking_auc"])[:, 0]
        veto = Veto(-score, vision, share, trial.settings.veto_rate)
        return min(errors, float(veto.risks(once, answers.correct)[0, 1]))
    return errors
