"""Whether several responses to one question give the same answer."""

from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING

from blink.grading.grade import grade_answer
from blink.signals.confidence import words

if TYPE_CHECKING:
    from blink.trace import Trace


def agreement(traces: Sequence[Trace]) -> list[dict[str, float]]:
    """The columns of AGREEMENT for each response, from the others. A lone one has none."""
    if len(traces) < 2:
        return [{} for _ in traces]
    answers = [t.answer if t.spans.termination == "normal_stop" else None for t in traces]
    found = []
    for index, own in enumerate(answers):
        others = answers[:index] + answers[index + 1 :]
        same = [_same(own, other, traces[index]) for other in others]
        shared = [1 if hit else _overlap(own, b) for hit, b in zip(same, others, strict=True)]
        found.append({"agreement": fmean(same), "agreement_words": fmean(shared)})
    return found


def _same(own: str | None, other: str | None, asked: Trace) -> bool:
    """As the grader would judge the other answer, if this one were the reference."""
    if not own or not other:
        return False
    if asked.choices or own == other:
        return own == other
    return grade_answer(other, own, None, asked.precision).correct


def _overlap(own: str | None, other: str | None) -> float:
    """Long answers are seldom the same, so this gives credit for the words that they share."""
    first, second = words(own or ""), words(other or "")
    return len(first & second) / max(len(first | second), 1)
