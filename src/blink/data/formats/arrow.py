"""Parquet files, and folders that the `datasets` library has saved."""

import json
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from blink.data.formats.row import FileRow, file_row
from blink.errors import BlinkError

_BATCH = 16  # rows in memory at once, as each may hold pictures


def parquet_rows(path: Path) -> Iterator[FileRow]:
    try:
        with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            yield from _rows(file.iter_batches(batch_size=_BATCH, use_threads=False))
    except pa.ArrowException as error:
        raise BlinkError(f"{path} is not a readable Parquet file: {error}") from error


def saved_rows(folder: Path, split: str | None) -> Iterator[FileRow]:
    """What `save_to_disk` wrote: one data set, or a folder for each split."""
    try:
        if (splits := folder / "dataset_dict.json").exists():
            folder /= choose_split(folder, json.loads(splits.read_bytes())["splits"], split)
        if not (state := folder / "state.json").exists():
            raise BlinkError(
                f"{folder} is a folder, but not one that `datasets` saved. Name the file of items."
            )
        names = [shard["filename"] for shard in json.loads(state.read_bytes())["_data_files"]]
        yield from _rows(batch for name in names for batch in _batches(folder / name))
    except (pa.ArrowException, ValueError, KeyError) as error:
        raise BlinkError(f"{folder} is not a readable saved data set: {error}") from error


def choose_split(name: object, splits: Collection[str], chosen: str | None) -> str:
    if chosen is None and len(splits) == 1:
        [chosen] = splits
    if chosen is None or chosen not in splits:
        raise BlinkError(f"{name} has the splits {', '.join(splits)}. Set `split` to one of them.")
    return chosen


def _batches(path: Path) -> Iterator[pa.RecordBatch]:
    with pa.OSFile(str(path)) as file:
        for batch in pa.ipc.open_stream(file):
            yield from (batch.slice(start, _BATCH) for start in range(0, len(batch), _BATCH))


def _rows(batches: Iterable[pa.RecordBatch]) -> Iterator[FileRow]:
    number, classes = 0, None
    for batch in batches:
        classes = _class_names(batch.schema) if classes is None else classes
        columns = [
            _values(column, classes.get(name))
            for name, column in zip(batch.column_names, batch.columns, strict=True)
        ]
        for values in zip(*columns, strict=True):
            number += 1
            if any(value is not None for value in values):
                yield file_row(number, zip(batch.column_names, values, strict=True))


def _values(column: pa.Array, classes: dict[int, str] | None) -> list[Any]:
    if classes:
        return [classes.get(value) for value in column.to_pylist()]
    # By way of text, a 32-bit 1.2 becomes 1.2 and not 1.2000000476837158.
    if column.type == pa.float32():
        column = column.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_list(column.type) and column.type.value_type == pa.float32():
        column = column.cast(pa.list_(pa.string())).cast(pa.list_(pa.float64()))
    return list(column.to_pylist())


def _class_names(schema: pa.Schema) -> dict[str, dict[int, str]]:
    """`datasets` stores a ClassLabel column as numbers, and their names beside the schema."""
    about = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    return {
        column: dict(enumerate(feature["names"]))
        for column, feature in about.get("info", {}).get("features", {}).items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
    }
