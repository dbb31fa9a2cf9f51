"""What it would take to settle a question that a run leaves open."""

import re
from collections.abc import Iterable

from blink.report.run import Run, having
from blink.stats.precision import more_items
from blink.tables import Row

LONGER_REASONING = (
    "Let the model reason for longer (`reasoning_tokens` if it is prompted), or ask questions "
    "that need it. The control takes 56 tokens, and is sharper with a few hundred."
)
# By the reason that a table gives for an empty value. The first match counts.
_BY_REASON = {
    "no places in the picture": "Use a model whose visual tokens blink can place in the picture.",
    "no evidence boxes": "Draw evidence boxes with `blink boxes`, on 50 items or more.",
    "too short|window": LONGER_REASONING,
    "picture is nearer": "Put the picture before the question in the prompt.",
    "no response ended normally": "Raise `generation.max_tokens`.",
    "no answer was blindfolded": "Set `blindfold.samples` to 30 or more.",
    "reliance was not measured": "Set `reliance.samples` to 30 or more.",
    "no response has reasoning": "Use `reasoning: prompted` for a model that does not think aloud.",
    "two data sets": "Add a second data set.",
    "every answer is correct": "Add harder items, until at least 10 are answered wrongly.",
    "every answer is incorrect": "Add easier items, until at least 10 are answered rightly.",
    "groups": "Add items with other pictures, until there are at least 20 groups.",
    "too few|undefined in|separation": "Add items: a useful interval takes 20 right and 20 wrong.",
    "constant|collinear": "Add responses that differ more, in length above all.",
}


def for_gaps(rows: Iterable[Row]) -> str:
    """The remedy for each distinct reason that the rows give."""
    found = (
        next((remedy for cue, remedy in _BY_REASON.items() if re.search(cue, row["reason"])), "")
        for row in having(rows, "reason")
    )
    return join(found)


def join(remedies: Iterable[str]) -> str:
    return " ".join(filter(None, dict.fromkeys(remedies)))


def items_short(run: Run, row: Row, interval: str, distance: float) -> int:
    """The further items that would take the row's interval past a bar `distance` away."""
    dataset = row.get("dataset") or row.get("test") or row.get("dataset_a")
    counts = run.row("counts", model=row["model"], dataset=dataset)
    responses = row.get("n") or counts["n"]
    # Only `comparison` counts items. Other tables count responses, and an item may have several.
    items = responses if "measure" in row else responses * counts["items"] / counts["n"]
    low, high = row[f"{interval}_low"], row[f"{interval}_high"]
    # A run can miss its bar by a hair, but more than 200 times the items is no advice.
    return more_items(round(items), low, high, max(distance, (high - low) / 20, 1e-12))


def about(items: int, kind: str = "items") -> str:
    return f"It takes about {items:,} more {kind}, if the estimate is right."


def either_side(value: float, low_bar: float, high_bar: float) -> float:
    """The distance to the easier of two goals: to lie above `low_bar`, or below `high_bar`."""
    return max(value - low_bar, high_bar - value)
