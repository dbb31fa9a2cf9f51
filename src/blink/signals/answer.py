"""Which token carries the answer: in "Answer: B" it is the last one, and `ans_start` is not it."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from string import ascii_uppercase as LETTERS

_ANNOUNCEMENT = re.compile(r"answer|boxed|答案", re.IGNORECASE)  # as in "The answer is"


def answer_token(pieces: Sequence[str], answer: str, choices: Sequence[str] | None) -> int | None:
    """The piece in which `answer` begins: its first mention after the last announcement of it.

    None if the pieces put it in other words than the grader does.
    """
    text = "".join(pieces)
    if choices:
        option = dict(zip(LETTERS, choices, strict=False)).get(answer, "")
        mentions = _mentions(answer, text) or _mentions(option, text, re.IGNORECASE)
    else:
        mentions = _mentions(answer, text, re.IGNORECASE)
    if not mentions:
        return None
    announced = [found.end() for found in _ANNOUNCEMENT.finditer(text, 0, mentions[-1])]
    first = next(place for place in mentions if place >= max(announced, default=0))
    return bisect_right(list(accumulate(map(len, pieces))), first)


def _mentions(words: str, text: str, flags: int = 0) -> list[int]:
    """Where the words stand alone: "7" does in "it is 7.", but not in "17" or "7.5"."""
    alone = rf"(?<![A-Za-z0-9])(?<!\d\.){re.escape(words)}(?![A-Za-z0-9]|\.\d)"
    return [found.start() for found in re.finditer(alone, text, flags)] if words else []
