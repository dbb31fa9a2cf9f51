"""Where a response's reasoning ends and its answer stands. Spans and grading both ask here."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from blink.errors import BlinkError

Tags = tuple[str, str]
"""The marks that open and close the reasoning. Letter case does not count."""

COMMON_TAGS: tuple[Tags, ...] = (
    ("<think>", "</think>"),  # Qwen, GLM, InternVL and most fine-tunes
    ("<thinking>", "</thinking>"),
    ("<reasoning>", "</reasoning>"),  # LLaVA-CoT writes it in capitals
    ("<reason>", "</reason>"),
    ("<thought>", "</thought>"),
    ("◁think▷", "◁/think▷"),  # Kimi-VL
    ("<|channel>thought", "<channel|>"),  # Gemma 4
    ("[THINK]", "[/THINK]"),  # Magistral
    ("<seed:think>", "</seed:think>"),  # Seed
    ("<|begin_of_thought|>", "<|end_of_thought|>"),  # OpenThoughts
    ("<|START_THINKING|>", "<|END_THINKING|>"),  # Command A
    ("Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]"),  # Apriel
)
ANSWER_TAG = "(?:answer|final[_ ]answer|conclusion)"
"""The names of the tags that hold an answer, as a regular expression."""
ANSWER_MARKERS = re.compile(
    rf"</?(?:{ANSWER_TAG}|solution|output|response)>|<\|(?:begin|end)_of_(?:box|solution)\|>"
    r"|<\|(?:start|end)_(?:response|text)\|>|\[END FINAL RESPONSE\]",
    re.I,
)
"""Text that frames an answer without being part of it: `</answer>`, `<|begin_of_box|>`."""

# An answer tag that is used, not talked about as in "I will put it in <answer> tags".
_TAGGED_ANSWER = re.compile(
    # "… make five. <answer>5": it starts a line or a sentence.
    rf"(?:^|[.!?:。>]) {{0,4}}(?P<starts><{ANSWER_TAG}>)(?=\s*+(?!</{ANSWER_TAG}>)\S)"
    # "… so it is <answer>5</answer>.": it ends the text.
    rf"|(?P<ends><{ANSWER_TAG}>)(?=\s*+[^<]++</{ANSWER_TAG}>\W*+\Z)",
    re.I | re.M,
)
# A model that has not learnt to stop goes on to ask itself: "</answer>Human: How many …".
_NEXT_TURN = re.compile(rf"(</{ANSWER_TAG}>\s*+)(?:Human|User|Question):", re.I)
_LAST_WORDS = re.compile(
    # "Therefore it is $\boxed{5}$."
    r"\\boxed ?\{(?!\})(?:(?!\. ).){1,200}\}[\s$*.。\\\])]*+\Z"
    # "Final answer: 5", on a line of its own.
    r"|(?<=\n)[ *#]{0,6}(?:(?:final )?answer|答案)\**[:：]\s*+(?:(?!\. )[^\n?]){1,40}\s*+\Z",
    re.I,
)


class Split(NamedTuple):
    """The reasoning is text[:end], and the answer text[start:stop]."""

    end: int
    start: int
    stop: int
    closed: bool
    """Whether a closing tag ended the reasoning."""
    tags: Tags


def split(
    text: str, tags: Sequence[str] | None = None, prompt: str = "", finished: bool = True
) -> Split:
    """Without `tags`, they are whichever of COMMON_TAGS the response uses.

    `prompt` is the text before the response, whose end may have opened the reasoning.
    A response that is not `finished` was cut off at a token limit.
    """
    known = COMMON_TAGS if tags is None else (checked(tags),)
    if next_turn := _NEXT_TURN.search(text):
        text = text[: next_turn.end(1)]
    opened = _opened(known, text, prompt)
    used = _closed(known, text, opened) or opened or _mentioned(known, text) or known[0]
    marks = list(any_of({*used, *(opened or ())}).finditer(text))
    stops = [*(mark.start() for mark in marks), len(text)]
    after_closing = [
        Split(mark.start(), mark.end(), stop, True, used)
        for mark, stop in zip(marks, stops[1:], strict=True)
        if mark[0].lower() == used[1].lower()
    ]
    if answered := _likeliest(after_closing, text):
        return answered
    if finished and (place := _unannounced(text, marks, reasons=bool(opened or marks))):
        return Split(place[0], *place, bool(after_closing), used)
    answers_first = not opened and marks and marks[0][0].lower() == used[0].lower()
    if after_closing and not answers_first:
        return after_closing[-1]
    if opened:
        return Split(len(text), len(text), len(text), False, used)
    return Split(0, 0, stops[0], False, used)


def answer_part(text: str, tags: Sequence[str] | None = None) -> str:
    """The text to grade. A response that never left its reasoning has none."""
    found = split(text, tags)
    return text[found.start : found.stop].strip()


def checked(tags: Sequence[str]) -> Tags:
    """The user's own tags, without the whitespace around them."""
    marks = [tag.strip() for tag in tags if isinstance(tag, str)]
    pair = not isinstance(tags, str) and len(tags) == len(marks) == 2
    if not pair or not all(marks) or marks[0].lower() == marks[1].lower():
        raise BlinkError(
            f"Reasoning tags are two different marks, as in ['<plan>', '</plan>'], not {tags!r}."
        )
    return marks[0], marks[1]


