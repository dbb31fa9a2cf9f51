"""What hiding the picture costs the response, in nats."""

from typing import TYPE_CHECKING

import numpy as np

from blink.attention.schema import CONDITIONS
from blink.errors import BlinkError
from blink.signals.ratio import equal_parts, sampled_mean_of, span_mean

if TYPE_CHECKING:
    from blink.trace import Trace

RELIANCE_CAVEAT = (
    "Reliance is how much less likely a token is without the picture. It also falls when earlier "
    "text has copied what the picture says, so low reliance is not by itself a fault."
)


def reliance(trace: Trace) -> dict[str, float]:
    if trace.reliance is None:
        return {}
    early, mid, late = sampled_mean_of(trace.reliance).over(equal_parts(trace.reasoning_span, 3))
    return {
        "reliance_mean": span_mean(trace.reliance),
        "reliance_thinking_mean": span_mean(trace.reliance[trace.reasoning_span]),
        "reliance_early": early,
        "reliance_mid": mid,
        "reliance_late": late,
        "reliance_answer": span_mean(trace.reliance[trace.answer_span]),
    }


def blindfold_drops(trace: Trace) -> dict[str, float]:
    """The fall in the whole answer's log-probability under each condition that was run."""
    scored = trace.blindfold or {}
    seeing, answer_length = scored.get("seeing"), len(trace.v[trace.answer_span])
    if seeing is None or not answer_length:
        return {}
    if len(seeing) != answer_length:
        raise BlinkError(
            f"The blindfold scored {len(seeing)} answer tokens of item {trace.id!r}, "
            f"which has {answer_length}. Run the `blindfold` rule again."
        )
    return {
        f"drop_{condition}": (seeing.astype(np.float64) - hidden).sum()
        for condition in CONDITIONS
        if condition != "seeing" and (hidden := scored.get(condition)) is not None
    }
