"""Choose and combine signals by grouped cross-validation.

No one kind of model suits all data. One strong signal among useless ones calls for picking it out,
and many weak ones for averaging them. So several linear candidates are fitted, and each gets a say
by how well it predicted groups that it had not seen.
"""

import numpy as np
from scipy.special import softmax

from blink.monitor.inputs import Answers, family_of
from blink.monitor.scorer import Scorer, Term, quantiles_of, to_levels
from blink.stats.logistic import fit_logistic
from blink.stats.probes import INNER_FOLDS, deal

PENALTY = 6.0
"""Of a ridge regression whose signals have a total variance of 1. It is the best one if they
explain a seventh of the label's variance."""
PICKS = (1, 2, 4)
"""How many signals the sparse candidates pick."""
TEMPER = 0.5
"""The power of a candidate's held-out likelihood in its say. At 1, luck would pick one winner."""
LEAST_SAY = 0.02
SLOPE_PENALTY = 1.0
"""Keeps the probabilities of a small sample moderate."""


def fit_scorer(answers: Answers, seed: int) -> Scorer:
    """Its score has a standard deviation of about 1."""
    levels = to_levels(answers.values, quantiles_of(answers.values))
    varies = np.ptp(levels, axis=0) > 0
    if not varies.any():
        return Scorer(intercept=_log_odds(answers.correct), slope=0, offset=0, terms={})
    names, levels = np.array(answers.names)[varies], levels[:, varies]
    centre, scale = levels.mean(axis=0), levels.std(axis=0)
    x, correct = (levels - centre) / scale, answers.correct
    families = np.array([family_of(name) for name in names])

    fitted = _candidates(x, correct, families)
    held_out = np.zeros((len(x), len(fitted)))
    fold = deal(answers.groups, correct, INNER_FOLDS, np.random.default_rng(seed))
    for held in (fold == number for number in np.unique(fold)):
        if not held.all():
            held_out[held] = x[held] @ _candidates(x[~held], correct[~held], families).T
    say = _say(held_out, correct)
    size = np.std(x @ (say @ fitted)) or 1.0
    weights = say @ fitted / size / scale
    intercept, slope = calibrate(held_out @ say / size, correct)
    used = np.argsort(-np.abs(weights * scale), kind="stable")[: np.count_nonzero(weights)]
    terms = _terms(answers.only(names[used].tolist()), weights[used])
    return Scorer(intercept=intercept, slope=slope, offset=-weights @ centre, terms=terms)


def entropy_scorer(answers: Answers, seed: int) -> Scorer:
    """The ranking to fall back on: the lowest entropy first, which no noise can turn around."""
    if "h_full" not in answers.names:
        return fit_scorer(answers, seed)
    entropy = answers.only(["h_full"])
    ranking = Scorer(intercept=0, slope=0, offset=0, terms=_terms(entropy, -np.ones(1)))
    intercept, slope = calibrate(ranking.score(entropy.values), answers.correct)
    return ranking.model_copy(update={"intercept": intercept, "slope": slope})


def at_base_rate(scorer: Scorer, answers: Answers) -> Scorer:
    """It ranks as before, but gives every answer the share that was right."""
    return scorer.model_copy(update={"intercept": _log_odds(answers.correct), "slope": 0.0})


def _terms(answers: Answers, weights: np.ndarray) -> dict[str, Term]:
    quantiles = quantiles_of(answers.values).tolist()
    complete = ~np.isnan(answers.values).any(axis=0)
    return {
        name: Term(
            weight=weights[index], required=bool(complete[index]), quantiles=quantiles[index]
        )
        for index, name in enumerate(answers.names)
    }


def calibrate(score: np.ndarray, correct: np.ndarray) -> tuple[float, float]:
    """The intercept and slope of a logistic curve through held-out scores. It never falls."""
    if correct.any() and not correct.all():
        design = np.column_stack([np.ones(len(score)), score])
        penalty = np.array([0, SLOPE_PENALTY])
        ((intercept, slope),) = fit_logistic(design, correct, np.ones((1, len(score))), penalty)
        if slope > 0:
            return float(intercept), float(slope)
    return _log_odds(correct), 0.0


def _log_odds(correct: np.ndarray) -> float:
    """A kind of answer that never came counts as half of one."""
    return float(np.log(max(correct.sum(), 0.5) / max((~correct).sum(), 0.5)))


def _candidates(x: np.ndarray, correct: np.ndarray, families: np.ndarray) -> np.ndarray:
    """(candidates, signals): a ridge of each family, one of them all, and the sparse ones."""
    x, y = x - x.mean(axis=0), correct - correct.mean()
    members = families == np.unique(families)[:, None]
    variances = list(members / members.sum(axis=1, keepdims=True))
    if len(variances) > 1:  # Each family weighs the same, be it of three signals or a thousand.
        variances.append(np.mean(variances, axis=0))
    weights = np.array([*(_ridge(x, y, variance) for variance in variances), *_picks(x, y)])
    sizes = (x @ weights.T).std(axis=0)
    return weights / np.where(sizes > 0, sizes, 1)[:, None]


def _ridge(x: np.ndarray, y: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """`variances` are those of the weights beforehand. A signal with none is left out."""
    used = variances > 0
    root = np.sqrt(variances[used])
    z = x[:, used] * root
    rows, columns = z.shape
    if columns <= rows:
        solved = np.linalg.solve(z.T @ z + PENALTY * np.eye(columns), z.T @ y)
    else:  # The same, from the smaller system.
        solved = z.T @ np.linalg.solve(z @ z.T + PENALTY * np.eye(rows), y)
    weights = np.zeros(len(used))
    weights[used] = solved * root
    return weights


def _picks(x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
    """Add signals one by one, each time the one that best fits what is still unexplained."""
    picked, residual, found = np.zeros(x.shape[1], bool), y, []
    for count in range(1, min(max(PICKS), x.shape[1]) + 1):
        picked[np.where(picked, -1, np.abs(residual @ x)).argmax()] = True
        weights = _ridge(x, y, picked / count)
        residual = y - x[:, picked] @ weights[picked]
        if count in PICKS:
            found.append(weights)
    return found


def _say(held_out: np.ndarray, correct: np.ndarray) -> np.ndarray:
    """Each candidate's share, from the correlation of its held-out scores with the label."""
    scores, y = held_out - held_out.mean(axis=0), correct - correct.mean()
    correlation = y @ scores / (np.linalg.norm(scores, axis=0) * np.linalg.norm(y) + 1e-12)
    log_likelihood = -len(y) / 2 * np.log1p(-(correlation.clip(0, 0.9999) ** 2))
    say = softmax(TEMPER * log_likelihood)
    say[say < LEAST_SAY] = 0
    return say / say.sum()
