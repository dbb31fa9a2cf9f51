"""Anyone's table of signals, checked and brought into the form that the statistics read."""

import json
import logging
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from blink.data.rows import column_name, scan_rows
from blink.errors import BlinkError
from blink.generation.schema import POSITIONS, TERMINATIONS
from blink.signals.paper import reengagement, rvar, thinking_auc
from blink.signals.schema import FEATURES

UNNAMED = "unnamed"
_KINDS = {"item": pa.string(), "reward": pa.float64()}
_KINDS |= {field.name: field.type for field in FEATURES.schema}
_NAMES = {"model", "dataset", "id", "item", "group", "category"}
_ROW_NUMBERS = re.compile(r"|(unnamed|index_level)_\d+")  # what pandas saves its index as
# No column is required, so any one of these marks a spreadsheet's header row.
_HEADINGS = ("correct", "h_full", "v_start", "a_bbox_start", "termination", "v_thinking_auc")
_BLANKS = ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"]
_FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False),
}
_LARGEST = 1e30  # beyond it a value is a placeholder, and its powers would overflow
_THOUSANDS = r"^[1-9]\d{0,2}([.,]\d{3})+$"


def read_features(path: Path) -> pl.DataFrame:
    frame, numbers = _read(path)
    try:
        return tidy(frame, numbers)
    except BlinkError as error:
        raise BlinkError(f"{path}: {error}") from error


def provenance(path: Path) -> dict[str, Any]:
    """How blink made the file; empty for anyone else's."""
    stamped = _is_parquet(path) and b"blink" in (pq.read_schema(path).metadata or {})
    return FEATURES.provenance(path) if stamped else {}


def tidy(frame: pl.DataFrame, numbers: list[int] | None = None) -> pl.DataFrame:
    """The known columns with their types, and every other that holds numbers.

    The rows keep their order, and a message calls them by their `numbers`.
    """
    names = [column_name(heading) for heading in frame.columns]
    columns = [frame[old].alias(new) for old, new in zip(frame.columns, names, strict=True)]
    if frame.is_empty():
        raise BlinkError("There are no rows.")
    rows = pl.Series(numbers or range(1, frame.height + 1))
    typed = [(_typed if c.name in _KINDS else _own_signal)(c, rows) for c in columns]
    kept = [column for column in typed if column is not None]
    counts = Counter(column.name for column in kept)
    if twice := sorted(name for name in counts if counts[name] > 1):
        raise BlinkError(f"Two columns are named {twice[0]}.")
    if not counts.keys() - _NAMES:
        raise BlinkError(f"No column is a signal or a label, such as {', '.join(_HEADINGS)}.")
    return _derive(_terminate(_identify(pl.DataFrame(kept), rows), rows))


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


def _read(path: Path) -> tuple[pl.DataFrame, list[int] | None]:
    if _is_parquet(path):
        try:
            provenance(path)  # refuses another kind of blink file, or a newer one
            with pq.ParquetFile(path) as file:
                wanted = [field.name for field in file.schema_arrow if _worth_reading(field)]
                return pl.DataFrame(file.read(wanted or None)), None
        except pa.ArrowException as error:
            raise BlinkError(f"{path} is not a readable Parquet file: {error}") from error
    columns: dict[str, dict[int, str]] = {}
    numbers = []
    for record in scan_rows(path, (), one_of=_HEADINGS):
        if record.fault:
            raise BlinkError(f"{path}, row {record.number}: {record.fault}")
        numbers.append(record.number)
        for name, value in record.fields.items():
            column = columns.setdefault(name, {})
            if value is not None:
                column[record.number] = value if isinstance(value, str) else json.dumps(value)
    texts = [pl.Series(name, list(map(c.get, numbers)), pl.String) for name, c in columns.items()]
    return pl.DataFrame(texts), numbers


def _worth_reading(field: pa.Field) -> bool:
    bulky = pa.types.is_nested(field.type) or field.type in (pa.binary(), pa.large_binary())
    return column_name(field.name) in _KINDS or not bulky


def _refuse(column: pl.Series, bad: pl.Series, rows: pl.Series, fault: str) -> None:
    if bad.any():
        first = bad.arg_true()[0]
        value = "empty" if column[first] is None else repr(column[first])
        raise BlinkError(f"In row {rows[first]}, {column.name} is {value}. {fault}")


