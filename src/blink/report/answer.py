"""A question about one cell, and its answer in plain words."""

from collections.abc import Callable
from dataclasses import dataclass

from blink.report import remedies
from blink.report.run import Run, why_empty
from blink.tables import Row

OPEN, UNMEASURED = "open", "not measured"


@dataclass(frozen=True)
class Conclusion:
    verdict: str
    sentence: str
    """About "it", the model, and with no capital or full stop, so that it can be joined."""
    evidence: str
    remedy: str = ""

    @property
    def decided(self) -> bool:
        return self.verdict not in (OPEN, UNMEASURED)


def unmeasured(subject: str, row: Row) -> Conclusion:
    evidence = f"The reason: {why_empty([row])}."
    return Conclusion(
        UNMEASURED, f"this run cannot say {subject}", evidence, remedies.for_gaps([row])
    )


@dataclass(frozen=True)
class Example:
    """A response to link to: the one at a quantile of a signal, or of the ratio of two."""

    label: str
    signal: str
    quantile: float
    over: str | None = None
    correct: bool | None = None

    def choose(self, run: Run, model: str, dataset: str) -> Row | None:
        usable = [
            row
            for row in run.responses(model, dataset, *filter(None, (self.signal, self.over)))
            if self.correct in (None, row["correct"]) and (self.over is None or row[self.over] > 0)
        ]
        usable.sort(key=lambda row: row[self.signal] / (row[self.over] if self.over else 1))
        return usable[round(self.quantile * (len(usable) - 1))] if usable else None


@dataclass(frozen=True)
class Topic:
    name: str
    text: str
    rule: str
    """A format string over `captions.thresholds`."""
    ask: Callable[[Run, str, str], Conclusion]
    """Of a run, a model and a data set."""
    examples: tuple[Example, ...] = ()
