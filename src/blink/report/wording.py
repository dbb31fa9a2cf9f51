"""How positions and numbers are written for a reader."""

import re

from blink.attention.schema import CUTS
from blink.tables import Row

POSITION_NAMES = {
    "start": "start",
    "early": "40%",
    "mid": "60%",
    "late": "80%",
    "end_think": "end",
    "ans_start": "answer start",
    "ans_end": "answer end",
}
CONDITION_NAMES = {
    **{cut: POSITION_NAMES[cut] for cut in CUTS},
    "blind": "whole image",
    "evidence": "evidence only",
    "control": "other parts",
}
EMPTY = "–"

# The tables' reasons name columns, which suits someone who brings their own features.
_PLAIN = {
    r"no normal stop has (a_bbox|rvar|enrichment|drop_evidence)\w*(, \w+)*": "no evidence boxes",
    r"no normal stop has drop_\w*(, \w+)*": "no answer was blindfolded",
    r"(no normal stop has|the features have no column) reliance\w*(, \w+)*": (
        "reliance was not measured"
    ),
    r"no normal stop has v_(start|thinking|end_think)\w*(, \w+)*": "no response has reasoning",
    r"no run stopped normally": "no response ended normally",
    r"one class: ": "",
    r"no item is in Q1": "no confident answer looked",
    r"no item is in Q2": "no confident answer was blind",
}


def in_plain_words(row: Row) -> Row:
    reasons = {name: why for name, why in row.items() if name.endswith("reason") and why}
    for pattern, plain in _PLAIN.items():
        reasons = {name: re.sub(pattern, plain, why) for name, why in reasons.items()}
    return row | reasons


def listed(names: list[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def show(value: object, style: str = "") -> str:
    """`style` is a format such as `+.2f` or `.1%`, or `pp` for a fraction as percentage points."""
    if value is None:
        return EMPTY
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, int | float):
        return str(value)
    if style == "pp":
        value, style = 100 * value, "+.1f"
    elif not style:
        style = "," if isinstance(value, int) else ",.0f" if abs(value) >= 1000 else "#.3g"
    if isinstance(value, float):
        style = re.sub(r"^\+?", r"\g<0>z", style)  # no sign on what rounds to zero
    return format(value, style).removesuffix(".").replace("-", "−")


def estimate(row: Row, value: str, interval: str | None = None, style: str = "") -> str:
    """A value, followed by `<interval>_low` and `<interval>_high` where the row has them."""
    low, high = (row.get(f"{interval}_{end}") for end in ("low", "high"))
    bounds = "" if None in (low, high) else f" [{show(low, style)}, {show(high, style)}]"
    return show(row.get(value), style) + bounds
