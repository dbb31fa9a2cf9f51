"""Responses that a user brings, with the user's own verdicts and rewards."""

import math
import re
from array import array
from collections.abc import Collection
from typing import Any, NamedTuple

from blink.data.fields import as_exact_text, as_text, is_empty, literal
from blink.data.messages import as_messages, first_exchange
from blink.errors import BlinkError

_VERDICTS = {
    **dict.fromkeys(["true", "yes", "1", "1.0"], True),
    **dict.fromkeys(["false", "no", "0", "0.0"], False),
}


class Rollout(NamedTuple):
    row: int
    text: str | None
    token_ids: array[int] | None
    correct: bool | None
    reward: float | None


def as_responses(value: Any, several: bool) -> list[str]:
    """Texts, exactly as they stand. Only a cell known to hold `several` can spell a list."""
    if several and isinstance(value, str) and isinstance(listed := literal(value), list):
        value = listed
    if not isinstance(value, list):
        return [text] if (text := as_exact_text(value)) else []
    texts = [_response(entry) for entry in ([value] if as_messages(value) else value)]
    if "" in texts:
        raise BlinkError(f"Response {texts.index('') + 1} is empty.")
    return texts


def _response(entry: Any) -> str:
    if not isinstance(entry, list):
        return as_exact_text(entry) or ""
    exchange = first_exchange(entry)
    if exchange.goes_on:
        raise BlinkError("A response is one message from the assistant.")
    return exchange.assistant or ""


def as_token_ids(value: Any) -> list[array[int]]:
    """One list of ids, or a list of them."""
    if not (listed := _spelled(value)):
        return []
    try:
        responses = listed if isinstance(listed[0], list) else [listed]
        ids = [array("i", (int(i) if isinstance(i, str) else i for i in r)) for r in responses]
        if not all(response and min(response) >= 0 for response in ids):
            raise ValueError
    except (TypeError, ValueError, OverflowError) as error:
        raise BlinkError(f"{str(value)[:60]} is not a list of token ids.") from error
    return ids


def as_verdicts(value: Any) -> list[bool | None]:
    texts = [as_text(entry) for entry in _spelled(value)]
    if unknown := [text for text in texts if text and text.lower() not in _VERDICTS]:
        raise BlinkError(
            f"{unknown[0][:60]!r} is neither true nor false. A score goes in `reward`."
        )
    return [_VERDICTS[text.lower()] if text else None for text in texts]


def as_rewards(value: Any) -> list[float | None]:
    try:
        rewards = [None if is_empty(entry) else float(entry) for entry in _spelled(value)]
        if not all(math.isfinite(reward or 0) for reward in rewards):
            raise ValueError
    except (TypeError, ValueError) as error:
        raise BlinkError(f"{str(value)[:60]!r} is not a number, such as 0.5.") from error
    return rewards


def _spelled(value: Any) -> list[Any]:
    """A value, a list, or a list as JSON, Python or NumPy prints it."""
    if isinstance(value, str) and re.fullmatch(r"\s*\[.*\]\s*", value, re.DOTALL):
        listed = literal(value)
        return listed if isinstance(listed, list) else value.strip()[1:-1].split()
    return [] if is_empty(value) else value if isinstance(value, list) else [value]


def evident_threshold(rewards: Collection[float]) -> float | None:
    """The least reward of a right response, if the rewards are plainly verdicts."""
    return 1.0 if set(rewards) <= {0, 1} or set(rewards) <= {-1, 1} else None
