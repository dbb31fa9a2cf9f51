"""Reference answers, from a cell to the texts that the grader takes."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from string import ascii_uppercase as LETTERS
from typing import Any

from blink.data.fields import as_given_text, as_list, as_text, literal, without_letter
from blink.errors import BlinkError


def as_answers(value: Any, *, is_list: bool = False, in_sheet: bool = False) -> tuple[str, ...]:
    """A list holds alternatives, unless the answer itself `is_list`. The text "[3, 8]" is one.

    A spreadsheet has only text, so there a list of quoted texts holds alternatives too.
    """
    if in_sheet and not is_list and isinstance(value, str) and value.startswith("["):
        listed = literal(value)
        if isinstance(listed, list) and listed and all(type(entry) is str for entry in listed):
            value = listed
    if not isinstance(value, list):
        answer = as_given_text(value)
        return (_untagged(answer),) if answer else ()
    if is_list and value and not all(isinstance(entry, list) for entry in value):
        value = [value]
    return tuple(filter(None, map(_alternative, value)))


def listed_answers(value: Any) -> Any:
    """A cell of the `answers` column, which is always a list. A comma is part of an answer."""
    if not isinstance(value, str):
        return value
    listed = literal(value)
    return listed if isinstance(listed, list) else (as_given_text(value) or "").split("|")


def _alternative(entry: Any) -> str | None:
    if isinstance(entry, list):
        return f"[{', '.join(as_text(part) or '' for part in entry)}]"
    if isinstance(entry, Mapping) and "answer" in entry:  # as VQA stores each annotator's
        entry = entry["answer"]
    return as_text(entry)


def _untagged(answer: str) -> str:
    """Training sets write the reference as the model should: <think>…</think><answer>3</answer>."""
    _, tag, inside = answer.rpartition("<answer>")
    return (tag and inside.partition("</answer>")[0].strip()) or answer


def option_of(answer: str, choices: Sequence[str], *, letter_first: bool = False) -> str:
    """The option that has this text or, failing that, this letter."""
    if letter_first and (option := by_letter(answer, choices)):
        return option
    if answer in choices:
        return answer
    alike = {option for option in choices if _folded(option) == _folded(answer)}
    if len(alike) == 1:
        return alike.pop()
    if option := by_letter(answer.upper(), choices):
        return option
    for letter, option in zip(LETTERS, choices, strict=False):
        if without_letter(answer, letter) == option:
            return option
    raise BlinkError(
        f"{answer[:60]!r} is neither the text nor the letter of a choice: "
        + " | ".join(choices)[:200]
    )


def by_letter(answer: str, choices: Sequence[str]) -> str | None:
    letter = re.fullmatch(r"\(?([A-Z])[.)]?", answer)
    return dict(zip(LETTERS, choices, strict=False)).get(letter[1]) if letter else None


def by_index(value: Any, choices: Sequence[str]) -> tuple[str, ...]:
    numbered = {str(index): option for index, option in enumerate(choices)}
    indices = [as_text(entry) for entry in as_list(value)]
    if unknown := [index for index in indices if index not in numbered]:
        raise BlinkError(
            f"{unknown[0]!r} is not the place of one of {len(choices)} choices, from 0."
        )
    return tuple(numbered[str(index)] for index in indices)


def refuse_decimal_comma(answer: str, separator: str, precision: int | None) -> None:
    """Where 1.5 is written 1,5, a spreadsheet saves it so, and separates cells with semicolons."""
    if not re.fullmatch(r"[-+−]?\d[\d.]*,\d+ ?%?", answer):
        return
    thousands = re.fullmatch(r"[-+−]?[1-9]\d{0,2},\d{3}", answer)
    if not thousands or separator == ";" or precision:
        raise BlinkError(
            f"The comma in {answer!r} is ambiguous. "
            "Write a decimal as 1.5, thousands as 1250 and a list as [1, 5]."
        )


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())
