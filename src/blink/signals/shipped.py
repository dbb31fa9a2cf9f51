"""The signals that blink ships. A new one is a function here, and its columns in schema.py."""

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from blink.signals import causal, confidence, dilution, paper, prefixes
from blink.signals.heads import pack_heads
from blink.signals.schema import COUNTS, SIGNALS

if TYPE_CHECKING:
    from blink.trace import Trace

# Each gives some of the columns. One that a trace does not have is NaN or left out.
SHIPPED: tuple[Callable[["Trace"], Mapping[str, float]], ...] = (
    paper.lengths,
    paper.uncertainty,
    paper.at_positions,
    paper.over_reasoning,
    dilution.windows,
    prefixes.first_tokens,
    causal.reliance,
    causal.blindfold_drops,
    confidence.answer_probability,
    confidence.reasoning_words,
    confidence.kind_of_answer,
)

_NONE_YET = dict.fromkeys((*COUNTS, *SIGNALS))


def shipped_values(trace: "Trace") -> dict[str, Any]:
    """How the response ended, and every number of FEATURES that comes from the trace alone."""
    values: dict[str, Any] = {
        "termination": trace.spans.termination,
        "budget_reached": trace.response.budget_reached,
        **_NONE_YET,
        "heads": pack_heads(trace),
    }
    for function in SHIPPED:
        for column, value in function(trace).items():
            if math.isfinite(value):
                values[column] = int(value) if column in COUNTS else float(value)
    return values
