"""From a question to the user's turn: hint, question, lettered choices and pictures (A.2)."""

import re
from collections.abc import Sequence
from string import ascii_uppercase as LETTERS
from typing import NamedTuple

from blink.data.settings import Hints, PromptSettings
from blink.errors import BlinkError
from blink.files import digest

MAX_CHARACTERS = 100_000
MAX_PICTURES = 64
ANSWER_TYPES = ("integer", "list", "pictured_choice")
MENTION = re.compile(r"<image (\d{1,6})>")
_OTHER_MENTION = re.compile(r"<image_?(\d{1,6})>")  # <image_1>, <image2>
_BARE = "<image>"


class Turn(NamedTuple):
    """The user's turn is texts[0], pictures[order[0]], texts[1], …, texts[-1]."""

    texts: list[str]
    order: list[int]


def build_prompt(
    question: str,
    pictures: int,
    choices: Sequence[str] | None = None,
    precision: int | None = None,
    templates: PromptSettings = PromptSettings(),  # noqa: B008 (frozen)
    answer_type: str | None = None,
) -> Turn:
    """`<image N>` becomes the Nth picture, and pictures that are never named come first.

    `answer_type` picks the hint where choices and precision cannot: "integer" or "list". With
    "pictured_choice" the options are in the picture, so the text leaves them out.
    """
    choices = choices or ()
    if len(choices) > len(LETTERS):
        raise BlinkError(f"There are {len(choices)} options, and the limit is {len(LETTERS)}.")
    if len(question) + sum(map(len, choices)) > MAX_CHARACTERS:
        raise BlinkError(f"The question and options exceed {MAX_CHARACTERS:,} characters.")
    question, *choices = number_marks([question, *choices], pictures)
    hint, block = _free_hint(templates.hints, precision, answer_type), ""
    if choices and answer_type == "pictured_choice":
        hint = templates.hints.choice
    elif choices:
        options = (
            _fill(templates.option, letter=letter, text=text)
            for letter, text in zip(LETTERS, choices, strict=False)
        )
        hint, block = templates.hints.choice, _fill(templates.choices, options="\n".join(options))
    text = _fill(templates.layout, hint=hint, question=question, choices=block)
    return _place_pictures(text, pictures)


def exact_prompt(text: str, pictures: int) -> Turn:
    """The text as it stands. Beside `<image>`, a numbered mark is text, as it is to a trainer."""
    if len(text) > MAX_CHARACTERS:
        raise BlinkError(f"The prompt exceeds {MAX_CHARACTERS:,} characters.")
    if _BARE not in text:
        return _place_pictures(_OTHER_MENTION.sub(r"<image \1>", text), pictures)
    [text] = _one_mark_each([text], pictures)
    return _within_limit(Turn(text.split(_BARE), list(range(pictures))))


def prompt_key(texts: Sequence[str], pictures: Sequence[str], system: str | None = None) -> str:
    """A digest of all that a model sees of an item, given its pictures' keys in prompt order."""
    return digest([texts, pictures, system] if system else [texts, pictures])


def wording(turn: Turn) -> str:
    """A turn as a question: with numbered marks, but for the pictures that come first."""
    text = turn.texts[0]
    for index, after in zip(turn.order, turn.texts[1:], strict=True):
        text += (f"<image {index + 1}>" if text.strip() else "") + after
    return text.strip()


def number_marks(texts: Sequence[str], pictures: int) -> list[str]:
    """A question and its options, with each way of marking a picture written as `<image N>`.

    Bare `<image>` marks take the pictures in turn. Beside a numbered mark they are text.
    """
    texts = [_OTHER_MENTION.sub(r"<image \1>", text) for text in texts]
    if any(map(MENTION.search, texts)) or not any(_BARE in text for text in texts):
        return texts
    question, *options = _one_mark_each(texts, pictures)
    # Marks that all lead the question say "pictures first", so the hint must not precede them.
    if leading := re.match(rf"(?:{_BARE}\s*){{{pictures}}}(?=\S)", question):
        return [question[leading.end() :], *options]
    numbers = iter(range(1, pictures + 1))
    return [re.sub(_BARE, lambda _: f"<image {next(numbers)}>", t) for t in (question, *options)]


def _one_mark_each(texts: Sequence[str], pictures: int) -> list[str]:
    """A single mark stands for all the pictures."""
    marks = sum(text.count(_BARE) for text in texts)
    if marks not in (1, pictures):
        raise BlinkError(
            f"The text has {marks} <image> marks for {pictures} picture{'s' * (pictures != 1)}. "
            "Give each picture one mark, or write <image 1>, <image 2>, …"
        )
    return [text.replace(_BARE, _BARE * (pictures // marks)) for text in texts]


def _free_hint(hints: Hints, precision: int | None, answer_type: str | None) -> str:
    if answer_type == "list":
        return hints.list
    if precision:
        return _fill(hints.decimal, places=f"{precision} decimal place{'s' * (precision > 1)}")
    return hints.integer if precision == 0 or answer_type == "integer" else hints.open


def _fill(template: str, **fields: str) -> str:
    """One pass over the template alone, so braces in a question or a LaTeX hint stay text."""
    return re.sub(r"\{(\w+)\}", lambda found: fields.get(found[1], found[0]), template)


def _place_pictures(text: str, pictures: int) -> Turn:
    parts = MENTION.split(text)
    named = [int(number) - 1 for number in parts[1::2]]
    for index in named:
        if not 0 <= index < pictures:
            raise BlinkError(f"The text names <image {index + 1}>, but the item has {pictures}.")
    unnamed = sorted(set(range(pictures)) - set(named))
    return _within_limit(Turn([""] * len(unnamed) + parts[::2], unnamed + named))


def _within_limit(turn: Turn) -> Turn:
    if len(turn.order) > MAX_PICTURES:
        raise BlinkError(f"The prompt shows more than {MAX_PICTURES} pictures.")
    return turn
