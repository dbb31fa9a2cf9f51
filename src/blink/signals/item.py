"""From stored rows to a trace, and to its signals."""

from typing import Any

from blink.attention.attention import Attention
from blink.generation.response import Response
from blink.generation.spans import Spans
from blink.tables import Row
from blink.trace import Boxes, Trace


def stored_trace(generation: Row, attention: Row, **more: Any) -> Trace:
    """From rows of GENERATIONS and ATTENTION that were not skipped. `more` are fields of Trace."""
    parts = Response.of(generation), Spans.of(generation), Attention.of(attention)
    return Trace(*parts, **{"id": generation.get("id", "")} | more)


def item_signals(generation: Row, attention: Row, boxes: Boxes = None) -> dict[str, Any]:
    """The shipped numbers of FEATURES for one item. One that it does not have is None."""
    signals = stored_trace(dict(generation), dict(attention), boxes=boxes, own_signals={}).signals
    del signals["termination"], signals["budget_reached"]
    return signals
