"""Versioned Parquet tables, written and read a few rows at a time."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from blink.files import Format, atomic

Row = dict[str, Any]


@dataclass(frozen=True)
class Table(Format):
    """The one declaration of a stored table. In a row, a list of numbers is a NumPy array."""

    schema: pa.Schema
    group_rows: int = 4096
    """Rows held in memory at once: a few, where a row is a whole trace."""

    def write(
        self, path: Path, rows: Iterable[Row], provenance: Mapping[str, Any] | None = None
    ) -> None:
        """A column that a row leaves out is null, and so is NaN."""
        stamp = json.dumps({**self.stamp(), "provenance": provenance or {}})
        schema = self.schema.with_metadata({"blink": stamp})
        pending = iter(rows)
        with atomic(path) as scratch, pq.ParquetWriter(scratch, schema, compression="zstd") as out:
            while group := list(islice(pending, self.group_rows)):
                columns = [
                    pa.array([row.get(field.name) for row in group], field.type, from_pandas=True)
                    for field in schema
                ]
                out.write_batch(pa.record_batch(columns, schema=schema))

    def rows(self, path: Path, columns: Sequence[str] | None = None) -> Iterator[Row]:
        """Stream the rows. A null inside a list of numbers comes back as NaN.

        A column that is newer than the file's format is None.
        """
        with self._open(path) as file:
            stored = file.schema_arrow.names
            absent = {name: None for name in columns or self.schema.names if name not in stored}
            for group in range(file.num_row_groups):
                batch = file.read_row_group(group, columns, use_threads=False)
                for values in zip(*map(_values, batch.columns), strict=True):
                    yield dict(zip(batch.column_names, values, strict=True)) | absent

    def read(self, path: Path, columns: Sequence[str] | None = None) -> pa.Table:
        with self._open(path) as file:
            return file.read(columns)

    def provenance(self, path: Path) -> dict[str, Any]:
        with self._open(path) as file:
            return dict(_stamp(file)["provenance"])

    def _open(self, path: Path) -> pq.ParquetFile:
        file = pq.ParquetFile(path)
        self.check(_stamp(file), path)
        return file


def _stamp(file: pq.ParquetFile) -> Any:
    return json.loads((file.schema_arrow.metadata or {}).get(b"blink", b"null"))


def _values(column: pa.ChunkedArray) -> list[Any]:
    if pa.types.is_list(column.type) and pa.types.is_primitive(column.type.value_type):
        return [
            np.array(cell.values.to_numpy(zero_copy_only=False)) if cell.is_valid else None
            for cell in column
        ]
    return list(column.to_pylist())
