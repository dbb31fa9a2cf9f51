"""The signals that blink ships. A new one is a function here, and its columns in schema.py."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from blink.signals import causal, confidence, dilution, paper, prefixes
from blink.signals.heads import pack_heads
from blink.signals.schema import COUNTS, SIGNALS

if TYPE_CHECKING:
    from blink.trace import Trace

Shipped = Callable[["Trace"], Mapping[str, float]]
"""It gives some of the columns. One that a trace does not have is NaN or left out."""

# These need only a response, its attention and the boxes. The others need the question as well, or
# a further pass through the model.
BASIC: tuple[Shipped, ...] = (
    paper.lengths,
    paper.uncertainty,
    paper.at_positions,
    paper.over_reasoning,
    dilution.windows,
    prefixes.first_tokens,
)
SHIPPED: tuple[Shipped, ...] = (
    *BASIC,
    causal.reliance,
    causal.blindfold_drops,
    confidence.answer_probability,
    confidence.reasoning_words,
    confidence.kind_of_answer,
)

_NONE_YET = dict.fromkeys((*COUNTS, *SIGNALS))


def shipped_values(trace: Trace) -> dict[str, Any]:
    """How the response ended, and every column of FEATURES that comes from the trace alone."""
    return {
        "termination": trace.spans.termination,
        "budget_reached": trace.response.budget_reached,
        **_NONE_YET,
        "heads": pack_heads(trace),
        **values_of(SHIPPED, trace),
    }


def values_of(functions: Iterable[Shipped], trace: Trace) -> dict[str, float | None]:
    return {
        column: (int if column in COUNTS else float)(value) if math.isfinite(value) else None
        for function in functions
        for column, value in function(trace).items()
    }
