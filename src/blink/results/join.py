"""The one check that a cell's tables are about the same items."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import zip_longest
from pathlib import Path

from blink.errors import BlinkError
from blink.tables import Row, check_sources


def side_by_side(tables: Mapping[Path, Iterable[Row]]) -> Iterator[tuple[Row, ...]]:
    """Each item's row from every table. The first table says which items there are."""
    check_sources(*tables)
    for rows in zip_longest(*tables.values(), fillvalue={"id": None}):
        for path, row in zip(tables, rows, strict=True):
            _require_same(path, row, rows[0])
        yield rows


def by_item(path: Path, rows: Iterable[Row], items: Mapping[str, Row]) -> dict[str, Row]:
    """The rows of a table that holds only some of the `items`, by id, without the skipped ones."""
    check_sources(path)
    found = {}
    for row in rows:
        _require_same(path, row, items.get(row["id"], {"id": None}))
        if not row["skipped"]:
            found[row["id"]] = row
    return found


def _require_same(path: Path, row: Row, item: Row) -> None:
    if row["id"] is None and item["id"] is not None:
        fault = f"lacks item {item['id']!r}"
    elif row["id"] != item["id"]:
        place = "besides the sample" if item["id"] is None else f"in the place of {item['id']!r}"
        fault = f"has item {row['id']!r} {place}"
    elif "prompt_key" in row and row["prompt_key"] != item["prompt_key"]:
        fault = f"was made from another prompt for item {row['id']!r}"
    else:
        return
    raise BlinkError(f"{path} {fault}, so it belongs to another run. Run the study again.")
