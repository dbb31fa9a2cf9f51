"""CSV, TSV and Excel files, as people and spreadsheets save them."""

import csv
import re
from codecs import BOM_UTF8
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime, time
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple
from uuid import uuid4
from zipfile import BadZipFile

from blink.data.formats.row import FileRow, column_name, file_row
from blink.errors import BlinkError

_SEPARATORS = ",;\t|"
_TITLE_LINES = 50
_LONGEST_HEADER = 100_000
_LONGEST_EXCEL_CELL = 32_767
_BASE64 = re.compile(r"[A-Za-z0-9+/]{256}")


class Header(NamedTuple):
    """How to know the header among title lines, and what its columns ask of the cells."""

    required: Collection[str]
    one_of: Collection[str]
    exact: Collection[str]


def _best_header(path: Path, candidates: Iterable[list[str]], wanted: Header) -> int:
    """The first of the candidates that have every required name and the most of `one_of`."""
    missing = set(wanted.required)
    widest: list[str] = []
    best, most = None, 0 if wanted.one_of else -1
    for index, cells in enumerate(candidates):
        names = set(map(column_name, cells))
        absent, known = set(wanted.required) - names, len(names.intersection(wanted.one_of))
        if not absent and known > most:
            best, most = index, known
        if best is not None and (most >= 3 or not wanted.one_of):
            break
        missing = min(missing, absent, key=len)
        widest = max(widest, [cell.strip()[:30] for cell in cells if cell.strip()], key=len)
    if best is None:
        names_wanted = ", ".join(sorted(missing)) or " or ".join(islice(wanted.one_of, 4))
        raise BlinkError(
            f"{path} has no header row with a column named {names_wanted}. "
            f"Its columns are: {', '.join(widest[:40]) or 'none'}."
        )
    return best


def text_rows(path: Path, wanted: Header) -> Iterator[FileRow]:
    csv.field_size_limit(2**31 - 1)
    with path.open("rb", buffering=1 << 20) as file:
        lines = _lines(file)
        top = list(islice(lines, _TITLE_LINES))
        candidates = (_split(line, separator) for line in top for separator in _SEPARATORS)
        start, which = divmod(_best_header(path, candidates, wanted), len(_SEPARATORS))
        separator = _SEPARATORS[which]
        header = [cell.strip() for cell in _split(top[start], separator)]
        exact = {place for place, name in enumerate(header) if column_name(name) in wanted.exact}
        # A space before a cell is padding, unless that cell may be a text that starts with one.
        padded = not exact or f"{separator} " in top[start]
        rows = _cells(chain(top[start + 1 :], lines), separator, padded)
        overlong, shortest, number = [], None, start + 1
        try:
            for number, raw in enumerate(rows, start + 2):
                cells = [cell if place in exact else cell.strip() for place, cell in enumerate(raw)]
                if not any(map(str.strip, cells)) or cells == header:
                    continue
                shortest = min(shortest or len(cells), len(cells))
                if any(cells[len(header) :]):
                    yield _too_long(number, len(cells), len(header), separator)
                    continue
                if len(cells) > len(header):
                    overlong.append((number, len(cells)))
                cells += [""] * (len(header) - len(cells))
                yield file_row(number, zip(header, cells, strict=False), separator)
        except csv.Error as error:
            raise BlinkError(
                f"{path}, row {number + 1}: {error}. A cell that holds a quotation mark "
                'must be wrapped in "…", with the mark doubled.'
            ) from error
    # An unquoted separator shifts every later cell, so one long row is a fault even if it ends
    # in empty cells. A separator at the end of every row is only a habit.
    for number, length in overlong:
        if length != shortest:
            yield _too_long(number, length, len(header), separator)


def _lines(file: BinaryIO) -> Iterator[str]:
    """As text mode gives them with `newline=""`, but three times as fast on long lines."""
    if file.read(len(BOM_UTF8)) != BOM_UTF8:
        file.seek(0)
    for line in file:
        has_bare_return = line.find(b"\r", 0, -2 if line.endswith(b"\r\n") else -1) >= 0
        yield from map(bytes.decode, line.splitlines(keepends=True) if has_bare_return else [line])


