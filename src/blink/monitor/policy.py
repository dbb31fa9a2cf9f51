"""What a fitted monitor consists of, and how it decides."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal

import numpy as np
import polars as pl

from blink.monitor.decision import ENDING, Decision, without_answer
from blink.monitor.familiar import Range, outside
from blink.monitor.inputs import column_of, signal_matrix
from blink.monitor.scorer import Scorer
from blink.monitor.worth import Worth
from blink.settings import Settings

NAMED_CAUSES = 2


class Policy(Settings):
    """With neither threshold it defers everything, and `summary` says why."""

    method: Literal["combined"] = "combined"
    summary: str
    items: int
    items_needed: int | None = None
    worth: Worth | None = None
    min_probability: float | None = None
    min_score: float | None = None
    """The threshold for a coverage or an error bound."""
    familiar: dict[str, Range] = {}  # noqa: RUF012 (pydantic copies it)
    scorer: Scorer | None = None

    @property
    def signals(self) -> list[str]:
        """The columns that go into the score, from the most weighty."""
        return _columns(self.scorer.terms if self.scorer else ())

    @property
    def columns(self) -> list[str]:
        """The columns of signals that it reads."""
        return _columns([*self.signals, *self.familiar])

    @property
    def required(self) -> list[str]:
        terms = self.scorer.terms if self.scorer else {}
        return _columns(name for name, term in terms.items() if term.required)

    @property
    def usable(self) -> bool:
        return self.min_probability is not None or self.min_score is not None

    def decide(self, features: pl.DataFrame) -> list[Decision]:
        """`features` is as `tidy` gives it."""
        endings = features.select(name for name in ENDING if name in features).to_dicts()
        judged = self._judge(features)
        return [without_answer(end) or found for end, found in zip(endings, judged, strict=True)]

    def _judge(self, features: pl.DataFrame) -> Iterable[Decision]:
        if (scorer := self.scorer) is None:
            yield from [Decision(None, False, self.summary)] * features.height
            return
        names, watched = list(scorer.terms), list(self.familiar)
        values, seen = signal_matrix(features, names), signal_matrix(features, watched)
        lacking, strange = scorer.lacking(values), outside(self.familiar, seen)
        parts, scores = scorer.parts(values), scorer.score(values)
        for row, probability in enumerate(scorer.probability(scores).tolist()):
            if lacking[row].any():
                name = column_of(names[lacking[row].argmax()])
                yield Decision(None, False, f"it needs the signal {name}, which is not known")
            elif strange[row].any():
                first = strange[row].argmax()
                yield Decision(probability, False, self._unlike(watched[first], seen[row, first]))
            else:
                yield self._at_threshold(probability, scores[row], parts[row])

    def _unlike(self, name: str, value: float) -> str:
        seen = self.familiar[name]
        return (
            f"unlike anything that the monitor was fitted on: {name} is {value:.3g}, and was "
            f"{seen.lowest:.3g} to {seen.highest:.3g} there"
        )

    def _at_threshold(self, probability: float, score: float, parts: np.ndarray) -> Decision:
        if self.min_probability is not None:
            measure, value, limit = "probability", probability, self.min_probability
        elif self.min_score is not None:
            measure, value, limit = "score", float(score), self.min_score
        else:
            return Decision(probability, False, self.summary)
        accept = value >= limit
        side = "reaches" if accept else "is below"
        reason = f"{measure} {value:.3g} {side} the limit {limit:.3g}"
        if self.worth and not self.worth.skill:
            reason += "; the monitor has shown no skill, so the probability is the base rate"
        elif self.scorer and (causes := _causes(self.scorer, parts, accept)):
            reason += f"; most {'for' if accept else 'against'} it: {', '.join(causes)}"
        return Decision(probability, accept, reason)


def _causes(scorer: Scorer, parts: np.ndarray, accept: bool) -> list[str]:
    """The signals that did most for this decision, in words like "low h_ans"."""
    pushes: Counter[str] = Counter()
    for (name, term), part in zip(scorer.terms.items(), parts.tolist(), strict=True):
        side = "high" if part * term.weight > 0 else "low"
        words = "the heads' attention" if column_of(name) == "heads" else f"{side} {name}"
        pushes[words] += part if accept else -part
    return [words for words, push in pushes.most_common(NAMED_CAUSES) if push > 0]


def _columns(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(map(column_of, names)))
