"""JSON Lines, and JSON documents that hold a table."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from blink.data.formats.row import FileRow, file_row
from blink.errors import BlinkError


class Number(str):
    """A JSON number as it was written: an answer of 1.50 is not 1.5."""

    __slots__ = ()


def parse_json(text: str) -> Any:
    """NaN is null."""
    return json.loads(text, parse_int=Number, parse_float=Number, parse_constant=lambda _: None)


def json_rows(path: Path) -> Iterator[FileRow]:
    with path.open(encoding="utf-8-sig") as file:
        filled = filter(None, map(str.strip, file))
        first, second = next(filled, ""), next(filled, "")
        # Both kinds are saved under both suffixes. A broken first line is a row's fault.
        if first.startswith("[") or first == "{":
            is_document = True
        else:
            has_lines = second and isinstance(_attempt(first), Mapping)
            is_document = path.suffix.lower() == ".json" and bool(first) and not has_lines
        file.seek(0)
        yield from _document(path, file.read()) if is_document else _lines(file)


def _attempt(text: str) -> Any:
    try:
        return parse_json(text)
    except (ValueError, RecursionError) as error:
        return error


def _lines(lines: Iterable[str]) -> Iterator[FileRow]:
    for number, line in enumerate(lines, 1):
        if not (line := line.strip().lstrip("\ufeff")):
            continue
        if isinstance(value := _attempt(line), Mapping):
            yield file_row(number, value.items())
        else:
            cause = f" ({value.msg})" if isinstance(value, json.JSONDecodeError) else ""
            yield FileRow(number, {}, f"Each line must hold one whole JSON object{cause}.")


def _document(path: Path, text: str) -> Iterator[FileRow]:
    if isinstance(document := _attempt(text), Exception):
        raise BlinkError(f"{path} is neither JSON nor one JSON object on each line: {document}")
    for number, value in enumerate(_table(document), 1):
        if isinstance(value, Mapping):
            yield file_row(number, value.items())
        else:
            yield FileRow(number, {}, "Each entry must be a JSON object.")


def _table(document: Any) -> list[Any]:
    """The rows of [row, …], {"data": [row, …]}, {key: row, …}, or pandas' {column: {0: cell}}."""
    if not isinstance(document, Mapping):
        return document if isinstance(document, list) else [document]
    for wrapper in ("data", "items", "rows", "questions", "annotations"):
        if isinstance(document.get(wrapper), list):
            return list(document[wrapper])
    parts = list(document.values())
    if not all(isinstance(part, Mapping) for part in parts):
        return [document]
    if parts and all(key.isdigit() for key in parts[0]):
        return [{name: cells.get(key) for name, cells in document.items()} for key in parts[0]]
    return parts
