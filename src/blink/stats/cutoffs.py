"""The quadrants of Table 5 and the vision veto of §5.5. Neither ever uses a label."""

from dataclasses import dataclass

import numpy as np

from blink.stats.selective import portion

CONFIDENT_AND_BLIND = 2


def quadrant(risk: np.ndarray, vision: np.ndarray, quantile: float) -> np.ndarray:
    """Each answer's quadrant, or 0 if it lacks a signal.

    An answer is confident up to `quantile` of the risks, and blind up to it of the visual
    engagements. Q1 is confident and looking, Q2 confident and blind, Q3 unsure and looking, and
    Q4 unsure and blind.
    """
    signals = np.array([risk, vision], dtype=float).T
    known = ~np.isnan(signals).any(axis=1)
    if not known.any():
        return np.zeros(len(signals), int)
    confident, blind = (signals <= np.quantile(signals[known], quantile, axis=0)).T
    return known * (np.where(confident, 1, 3) + blind)


@dataclass(frozen=True)
class Veto:
    """Accept `coverage` of the answers by `risk`, and exchange the `rate` that looked least."""

    risk: np.ndarray
    vision: np.ndarray
    coverage: float
    rate: float

    def accepted(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many copies of each item are accepted without the veto, and with it.

        The least engaged of the accepted are vetoed, and the next most confident answers that
        clear the same bar take their places. If those run out, barred answers return, the most
        confident first, so both policies always accept the same number.
        """
        places, plain, barred = self._barred(weights)
        by_risk = np.argsort(self.risk, kind="stable")
        kept = _first(weights - barred, by_risk, places)
        return plain, kept + _first(barred, by_risk, places - kept.sum(axis=1, keepdims=True))

    def risks(self, weights: np.ndarray, correct: np.ndarray) -> np.ndarray:
        """The selective risk without the veto, with it, and Δrisk."""
        plain, vetoed = self.accepted(weights)
        errors = np.column_stack([policy @ (1.0 - correct) for policy in (plain, vetoed)])
        return np.column_stack([errors, np.diff(errors)]) / plain.sum(axis=1, keepdims=True)

    def bar(self) -> float:
        """The highest engagement that is vetoed, for a monitor to freeze. −∞ if none is."""
        _, _, barred = self._barred(np.ones((1, len(self.risk))))
        return float(self.vision[barred[0] > 0].max(initial=-np.inf))

    def _barred(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The number of places, the answers that risk alone accepts, and those below the bar."""
        by_risk, by_vision = (np.argsort(x, kind="stable") for x in (self.risk, self.vision))
        places = portion(self.coverage, weights.sum(axis=1, keepdims=True))
        plain = _first(weights, by_risk, places)
        quota = portion(self.rate, places)
        below_bar = _before(plain, by_vision) < quota
        return places, plain, _first(plain, by_vision, quota) + (weights - plain) * below_bar


def _before(weights: np.ndarray, order: np.ndarray) -> np.ndarray:
    """For each item, the weight that comes ahead of it in `order`."""
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    return weights.take(order, axis=1).cumsum(axis=1).take(place, axis=1) - weights


def _first(weights: np.ndarray, order: np.ndarray, count: np.ndarray) -> np.ndarray:
    return np.clip(count - _before(weights, order), 0, weights)
