"""A question asked from Python, read by the same rules as a row of an items file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from PIL.Image import Image

from blink.data import fields
from blink.data.messages import as_prompt
from blink.data.pictures import take_picture
from blink.data.prompts import (
    MAX_PICTURES,
    Turn,
    build_prompt,
    exact_prompt,
    number_marks,
    prompt_key,
    wording,
)
from blink.data.settings import PromptSettings
from blink.errors import BlinkError


@dataclass(frozen=True)
class Question:
    text: str
    """What was asked, without hint and options, for showing to a person."""
    texts: tuple[str, ...]
    """The user's turn is texts[0], pictures[0], texts[1], …, texts[-1]."""
    pictures: tuple[Image, ...]
    """Upright and in RGB, in the order that the prompt shows them."""
    picture_keys: tuple[str, ...]
    picture_order: tuple[int, ...]
    """Which of the given images each picture is, from 0."""
    choices: tuple[str, ...] = ()
    precision: int | None = None
    system: str | None = None

    @property
    def prompt_key(self) -> str:
        return prompt_key(self.texts, self.picture_keys, self.system)

    @classmethod
    def of(
        cls,
        images: Any,
        question: Any,
        choices: Any = None,
        precision: Any = None,
        templates: PromptSettings = PromptSettings(),  # noqa: B008 (frozen)
        answer_type: str | None = None,
    ) -> Self:
        """`images` is a path, a PIL image, an array, a file's bytes, or a list of them."""
        if not isinstance(question, str) or not question.strip():
            raise BlinkError(f"question: Expected some text, not {question!r:.60}.")
        given = _named("images", _pictures, images)
        places = _named("precision", fields.as_precision, precision)
        options = _named("choices", fields.as_choices, choices)
        text = _named("question", fields.as_text, question) or ""
        text, *marked = number_marks([text, *options], len(given))
        turn = build_prompt(text, len(given), marked, places, templates, answer_type)
        return cls._laid_out(text, turn, given, tuple(marked), places, None)

    @classmethod
    def exact(cls, images: Any, prompt: Any, choices: Any = None, precision: Any = None) -> Self:
        """`prompt` is the user's whole turn: a text, or chat messages, which may hold the images.

        No template is applied, so `choices` and `precision` only say how to read the answer.
        """
        asked = _named("prompt", as_prompt, prompt)
        given = _named("images", _pictures, asked.pictures if images is None else images)
        places = _named("precision", fields.as_precision, precision)
        options = _named("choices", fields.as_choices, choices)
        turn = exact_prompt(asked.user or "", len(given))
        return cls._laid_out(wording(turn), turn, given, options, places, asked.system)

    @classmethod
    def _laid_out(
        cls,
        text: str,
        turn: Turn,
        given: Sequence[tuple[str, Image]],
        choices: tuple[str, ...],
        precision: int | None,
        system: str | None,
    ) -> Self:
        keys, pictures = zip(*(given[index] for index in turn.order), strict=True)
        order = tuple(turn.order)
        return cls(text, tuple(turn.texts), pictures, keys, order, choices, precision, system)


def _pictures(images: Any) -> list[tuple[str, Image]]:
    listed = images if isinstance(images, list | tuple) else [images]
    if images is None or not 0 < len(listed) <= MAX_PICTURES:
        raise BlinkError(f"A question needs at least one picture, and at most {MAX_PICTURES}.")
    return [take_picture(source) for source in listed]


def _named[T](argument: str, parse: Callable[[Any], T], value: Any) -> T:
    try:
        return parse(value)
    except BlinkError as error:
        raise BlinkError(f"{argument}: {error}") from error
