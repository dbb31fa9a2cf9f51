"""Effect sizes, tests and intervals for means and shares."""

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from blink.stats.bootstrap import FEWEST_GROUPS, Interval, effective_groups
from blink.stats.rows import Undefined


def class_moments(
    weights: np.ndarray, values: np.ndarray, member: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The members' count, mean and sum of squared deviations, under each row of weights."""
    centre = values[member].mean()
    shifted = (values - centre) * member
    count, total, squares = (weights @ np.column_stack([member, shifted, shifted**2])).T
    return count, centre + total / count, squares - total**2 / count


def cohens_d(weights: np.ndarray, values: np.ndarray, first: np.ndarray) -> np.ndarray:
    """The mean of `first` minus the mean of the rest, in pooled standard deviations."""
    n_a, mean_a, squares_a = class_moments(weights, values, first)
    n_b, mean_b, squares_b = class_moments(weights, values, ~first)
    return (mean_a - mean_b) / np.sqrt((squares_a + squares_b) / (n_a + n_b - 2))


def welch_p(values: np.ndarray, first: np.ndarray, groups: np.ndarray | None = None) -> float:
    """Welch's two-sided test, made robust to `groups` by the bias-reduced (CR2) variance.

    With every item in a group of its own, it is Welch's test exactly.
    """
    groups = np.arange(len(values)) if groups is None else groups
    counts = [effective_groups(groups[member]) for member in (first, ~first)]
    if min(counts) < 2:
        raise Undefined("no group-robust test: one class lies mostly in a single group")
    a, b = (mean_influence(values, member, groups) for member in (first, ~first))
    var_a, var_b = a @ a, b @ b
    freedom = (var_a + var_b) ** 2 / (var_a**2 / (counts[0] - 1) + var_b**2 / (counts[1] - 1))
    t = (values[first].mean() - values[~first].mean()) / np.linalg.norm(a - b)
    return float(2 * stdtr(freedom, -abs(t)))


def mean_influence(values: np.ndarray, member: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """What each group adds to the error of the members' mean. The squares sum to its variance."""
    residuals = np.bincount(groups, (values - values[member].mean()) * member)
    leverage = np.bincount(groups, member) / member.sum()
    return residuals / member.sum() / np.sqrt(1 - leverage)


def t_interval(estimate: float, error: float, groups: float, alpha: float) -> Interval:
    """Student's interval, from a standard error that `groups` independent groups gave."""
    if groups < FEWEST_GROUPS:
        raise Undefined(f"an interval needs {FEWEST_GROUPS} independent groups, not {int(groups)}")
    reach = -stdtrit(groups - 1, alpha / 2) * error
    p = 2 * stdtr(groups - 1, -abs(estimate) / error) if error else float(estimate == 0)
    return Interval(float(estimate - reach), float(estimate + reach), float(p))


def wilson(events: np.ndarray, groups: np.ndarray, alpha: float) -> tuple[float, float]:
    """Wilson's interval for a share, at the number of independent items the groups are worth."""
    share, n = float(events.mean()), effective_groups(groups)
    if n > 1 and 0 < share < 1:
        influence = mean_influence(events.astype(float), np.ones(len(events), bool), groups)
        variance = max(influence @ influence, np.finfo(float).tiny)
        n = float(np.clip(share * (1 - share) / variance, n, len(events)))
    z = ndtri(1 - alpha / 2)
    centre = share + z**2 / (2 * n)
    reach = z * np.sqrt(share * (1 - share) / n + z**2 / (4 * n**2))
    low, high = (centre - reach) / (1 + z**2 / n), (centre + reach) / (1 + z**2 / n)
    return (low if share > 0 else 0.0), (high if share < 1 else 1.0)


def pearson(weights: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The correlation under each row of weights."""
    x, y = x - x.mean(), y - y.mean()
    moments = weights @ np.column_stack([x, y, x * x, y * y, x * y])
    mx, my, xx, yy, xy = moments.T / weights.sum(axis=1)
    return (xy - mx * my) / np.sqrt((xx - mx**2) * (yy - my**2))