def _typed(column: pl.Series, rows: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
        raise BlinkError(f"Column {column.name} holds {column.dtype}, not one value in each row.")
    kind = _KINDS[column.name]
    numeric = kind not in (pa.string(), pa.bool_())
    if numeric and column.dtype.is_numeric():
        number = column.cast(pl.Float64).fill_nan(None)
    else:
        if column.dtype.is_float():
            column = column.fill_nan(None)
        text = column.cast(pl.String).str.strip_chars().replace("", None)
        if kind == pa.string() and column.name not in ("termination", "skipped"):
            return text
        text = text.str.to_lowercase().replace(_BLANKS, None)
        if column.name == "skipped":
            return text.replace([word for word, flag in _FLAGS.items() if not flag], None)
        if column.name == "termination":
            return text.str.replace_all(r"[\s-]+", "_")
        if not numeric:
            _refuse(column, ~text.is_in(list(_FLAGS)), rows, "It must be true or false, 1 or 0.")
            return text.replace_strict(_FLAGS, return_dtype=pl.Boolean)
        number = _number(text, rows)
    _refuse(column, number.abs() > _LARGEST, rows, "Leave a signal that is not known empty.")
    return number


def _own_signal(column: pl.Series, rows: pl.Series) -> pl.Series | None:
    """A column that blink does not know, if it holds numbers. An infinite one is missing."""
    if _ROW_NUMBERS.fullmatch(column.name):
        return None
    if column.dtype == pl.String:
        text = column.str.strip_chars().str.to_lowercase().replace(_BLANKS, None)
        try:
            column = _number(text, rows)
        except BlinkError as why:
            if 2 * text.str.contains(r"^[-+.,\de]*\d$").sum() > text.count():
                logging.getLogger(__name__).warning("%s is not used. %s", column.name, why)
            return None
    if not column.dtype.is_numeric():
        return None
    number = column.cast(pl.Float64).fill_nan(None)
    return number.set((number.abs() > _LARGEST).fill_null(False), None)


def _number(text: pl.Series, rows: pl.Series) -> pl.Series:
    commas, points = (text.str.contains(mark, literal=True) for mark in ",.")
    marked = commas | (points & pa.types.is_integer(_KINDS.get(text.name, pa.null())))
    if text.filter(marked).str.contains(_THOUSANDS).all():
        _refuse(text, marked, rows, "The mark could be decimal or for thousands. Leave it out.")
    decimal = text if points.any() else text.str.replace(",", ".", literal=True)
    number = decimal.cast(pl.Float64, strict=False)
    _refuse(text, number.is_null() & text.is_not_null(), rows, "It must be a number.")
    return number.fill_nan(None)


def _identify(frame: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    for name in ("model", "dataset", "id"):
        if name in frame.columns:
            _refuse(frame[name], frame[name].is_null(), rows, "Every row needs one.")
    absent = {"model": UNNAMED, "dataset": UNNAMED, "group": None, "skipped": None, "item": None}
    frame = frame.with_columns(
        pl.lit(value, pl.String).alias(name) for name, value in absent.items() if name not in frame
    )
    if "id" not in frame.columns:
        # Numbered by content, so that the order of the rows changes nothing.
        content = sorted(frame.columns, key=lambda name: (name not in _KINDS, name))
        place = pl.struct(content).rank("ordinal").over("model", "dataset")
        frame = frame.with_columns(id=pl.format("{} {}", "model", place))
    again = frame.select(~pl.struct("model", "dataset", "id").is_first_distinct()).to_series()
    _refuse(frame["id"], again, rows, "An earlier row has the same model, dataset and id.")
    frame = frame.with_columns(item=pl.coalesce("item", "id"))
    alone = pl.format("item {}", "item")
    return frame.with_columns(group=pl.coalesce(pl.format("group {}", "group"), alone))


def _terminate(frame: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    ran = pl.col("skipped").is_null()
    if "termination" not in frame.columns:
        assumed = pl.when(ran).then(pl.lit(TERMINATIONS[0]))
        return frame.with_columns(termination=assumed, termination_assumed=True)
    ends = frame["termination"]
    bad = ~ends.is_in(TERMINATIONS)
    if "correct" in frame.columns:
        bad |= ends.is_null() & frame["correct"].is_not_null() & frame["skipped"].is_null()
    _refuse(ends, bad, rows, f"It must be one of {', '.join(TERMINATIONS)}.")
    return frame.with_columns(termination=pl.when(ran).then("termination"))


def _derive(frame: pl.DataFrame) -> pl.DataFrame:
    """Add what Eq. 7, 10 and 11 give from the positions, where the table lacks it."""

    def at_positions(signal: str) -> np.ndarray:
        blank = pl.Series([None] * frame.height, dtype=pl.Float64)
        return np.column_stack(
            [frame.get_column(f"{signal}_{p}", default=blank) for p in POSITIONS]
        )

    v, a_bbox = at_positions("v"), at_positions("a_bbox")
    formulas: dict[str, Callable[[], Any]] = {
        "v_thinking_auc": lambda: [thinking_auc(row) for row in v],
        "a_bbox_thinking_auc": lambda: [thinking_auc(row) for row in a_bbox],
        "v_reengagement": lambda: [reengagement(row) for row in v],
        "rvar_start": lambda: rvar(a_bbox[:, 0], v[:, 0]),
        "rvar_ans_end": lambda: rvar(a_bbox[:, -1], v[:, -1]),
    }
    derived = [
        pl.Series(name, f()).fill_nan(None) for name, f in formulas.items() if name not in frame
    ]
    return frame.with_columns(column for column in derived if column.count())
