"""Appendix A.4 of the paper, faults included. It is here for replication."""

import re
from collections.abc import Sequence
from decimal import Decimal

TAIL = 300

_INTEGER = re.compile(r"-?\d+")
_LETTER = re.compile(r"\b[A-D]\b")


def normalised(text: str) -> str:
    """A.4 does not define this. Here: lower case, single spaces, no punctuation at the ends."""
    return " ".join(text.lower().split()).strip(" .,;:!?\"'")


def same_text(text: str, reference: str) -> bool:
    return normalised(text) == normalised(reference) != ""


def is_right(text: str, reference: str) -> bool:
    """The path without choices: equal integers if both sides have one, or else equal text."""
    given, expected = last_integer(text), last_integer(reference)
    if given and expected:
        return Decimal(given) == Decimal(expected)
    return same_text(text, reference)


def last_integer(text: str) -> str | None:
    """From the last non-empty line, or else from the last 300 characters. 1.2 gives 2."""
    last_line = text.rstrip().rpartition("\n")[2]
    found = _INTEGER.findall(last_line) or _INTEGER.findall(text[-TAIL:])
    return found[-1] if found else None


def last_option(text: str, choices: Sequence[str]) -> int | None:
    """The last letter A to D, or else the option whose text appears latest."""
    if letters := _LETTER.findall(text[-TAIL:]) or _LETTER.findall(text):
        return "ABCD".index(letters[-1])
    text = normalised(text)
    places = [text.rfind(option) if option else -1 for option in map(normalised, choices)]
    return places.index(max(places)) if max(places) >= 0 else None
