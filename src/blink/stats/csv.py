"""Every CSV file that blink writes, and the way back."""

from pathlib import Path

import polars as pl
import polars.selectors as cs

from blink.files import atomic

# What a spreadsheet would run. Apostrophes in front are matched so that the guard can be undone.
_FORMULA = r"('*(?:\s*[=+\-@＝＋－＠]|[\t\r]))"
_NAMES = (
    *("model", "baseline", "dataset", "dataset_a", "dataset_b", "train", "test", "id"),
    *("baseline_id", "item", "group", "signal", "measure", "reason"),
)


def write_csv(path: Path, frame: pl.DataFrame) -> None:
    """Numbers keep ten digits. Text that starts like a formula gets an apostrophe in front."""
    digits = [
        pl.Series(name, [x if x is None else float(f"{x + 0.0:.10g}") for x in frame[name]])
        for name in frame.select(cs.float()).columns
    ]
    safe = frame.with_columns(*digits, cs.string().str.replace(f"^{_FORMULA}", "'${1}"))
    with atomic(path) as scratch:
        safe.write_csv(scratch)


def read_csv(path: Path) -> pl.DataFrame:
    """What `write_csv` was given. Names stay text, and a column with no value has type Null."""
    header = pl.read_csv(path, n_rows=0, glob=False).columns
    names = {name: pl.String for name in _NAMES if name in header}
    frame = pl.read_csv(path, schema_overrides=names, infer_schema_length=None, glob=False)
    blank = [
        pl.Series(name, [None] * frame.height)
        for name in header
        if name not in names and frame[name].is_null().all()
    ]
    return frame.with_columns(cs.string().str.replace(f"^'{_FORMULA}", "${1}")).with_columns(blank)
