"""The rows of a user's file, in any format that blink reads."""

from collections.abc import Collection, Iterator
from pathlib import Path

from blink.data.formats.json_files import json_rows
from blink.data.formats.row import FileRow, column_name
from blink.data.formats.sheets import Header, excel_rows, text_rows
from blink.errors import BlinkError

__all__ = ["FileRow", "column_name", "read_rows", "scan_rows"]


def read_rows(path: Path, required: Collection[str]) -> list[FileRow]:
    """All rows of a small file. The first that cannot be split into fields is an error."""
    rows = list(scan_rows(path, required))
    for row in rows:
        if row.fault:
            raise BlinkError(f"{path}, row {row.number}: {row.fault}")
    return rows


def scan_rows(
    path: Path,
    required: Collection[str],
    one_of: Collection[str] = (),
    *,
    exact: Collection[str] = (),
    split: str | None = None,
) -> Iterator[FileRow]:
    """Stream the rows that are not blank. A row's fault may come after later rows.

    A spreadsheet's header has all of `required` and, if given, some of `one_of`. Its cells lose
    the spaces around them, but for those of the `exact` columns.
    """
    suffix, header = path.suffix.lower(), Header(required, one_of, exact)
    try:
        # pyarrow is imported late, as the workflow reads text files of items at every start.
        if path.is_dir():
            from blink.data.formats.arrow import saved_rows

            yield from saved_rows(path, split)
        elif split is not None:
            raise BlinkError(f"`split` is for a folder that `datasets` saved, and {path} is none.")
        elif suffix == ".parquet":
            from blink.data.formats.arrow import parquet_rows

            yield from parquet_rows(path)
        elif suffix in (".csv", ".tsv", ".txt"):
            yield from text_rows(path, header)
        elif suffix in (".jsonl", ".ndjson", ".json"):
            yield from json_rows(path)
        elif suffix in (".xlsx", ".xlsm"):
            yield from excel_rows(path, header)
        else:
            path.stat()
            raise BlinkError(
                f"{path} is not a .jsonl, .json, .csv, .tsv, .xlsx or .parquet file. "
                'From a spreadsheet, save it as .xlsx or as "CSV UTF-8".'
            )
    except UnicodeDecodeError as error:
        raise BlinkError(
            f'{path} is not UTF-8 text. Save it again as UTF-8 (in Excel, "CSV UTF-8").'
        ) from error
    except OSError as error:
        raise BlinkError(f"{path} cannot be read: {error.strerror or error}") from error
