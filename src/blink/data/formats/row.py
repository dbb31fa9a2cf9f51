"""A row of a user's file, whatever its format."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple


class FileRow(NamedTuple):
    number: int
    """The row as a spreadsheet numbers it, the line of a JSON Lines file, or else from 1."""
    fields: dict[str, Any]
    """By `column_name`. Numbers in a text file stay text, exactly as they were written."""
    fault: str | None = None
    """Why the row could not be split into fields, which are then empty."""
    separator: str | None = None
    """What stood between the cells, in a spreadsheet. There, a list can only be written as text."""


@lru_cache(maxsize=1024)
def column_name(heading: str) -> str:
    """`Response Key`, `response-key` and `responseKey` all name response_key."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)
    return "_".join(re.findall(r"[^\W_]+", words)).casefold()


def file_row(
    number: int, cells: Iterable[tuple[str, Any]], separator: str | None = None
) -> FileRow:
    fields: dict[str, Any] = {}
    for heading, value in cells:
        name = column_name(heading)
        if name in fields:
            return FileRow(number, {}, f"Two columns are named {name}.")
        if name:
            fields[name] = value
    return FileRow(number, fields, separator=separator)
