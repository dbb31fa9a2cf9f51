"""How many more items an open question would take."""

from math import ceil, floor, log10

# An interval that only just clears its bar does so in half of all runs. At 95% confidence, twice
# the items make that four runs in five.
_SAFETY = 2


def more_items(items: int, low: float, high: float, distance: float) -> int:
    """The further items that shrink an interval until it clears a bar `distance` from its estimate.

    This assumes that the estimate is right, and that the new items come in groups like the old.
    It is rounded up to one digit, as it is no more exact than that.
    """
    more = max(items * (_SAFETY * ((high - low) / 2 / distance) ** 2 - 1), items / 2, 1)
    digit = 10 ** floor(log10(more))
    return ceil(more / digit) * digit