def _split(line: str, separator: str) -> list[str]:
    short = line if len(line) <= _LONGEST_HEADER else ""
    return next(csv.reader([short], delimiter=separator, skipinitialspace=True))


def _too_long(number: int, cells: int, header: int, separator: str) -> FileRow:
    advice = f'Wrap a cell that holds {separator!r} in "…".'
    return FileRow(number, {}, f"It has {cells} cells and the header has {header}. {advice}")


def _cells(lines: Iterable[str], separator: str, padded: bool) -> Iterator[list[str]]:
    """As `csv.reader`, which is far too slow for pictures: base64 is carried around it."""
    stand_in = uuid4().hex
    carried: deque[str] = deque()

    def shortened(line: str) -> str:
        kept, done = [], 0
        while len(line) - done > 4096 and (run := _BASE64.search(line, done)):
            end = len(line) - line.endswith(("\n", "\r")) - line.endswith("\r\n")
            for mark in (separator, '"'):
                if (found := line.find(mark, run.end(), end)) >= 0:
                    end = found
            kept += [line[done : run.start()], stand_in]
            carried.append(line[run.start() : end])
            done = end
        return "".join(kept) + line[done:]

    def restored(cell: str) -> str:
        return re.sub(stand_in, lambda _: carried.popleft(), cell)

    dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": padded, "strict": True}
    for cells in csv.reader(map(shortened, lines), **dialect):
        yield list(map(restored, cells)) if carried else cells


def excel_rows(path: Path, wanted: Header) -> Iterator[FileRow]:
    """Of the sheet that has the header. A formula gives the value that was saved with it."""
    from openpyxl import load_workbook

    with path.open("rb") as file:
        try:
            sheets = load_workbook(file, read_only=True, data_only=True).worksheets
            for sheet in sheets:
                sheet.reset_dimensions()  # some writers state them wrongly
            tops = [
                (sheet, number, ["" if value is None else str(value) for value in row])
                for sheet in sheets
                for number, row in enumerate(islice(sheet.values, _TITLE_LINES), 1)
            ]
            sheet, start, header = tops[_best_header(path, (top[2] for top in tops), wanted)]
            for number, cells in enumerate(sheet.iter_rows(min_row=start + 1), start + 1):
                values = [cell.value for cell in cells]
                if any(value not in (None, "") for value in values) and values != header:
                    yield _excel_row(number, header, cells, wanted)
        except (BadZipFile, KeyError, SyntaxError, ValueError) as error:
            raise BlinkError(f"{path} is not a readable Excel workbook: {error}") from error


def _excel_row(number: int, header: list[str], cells: Sequence[Any], wanted: Header) -> FileRow:
    from openpyxl.utils.escape import unescape

    texts = [""] * len(header)
    for place, (heading, cell) in enumerate(zip(header, cells, strict=False)):
        name, text = column_name(heading), unescape(_as_displayed(cell))
        texts[place] = text if name in wanted.exact else text.strip()
        if name not in wanted.required and name not in wanted.one_of:
            continue
        if len(str(cell.value)) == _LONGEST_EXCEL_CELL:
            return FileRow(number, {}, f"Excel has cut {heading} short. Use another format.")
        if isinstance(cell.value, datetime) and "y" not in cell.number_format.lower():
            advice = "Format the column as text, and type it again."
            return FileRow(number, {}, f"Excel has made {heading} a date, {text}. {advice}")
    return file_row(number, zip(header, texts, strict=True), separator="\t")


def _as_displayed(cell: Any) -> str:
    """As in the sheet saved as CSV, but a number keeps the decimals that its format hides."""
    value = cell.value
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, time) and not value.second:
        return f"{value.hour}:{value.minute:02}"
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    if cell.number_format.endswith("%"):
        return f"{value * 100:.15g}%"
    if isinstance(value, int):
        padded = re.fullmatch("0+", cell.number_format)  # 007
        return str(value).zfill(len(cell.number_format) if padded else 0)
    return f"{value:.15g}"
