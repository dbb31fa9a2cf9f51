"""The bootstrap over whole groups, as weights, so that all resamples are computed at once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from blink.stats.rows import Undefined

# Takes weights of shape (resamples, items): how often each item was drawn. Gives shape
# (resamples,) or (resamples, k), with NaN where a resample leaves the value undefined.
Statistic = Callable[[np.ndarray], np.ndarray]

FEWEST_GROUPS = 5
_WEIGHTS_AT_ONCE = 100_000  # stays in the processor's cache
_FEWEST_ROWS = 10


@dataclass(frozen=True)
class Interval:
    low: float
    high: float
    p: float
    """Two-sided, against zero. It is below alpha when the interval leaves zero out."""

    def columns(self, prefix: str = "ci") -> dict[str, float]:
        return {f"{prefix}_low": self.low, f"{prefix}_high": self.high}


def resample(
    statistic: Statistic, groups: np.ndarray, resamples: int, rng: np.random.Generator
) -> np.ndarray:
    """The statistic of each resample. `groups` numbers the items' groups from 0, without gaps."""
    count = int(groups.max()) + 1
    if count < FEWEST_GROUPS:
        raise Undefined(f"an interval needs {FEWEST_GROUPS} independent groups, not {count}")
    step = max(_FEWEST_ROWS, _WEIGHTS_AT_ONCE // len(groups))
    draws = []
    for done in range(0, resamples, step):
        rows = min(step, resamples - done)
        drawn = rng.integers(count, size=(rows, count)) + count * np.arange(rows)[:, None]
        times = np.bincount(drawn.ravel(), minlength=rows * count).reshape(rows, count)
        with np.errstate(divide="ignore", invalid="ignore"):
            draws.append(statistic(times.take(groups, axis=1).astype(float)))
    return np.concatenate(draws)


def effective_groups(groups: np.ndarray) -> float:
    """Kish's count: the number of equal groups that these unequal ones are worth."""
    return float(len(groups) ** 2 / (np.bincount(groups) ** 2).sum())


def percentile_interval(draws: np.ndarray, groups: float, alpha: float) -> Interval:
    """The expanded percentile interval (Hesterberg 2015), which stays wide for few groups.

    An undefined resample could lie anywhere, so it counts against both ends.
    """
    failed = ~np.isfinite(draws)
    ordered = np.sort(draws[~failed])
    freedom = max(groups - 1, 1)
    stretch = np.sqrt((freedom + 1) / freedom)
    tail = ndtr(stretch * stdtrit(freedom, alpha / 2))
    outside = int(tail * len(draws)) - int(failed.sum())
    if outside < 0:
        raise Undefined(
            f"no interval: the value is undefined in {failed.sum()} of {len(draws)} resamples, "
            f"too many for {groups:.0f} groups"
        )
    beyond = float(min((ordered <= 0).sum(), (ordered >= 0).sum()) + failed.sum())
    share = min(max(beyond, 0.5) / len(draws), 0.5)
    p = 2 * stdtr(freedom, ndtri(share) / stretch)
    return Interval(float(ordered[outside]), float(ordered[-1 - outside]), float(p))


def weighted_mean(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The mean under each row of weights. `values` is (items,) or (items, k)."""
    return ((weights @ values).T / weights.sum(axis=1)).T
