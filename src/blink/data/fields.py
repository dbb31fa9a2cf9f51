"""One cell to one value, whether it arrives typed (JSON, Parquet) or as a spreadsheet's text."""

import ast
import math
import re
import warnings
from collections.abc import Mapping, ValuesView
from string import ascii_uppercase as LETTERS
from typing import Any, NamedTuple

from blink.data.formats.json_files import Number, parse_json
from blink.errors import BlinkError

MAX_PRECISION = 12
_LIST_SEPARATORS = ("|", "\n", ";", ", ", ",")
# An option that brings its own letter: "A. cat", "(b) dog", "C: 3", "D.4". Not "A.D. 79" or "A:B".
_LETTERED = re.compile(r"\(?([A-Za-z])(?:[.):]\s+|[.)](?![A-Z])|[、．：）]\s*)(\S.*)", re.DOTALL)
# What spreadsheets and pandas write where a value is lost.
_LOST = re.compile(r"#(N/A|VALUE!|REF!|DIV/0!|NAME\?|NUM!|NULL!|SPILL!|CALC!)|nan|NaN|NaT|<NA>")
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""


class Box(NamedTuple):
    """A rectangle on one of an item's own images, counted from 0."""

    image: int
    x0: float
    y0: float
    x1: float
    y1: float


def is_empty(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    if isinstance(value, list | tuple | dict):
        return not value
    return value is None or (isinstance(value, float) and math.isnan(value))


def as_text(value: Any) -> str | None:
    if is_empty(value):
        return None
    text = as_exact_text(value) or ""
    return re.sub(r"\r\n?", "\n", text).replace("\N{NO-BREAK SPACE}", " ").strip()


def as_given_text(value: Any) -> str | None:
    if (text := as_text(value)) and _LOST.fullmatch(text):
        raise BlinkError(f"{text!r} is what a spreadsheet or pandas writes for a lost value.")
    return text


def as_id(value: Any) -> str | None:
    """The JSON number 2.0 is the id 2. A text stays as it is."""
    return as_text(re.sub(r"\.0+$", "", value) if isinstance(value, Number) else value)


def as_exact_text(value: Any) -> str | None:
    """With every space and line break as it stands."""
    if not isinstance(value, str) and is_empty(value):
        return None
    if isinstance(value, list | tuple | set | Mapping | bytes):
        raise BlinkError(f"Expected text or a number, not {str(value)[:60]}.")
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    if not text.isascii() and re.search(r"[\ud800-\udfff]", text):
        raise BlinkError("It holds half of a Unicode character.")
    return text or None


def as_list(value: Any) -> list[Any]:
    """A list, a JSON or Python list in a cell, or values with a separator between them."""
    if is_empty(value):
        return []
    if not isinstance(value, str):
        value = value.tolist() if hasattr(value, "tolist") else value
        return list(value) if isinstance(value, list | tuple | range | ValuesView) else [value]
    text = as_text(value) or ""
    if isinstance(listed := literal(text), list):
        return listed
    separator = next((mark for mark in _LIST_SEPARATORS if mark in text), "|")
    unquoted = text.startswith("[") and text.find("]") in (-1, len(text) - 1)
    if unquoted or (separator == "," and re.search(r"\d,\d{3}\b", text)):
        raise BlinkError(f'{text[:60]!r} is not clearly a list. Write a | b, or ["a", "b"].')
    return text.removesuffix(separator).split(separator)


def literal(text: str) -> Any:
    """The value that JSON or a Python literal spells, or None. Nothing is ever run."""
    try:
        return parse_json(text)
    except ValueError, RecursionError:
        pass
    # NumPy prints ['a' 'b'], which Python would read as ['ab'].
    if re.fullmatch(rf"\[(?:(?:{_QUOTED})\s*)+\]", text):
        text = f"[{', '.join(re.findall(_QUOTED, text))}]"
    try:
        with warnings.catch_warnings(action="ignore"):  # LaTeX is full of unknown escapes
            value = ast.literal_eval(text)
    except ValueError, SyntaxError, TypeError, MemoryError, RecursionError:
        return None
    return ["None" if v is None else v for v in value] if isinstance(value, list) else value


def as_choices(value: Any) -> tuple[str, ...]:
    return read_choices(value)[0]


def read_choices(value: Any) -> tuple[tuple[str, ...], bool]:
    """The options without letters, and whether they came with them: "A. cat", or {"A": "cat"}."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value = spelled if isinstance(spelled := literal(value), Mapping) else value
    keyed = isinstance(value, Mapping)
    listed = _by_letter(value) if keyed else as_list(value)
    choices = tuple(as_text(option) or "" for option in listed)
    if "" in choices:
        place = choices.index("") + 1
        raise BlinkError(f'Option {place} is empty. For the word None, write "None".')
    if len(choices) == 1:
        raise BlinkError(f"{choices[0][:60]!r} is a single option. Put | between options.")
    bare = tuple(map(without_letter, choices, LETTERS, strict=False))
    if choices and len(bare) == len(choices) and all(bare):
        return bare, True
    return choices, keyed


def _by_letter(options: Mapping[Any, Any]) -> list[Any]:
    # In Parquet, every row has the letters of the longest.
    texts = {str(key).strip("(). ").upper(): t for key, t in options.items() if t is not None}
    if sorted(texts) != list(LETTERS[: len(texts)]):
        raise BlinkError(f"The options' keys must be A, B, C, …, not {', '.join(texts)[:60]}.")
    return [texts[letter] for letter in sorted(texts)]


def without_letter(option: str, letter: str) -> str:
    """Empty unless that letter is the option's label, which it is not in "(A) and (B)"."""
    found = _LETTERED.fullmatch(option)
    labelled = found and found[1].upper() == letter and not re.match(r"(and|or) |[,&]", found[2])
    return found[2] if found and labelled else ""


def as_precision(value: Any) -> int | None:
    if (text := as_text(value)) is None:
        return None
    whole = re.fullmatch(r"\+?(\d{1,2})([.,]0*)?([eE]\+?0+)?", text)
    if not whole or int(whole[1]) > MAX_PRECISION:
        raise BlinkError(f"{text!r} is not a count of decimal places from 0 to {MAX_PRECISION}.")
    return int(whole[1])


def as_boxes(value: Any) -> tuple[Box, ...]:
    """One box or a list. Each is [x0, y0, x1, y1], or {"image": N, "box": […]} for image N."""
    if is_empty(value):
        return ()
    listed = literal(as_text(value) or "") if isinstance(value, str) else value
    if listed == []:
        return ()
    several = isinstance(listed, list | tuple) and all(
        isinstance(entry, list | tuple | Mapping) for entry in listed
    )
    return tuple(_box(entry, value) for entry in (listed if several else [listed]))


def _box(entry: Any, written: Any) -> Box:
    try:
        number, corners = 1, entry
        if isinstance(entry, Mapping):
            number, corners = int(entry["image"]), entry["box"]
        if isinstance(corners, str):
            raise TypeError
        x0, y0, x1, y1 = map(float, corners)
    except (TypeError, ValueError, KeyError) as error:
        raise BlinkError(
            f'{str(written)[:60]} is not [[x0, y0, x1, y1], …] or {{"image": N, "box": […]}}.'
        ) from error
    if not (x0 < x1 and y0 < y1):
        raise BlinkError(
            f"The box [{x0:g}, {y0:g}, {x1:g}, {y1:g}] is inverted or empty. "
            "Give left, top, right, bottom, not a width and height."
        )
    return Box(number - 1, x0, y0, x1, y1)