def any_of(marks: Iterable[str]) -> re.Pattern[str]:
    """The longer mark goes first, since END THOUGHT holds THOUGHT."""
    return re.compile("|".join(map(re.escape, sorted(marks, key=lambda m: (-len(m), m)))), re.I)


def _opened(known: Sequence[Tags], text: str, prompt: str) -> Tags | None:
    """The tags of reasoning that is open from the response's first word."""
    before, after = prompt.rstrip().lower(), text.lstrip().lower()
    for tags in known:
        opening, closing = (tag.lower() for tag in tags)
        if after.startswith(opening) or (before.endswith(opening) and not before.endswith(closing)):
            return tags
    return None


def _closed(known: Sequence[Tags], text: str, opened: Tags | None) -> Tags | None:
    """The tags whose closing mark ends the reasoning. Models mix them: <thinking> … </think>."""
    text = text.lower()
    if opened and opened[1].lower() in text:
        return opened
    for opening, closing in known:
        before, found, _ = text.partition(closing.lower())
        nested = opened and opening.lower() in before
        if found and not nested:
            return opening, closing
    return None


def _mentioned(known: Sequence[Tags], text: str) -> Tags | None:
    text = text.lower()
    return next((tags for tags in known if tags[0].lower() in text), None)


def _likeliest(splits: list[Split], text: str) -> Split | None:
    """Of the stretches that follow a closing tag: the last tagged answer, or the last with words.

    So a model that closes too early and thinks on is read to its end, and a tag that strays
    after the answer hides nothing.
    """
    stretches = [(found, text[found.start : found.stop].strip()) for found in splits]
    filled = [(found, part) for found, part in stretches if ANSWER_MARKERS.sub("", part).strip()]
    tagged = [found for found, part in filled if _TAGGED_ANSWER.match(part)]
    return tagged[-1] if tagged else filled[-1][0] if filled else None


def _unannounced(text: str, marks: list[re.Match[str]], reasons: bool) -> tuple[int, int] | None:
    """The place of an answer that no closing tag leads to: in its own tags, or the last words."""
    starts = [0, *(mark.end() for mark in marks)]
    stops = [*(mark.start() for mark in marks), len(text)]
    stretches = [(a, b) for a, b in zip(starts, stops, strict=True) if text[a:b].strip()]
    for start, stop in reversed(stretches):
        if tag := _TAGGED_ANSWER.search(text[start:stop]):
            return start + tag.start("starts" if tag["starts"] else "ends"), stop
    if reasons and stretches:  # An answer with more reasoning after it was only a guess.
        start, stop = stretches[-1]
        if last := _LAST_WORDS.search(text, start, stop):
            return last.start(), stop
    return None
