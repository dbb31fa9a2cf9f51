"""A weighted sum of signals, and the probability that it stands for."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.special import expit, ndtr

from blink.settings import Settings

LEVELS = np.arange(-3.0, 4.0)
"""A signal counts by its rank, in standard deviations of a normal curve. So neither its unit, its
skew nor one wild value matters."""


class Term(Settings):
    weight: float
    required: bool
    """Every answer that it was fitted on had this signal, so one without it is not judged."""
    quantiles: Annotated[list[float], Field(min_length=len(LEVELS), max_length=len(LEVELS))]
    """The signal's value at each of LEVELS."""


class Scorer(Settings):
    """score = offset + Σ weight · level, and logit P(correct) = intercept + slope · score."""

    intercept: float
    slope: float = Field(ge=0)
    offset: float
    terms: dict[str, Term]

    def parts(self, values: np.ndarray) -> np.ndarray:
        """What each term adds to each score. `values` is (answers, terms), and so is the result."""
        terms = self.terms.values()
        return to_levels(values, [t.quantiles for t in terms]) * [t.weight for t in terms]

    def score(self, values: np.ndarray) -> np.ndarray:
        # Rounded, so that an answer at a threshold falls the same way alone and in a table.
        return (self.offset + self.parts(values).sum(axis=1)).round(9)

    def lacking(self, values: np.ndarray) -> np.ndarray:
        """(answers, terms): whether a required signal is unknown."""
        return np.isnan(values) & np.array([t.required for t in self.terms.values()], bool)

    def probability(self, score: np.ndarray) -> np.ndarray:
        return expit(self.intercept + self.slope * score)


def quantiles_of(values: np.ndarray) -> np.ndarray:
    """(answers, signals) to (signals, LEVELS). NaN is left out; a signal of nothing else is 0."""
    last = np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0)
    places = np.rint(ndtr(LEVELS)[:, None] * last).astype(int)
    return np.nan_to_num(np.take_along_axis(np.sort(values, axis=0), places, axis=0)).T


def to_levels(values: np.ndarray, quantiles: Sequence[Sequence[float]] | np.ndarray) -> np.ndarray:
    """Equal quantiles share the mean of their levels, and an unknown value gets the median's."""
    quantiles = np.reshape(quantiles, (-1, len(LEVELS)))
    equal = quantiles[:, :, None] == quantiles[:, None, :]
    shared = (equal @ LEVELS) / equal.sum(axis=2)
    filled = np.where(np.isnan(values), quantiles[:, len(LEVELS) // 2], values)
    levels = np.empty(values.shape)
    for index, column in enumerate(filled.T):
        levels[:, index] = np.interp(column, quantiles[index], shared[index])
    return levels
