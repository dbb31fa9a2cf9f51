"""From a ranking of answers to a threshold whose error rate is bounded, for either monitor."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from blink.monitor.guarantee import accepted_needed, binomial_p, certify, fewest_accepted
from blink.monitor.inputs import answered
from blink.monitor.settings import MonitorSettings
from blink.monitor.worth import rarest_groups
from blink.stats.probes import FEWEST_PER_CLASS
from blink.stats.rows import Undefined
from blink.stats.selective import portion
from blink.stats.study import Cell

FIT_SHARE = {"paper": 1 / 5, "combined": 1 / 3}
"""The share of groups that fit each kind of monitor. The rest test it."""
_LEVELS = np.arange(1, 101) / 100


def split_runs(runs: Cell, settings: MonitorSettings) -> tuple[Cell, Cell]:
    """Groups to fit on, and one run from each other group to test on. No label plays a part."""
    rng, count = runs.rng("monitor"), runs.groups.max() + 1
    fitting = (rng.permutation(count) < FIT_SHARE[settings.method] * count)[runs.groups]
    shuffled = rng.permutation(len(runs))
    drawn = np.zeros(len(runs), bool)
    drawn[shuffled[np.unique(runs.groups[shuffled], return_index=True)[1]]] = True
    return runs.where(fitting), runs.where(drawn & ~fitting)


@dataclass(frozen=True)
class Forecast:
    """What a monitor expects at each of a hundred cuts on risk, from the strictest."""

    cuts: np.ndarray
    counts: np.ndarray
    """The answers within each cut."""
    rates: np.ndarray
    """Their error rate, by the monitor's own probabilities."""

    @classmethod
    def of(cls, risk: np.ndarray, probability: np.ndarray) -> Forecast:
        order = np.argsort(risk, kind="stable")
        counts = np.unique(np.maximum(portion(_LEVELS, len(risk)), 1)).astype(int)
        errors = (1 - probability[order]).cumsum()
        return cls(risk[order][counts - 1], counts, errors[counts - 1] / counts)


def certified_cut(
    forecast: Forecast,
    parts: tuple[Cell, Cell],
    risk: np.ndarray,
    correct: np.ndarray,
    settings: MonitorSettings,
) -> float:
    """`forecast` is of the first of `split_runs`; `risk` and `correct` are of the second."""
    bound, (fitting, testing) = settings.max_error or 0, parts
    # Strict cuts accept too few answers to pass, so testing starts where a pass is likeliest.
    expected = forecast.counts * len(testing) / len(fitting)
    start = binomial_p(forecast.rates * expected, expected, bound).argmin()
    cut = certify(forecast.cuts[start:], risk, ~correct, bound, settings.confidence)
    if cut is None:
        raise Undefined(f"{len(testing)} independent items do not show an {settings.target}")
    return cut


def promise(testing: Cell, settings: MonitorSettings) -> str:
    return (
        f"With confidence {settings.confidence:g}, at most {settings.max_error:g} of the accepted "
        "answers are wrong. This holds only for questions from the same distribution as the "
        f"{len(testing)} that tested it, which were one from each group."
    )


def out_of_reach(coverage: float) -> str:
    return (
        f" Coverage {coverage:g} is out of reach, since truncated and unparsed runs are always "
        "deferred. Ask for less to have the monitor defer any others."
    )


def defers_everything(runs: Cell, why: str, needed: int | None) -> str:
    advice = f" It needs about {needed} items, and has {len(runs)}." if needed else ""
    return f"This monitor defers everything: {why}.{advice}"


def items_to_fit(runs: Cell, settings: MonitorSettings) -> int | None:
    """How many items like these would hold enough answers of each kind; None if these do."""
    if not len(runs):
        return None
    answers = answered(runs)
    rarest = rarest_groups(answers["correct"], answers.groups)
    needed = len(runs) * FEWEST_PER_CLASS / max(rarest, 1)
    if settings.max_error is not None:
        fewest = fewest_accepted(settings.max_error, settings.confidence)
        needed = max(needed / FIT_SHARE[settings.method], fewest * _items_per_test(runs, settings))
    return ceil(needed) if needed > len(runs) else None


def items_for_bound(
    runs: Cell, forecast: Forecast, settings: MonitorSettings
) -> tuple[int | None, str]:
    """The items that the bound would take, or else why more will not help. Of all `runs`."""
    bound, per_test = settings.max_error or 0, _items_per_test(runs, settings)
    accepted = accepted_needed(forecast.rates, bound, settings.confidence)
    tests = (accepted * len(runs) / forecast.counts).min()
    to_fit = items_to_fit(runs, settings) or 0
    if np.isinf(tests):
        fewest = ceil(fewest_accepted(bound, settings.confidence) * per_test)
        return None, (
            f". Even the most confident answers seem to be wrong {forecast.rates[0]:.0%} of the "
            f"time, so more items are unlikely to help. It takes at least {max(fewest, to_fit)} "
            "to try"
        )
    needed = max(ceil(tests * per_test), to_fit)
    # A forecast below the present size has just been shown to be too hopeful.
    return (needed if needed > len(runs) else 2 * len(runs)), ""


def _items_per_test(runs: Cell, settings: MonitorSettings) -> float:
    return len(runs) / (runs.groups.max() + 1) / (1 - FIT_SHARE[settings.method])
