"""From stored rows to a trace, and to its signals."""

from typing import Any

from blink.attention.attention import Attention
from blink.data.evidence import Boxes
from blink.generation.response import Response
from blink.generation.spans import Spans
from blink.signals.shipped import BASIC, values_of
from blink.tables import Row
from blink.trace import Trace


def stored_trace(generation: Row, attention: Row, **more: Any) -> Trace:
    """From rows of GENERATIONS and ATTENTION that were not skipped. `more` are fields of Trace."""
    parts = Response.of(generation), Spans.of(generation), Attention.of(attention)
    return Trace(*parts, **{"id": generation.get("id", "")} | more)


def item_signals(generation: Row, attention: Row, boxes: Boxes = None) -> dict[str, float | None]:
    """The signals that need no more than this. One that the item lacks is None or left out."""
    return values_of(BASIC, stored_trace(dict(generation), dict(attention), boxes=boxes))
