"""Versioned Parquet tables, written and read a few rows at a time."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from blink.digests import file_digest
from blink.errors import BlinkError
from blink.files import Format, atomic, digest

Row = dict[str, Any]


class Damaged(BlinkError):
    """A stored table cannot be read."""


@dataclass(frozen=True)
class Table(Format):
    """The one declaration of a stored table. In a row, a list of numbers is a NumPy array."""

    schema: pa.Schema
    group_rows: int = 4096
    """Rows held in memory at once: a few, where a row is a whole trace."""

    def write(
        self,
        path: Path,
        rows: Iterable[Row],
        provenance: Mapping[str, Any] | None = None,
        made_from: Mapping[Path, str] | None = None,
    ) -> None:
        """A column that a row leaves out is null, and so is NaN. `sources` gives `made_from`."""
        origin = {os.path.relpath(p, path.parent): found for p, found in (made_from or {}).items()}
        stamp = json.dumps({**self.stamp(), "provenance": provenance or {}, "made_from": origin})
        # Parquet's own checksums cover the values, and not the stamp or the columns' names.
        checksum = digest([stamp, self.schema.names])
        schema = self.schema.with_metadata({"blink": stamp, "blink_checksum": checksum})
        pending = iter(rows)
        with (
            atomic(path) as scratch,
            pq.ParquetWriter(scratch, schema, compression="zstd", write_page_checksum=True) as out,
        ):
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
            return file.read(columns, use_threads=False)

    def provenance(self, path: Path) -> dict[str, Any]:
        with self._open(path) as file:
            return dict(_stamp(file)["provenance"])

    @contextmanager
    def _open(self, path: Path) -> Iterator[pq.ParquetFile]:
        with _parquet(path) as file:
            if _stamp(file) is None:
                raise Damaged(f"{path} is not a blink {self.name} file.")
            self.check(_stamp(file), path)
            yield file


def sources(*paths: Path | None) -> dict[Path, str]:
    """The files that a table is about to be made from, each with its digest."""
    return {path: file_digest(path) for path in paths if path}


def made_from(path: Path) -> dict[Path, str]:
    """The files that a table was made from, each with the digest that it had then."""
    with _parquet(path) as file:
        recorded = (_stamp(file) or {}).get("made_from", {})
    return {Path(os.path.normpath(path.parent / name)): found for name, found in recorded.items()}


def check_sources(*paths: Path) -> None:
    """Refuse tables unless each file that they were made from, at any remove, is as it was."""
    pending, seen = list(paths), set(paths)
    while pending:
        for source, recorded in made_from(path := pending.pop()).items():
            if not source.is_file() or file_digest(source) != recorded:
                raise BlinkError(
                    f"{path} was made from another {source} than is there now, so they do not "
                    "belong together. Run the study again, which remakes what is out of date."
                )
            if source.suffix == ".parquet" and source not in seen:
                seen.add(source)
                pending.append(source)


@contextmanager
def _parquet(path: Path) -> Iterator[pq.ParquetFile]:
    with Path(path).open("rb") as stream:
        try:
            file = pq.ParquetFile(stream, page_checksum_verification=True)
            metadata = file.schema_arrow.metadata or {}
            found = digest([metadata.get(b"blink", b"").decode(), file.schema_arrow.names])
            if metadata.get(b"blink_checksum", found.encode()).decode() != found:
                raise ValueError("its stamp does not match its checksum")
            yield file
        except (pa.ArrowException, OSError, ValueError) as error:
            raise Damaged(f"{path} is damaged: {error}") from error


def _stamp(file: pq.ParquetFile) -> Any:
    return json.loads((file.schema_arrow.metadata or {}).get(b"blink", b"null"))


def _values(column: pa.ChunkedArray) -> list[Any]:
    if pa.types.is_list(column.type) and pa.types.is_primitive(column.type.value_type):
        return [
            np.array(cell.values.to_numpy(zero_copy_only=False)) if cell.is_valid else None
            for cell in column
        ]
    return list(column.to_pylist())
