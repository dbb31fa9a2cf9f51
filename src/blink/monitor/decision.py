"""What a monitor says of one answer."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

ENDING = ("skipped", "termination", "parsed")
"""The columns that say whether there is an answer to judge."""


@dataclass(frozen=True)
class Decision:
    probability: float | None
    """That the answer is right. None if the monitor cannot tell."""
    accept: bool
    reason: str


def without_answer(row: Mapping[str, Any]) -> Decision | None:
    """The decision of every monitor on a run that gave no answer. None if it gave one."""
    if row["termination"] is None:
        why = f": {row['skipped']}" if row.get("skipped") else ""
        return Decision(None, False, f"the model gave no response{why}")
    if row["termination"] != "normal_stop":
        return Decision(0.0, False, "the response was cut off at the token limit")
    if row.get("parsed") is False:
        return Decision(0.0, False, "no answer could be read from the response")
    return None
