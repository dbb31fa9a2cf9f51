"""Every head's mass on the image, packed into the one column `heads`.

A column for each would outnumber all other signals, and differ from model to model. The column
holds JSON and not a list, so that a table of features can still be saved as CSV.
"""

import json
from typing import TYPE_CHECKING

import numpy as np

from blink.errors import BlinkError

if TYPE_CHECKING:
    from blink.trace import Trace

HEAD_PREFIX = "heads."


def pack_heads(trace: Trace) -> str | None:
    """As in {"answer_20": [0.31, 0.02, …]}: layer 20's heads, as means over the answer."""
    bins, edges = trace.attention.head_bins, trace.attention.head_edges
    if bins is None or edges is None:
        return None
    packed = {}
    for name, span in {"thinking": trace.reasoning_span, "answer": trace.answer_span}.items():
        tokens_in_bin = np.diff(edges.clip(span.start, span.stop))
        if tokens_in_bin.any():
            means = np.average(bins, axis=2, weights=tokens_in_bin).round(5)
            for layer, heads in zip(trace.layers, means.tolist(), strict=True):
                packed[f"{name}_{layer}"] = heads
    return json.dumps(packed, separators=(",", ":"))


def unpack_heads(packed: str | None) -> dict[str, float]:
    """One value for each head, under names like `heads.answer_20_3`."""
    try:
        return {
            f"{HEAD_PREFIX}{name}_{head}": float(mass)
            for name, masses in json.loads(packed or "{}").items()
            for head, mass in enumerate(masses)
        }
    except (ValueError, TypeError, AttributeError) as error:
        raise BlinkError(f"The column heads holds {packed!r:.40}, which is damaged.") from error
