"""Signals over the first tokens of the reasoning, to compare models at equal token counts."""

from typing import TYPE_CHECKING

import numpy as np

from blink.signals.ratio import sampled_mean_of
from blink.signals.schema import PREFIX_TOKENS

if TYPE_CHECKING:
    from blink.trace import Trace


def first_tokens(trace: Trace) -> dict[str, float]:
    span = trace.reasoning_span
    counts = np.array([n for n in PREFIX_TOKENS if n <= span.stop - span.start], dtype=int)
    measures = {
        "v": trace.measures["v"],
        "share": trace.measures["share"],
        "h": sampled_mean_of(trace.entropy),
    }
    return {
        f"{name}_upto_{count}": value
        for name, measure in measures.items()
        for count, value in zip(counts, measure.over_first(span.start, counts), strict=True)
    }
