"""Means and ratios over spans of a response."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Ratio(NamedTuple):
    """A measure at each response token. Over a span it is the ratio of the two sums."""

    above: Floats
    below: Floats

    def over(self, edges: NDArray) -> Floats:
        """The value between neighbouring edges, which may cut a token. NaN where it has none."""
        return _divide(*(_sums(values, edges) for values in self))

    def over_first(self, start: int, counts: NDArray[np.int64]) -> Floats:
        """The value over so many tokens from `start`, for each of the counts."""
        stop = start + counts.max(initial=0)
        return _divide(*(values[start:stop].cumsum()[counts - 1] for values in self))

    def at_tokens(self) -> Floats:
        return _divide(*self)


def _divide(above: Floats, below: Floats) -> Floats:
    return np.divide(above, below, out=np.full(len(above), np.nan), where=below > 0)


def _sums(values: Floats, edges: NDArray) -> Floats:
    running = np.zeros(len(values) + 1)
    values.cumsum(out=running[1:])
    at_edges = np.interp(edges, np.arange(len(running), dtype=np.float64), running)
    return at_edges[1:] - at_edges[:-1]


def equal_parts(span: slice, parts: int) -> Floats:
    """The edges that cut a span into so many parts."""
    return np.linspace(span.start, span.stop, parts + 1)


def mean_of(values: NDArray) -> Ratio:
    return Ratio(values.astype(np.float64), np.ones(len(values)))


def sampled_mean_of(values: NDArray) -> Ratio:
    """Leaves out the tokens that blink forced, which hold NaN."""
    sampled = ~np.isnan(values)
    return Ratio(np.where(sampled, values, 0).astype(np.float64), sampled.astype(np.float64))


def span_mean(values: NDArray) -> float:
    """The mean over a span's sampled tokens, as for H̄ in §4.2."""
    sampled = values[~np.isnan(values)]
    return float(sampled.mean(dtype=np.float64)) if len(sampled) else np.nan
