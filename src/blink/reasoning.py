"""Where a response's reasoning ends. The spans and the grader both split it here."""

from typing import NamedTuple

Tags = tuple[str, str]
"""The marks that open and close the reasoning."""

THINK: Tags = ("<think>", "</think>")
ANSWER_MARKERS = ("<answer>", "</answer>", "<|begin_of_box|>", "<|end_of_box|>")
"""Text that frames an answer without being part of it."""


class Split(NamedTuple):
    """The reasoning is text[:end], and the answer text[start:]."""

    end: int
    start: int
    closed: bool
    """Whether the text itself ended the reasoning."""
    tags: Tags


def split(text: str, tags: Tags | None = None, prompt: str = "") -> Split:
    """`prompt` is the text before the response, whose end may have opened the reasoning."""
    opening, closing = tags = tags or THINK
    if (close := text.find(closing)) >= 0:
        return Split(close, close + len(closing), True, tags)
    if prompt.rstrip().endswith(opening) or text.lstrip().startswith(opening):
        return Split(len(text), len(text), False, tags)
    return Split(0, 0, False, tags)
