"""What a monitor's model made of one question."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from blink.monitor.decision import Decision
from blink.tables import Row

if TYPE_CHECKING:
    from blink.trace import Trace


@dataclass(frozen=True)
class Reading:
    trace: Trace | None
    """None if the model could not take the question. `signals["skipped"]` then says why."""
    signals: Row
    """As in a row of features.parquet."""
    answer: str | None

    @property
    def response(self) -> str:
        return self.trace.text if self.trace else ""

    text = response

    @cached_property
    def generation(self) -> Row:
        """As in a row of generations.parquet."""
        trace = self.trace
        return self._names | (trace.response.row() | trace.spans.row() if trace else {})

    @cached_property
    def attention(self) -> Row:
        """As in a row of attention.parquet."""
        return self._names | (self.trace.attention.row() if self.trace else {})

    @property
    def _names(self) -> Row:
        return {"id": self.trace.id if self.trace else "", "skipped": self.signals.get("skipped")}


@dataclass(frozen=True)
class Answer(Decision):
    answer: str | None
    """As extracted from the response: an option's letter, or the value. None if there is none."""
    reading: Reading = field(repr=False)
    """The response, its signals and its attention."""

    def brief(self) -> Row:
        """What `blink ask --json` prints and `blink serve` returns."""
        return {name: getattr(self, name) for name in ("answer", "probability", "accept", "reason")}
