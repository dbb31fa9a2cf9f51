"""Selective prediction: what deferring the least confident answers leaves."""

import numpy as np

COVERAGES = np.arange(2, 21) / 20
"""The grid of the risk-coverage curves and of the coverage-matched AURC."""
METRICS = ("auc", "aurc", "risk")
ECE_BINS = 10


def portion(share: float | np.ndarray, total: float | np.ndarray) -> np.ndarray:
    """The nearest whole number of items, with halves rounded up."""
    return np.asarray(np.floor(share * total + 0.5 + 1e-9))


class Ranking:
    """Items from the most to the least confident. Tied items are accepted in equal parts."""

    def __init__(self, confidence: np.ndarray, correct: np.ndarray) -> None:
        self.order = np.argsort(-confidence, kind="stable")
        ordered = confidence[self.order]
        self.ties = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
        self.wrong = 1.0 - correct[self.order]
        self.key = (self.order.tobytes(), self.ties.tobytes())

    def risks(self, weights: np.ndarray, coverages: np.ndarray) -> np.ndarray:
        """The error rate among the accepted, (rows of weights, coverages)."""
        return _risks(*self._steps(weights), coverages)

    def metrics(self, weights: np.ndarray, coverage: float) -> np.ndarray:
        """AUC, coverage-matched AURC and the risk at `coverage`, for each row of weights."""
        items, errors = self._steps(weights)
        risks = _risks(items, errors, np.append(COVERAGES, coverage))
        return np.column_stack([_auc(items, errors), risks[:, :-1].mean(axis=1), risks[:, -1]])

    def _steps(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The items and the errors at each level of confidence."""
        items = weights.take(self.order, axis=1)
        errors = items * self.wrong
        if len(self.ties) == len(self.order):
            return items, errors
        return np.add.reduceat(items, self.ties, 1), np.add.reduceat(errors, self.ties, 1)


def _auc(items: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """The chance that a right answer is ranked above a wrong one."""
    right = items - errors
    above = right.cumsum(axis=1)
    pairs = np.vecdot(errors, above) - np.vecdot(errors, right) / 2
    return pairs / (above[:, -1] * errors.sum(axis=1))


def _risks(items: np.ndarray, errors: np.ndarray, coverages: np.ndarray) -> np.ndarray:
    # All rows are laid end to end, so that one search serves them all.
    seen, missed = items.cumsum(), errors.cumsum()
    width = items.shape[1]
    ends = seen[width - 1 :: width, None]
    seen_before = np.vstack([[0], ends[:-1]])
    missed_before = np.vstack([[0], missed[width - 1 : -1 : width, None]])
    accepted = np.maximum(portion(coverages, ends - seen_before), 1)
    last = np.searchsorted(seen, seen_before + accepted)
    spare = (seen[last] - seen_before - accepted) / items.ravel()[last]
    return (missed[last] - missed_before - spare * errors.ravel()[last]) / accepted


def selective_ece(probability: np.ndarray, correct: np.ndarray, coverage: float) -> float:
    """The expected calibration error of the accepted answers, over bins of equal width."""
    count = max(portion(coverage, len(correct)).item(), 1)
    edge = np.sort(probability)[-int(count)]
    above, tied = probability > edge, probability == edge
    accepted = above + tied * (count - above.sum()) / tied.sum()
    bins = np.minimum((probability * ECE_BINS).astype(int), ECE_BINS - 1)
    return float(np.abs(np.bincount(bins, accepted * (correct - probability))).sum() / count)
