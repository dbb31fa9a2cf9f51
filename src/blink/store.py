"""Model work, kept one file per item under a key of everything that determines it.

A model job fills in what its items lack and lists their keys in a manifest. `gather` turns a
cell's manifests into one table. A job that is killed loses only the items in flight.
"""

import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from blink.errors import BlinkError
from blink.files import Format, digest
from blink.tables import Row, Table

MANIFEST = Format("manifest", 1)
_ABANDONED_AFTER = 3600  # seconds


class Store:
    def __init__(self, root: Path, table: Table) -> None:
        self.folder, self.table = root / table.name, table

    def key(self, *determinants: Any) -> str:
        return digest([self.table.name, 1, *determinants])

    def path(self, key: str) -> Path:
        return self.folder / key[:2] / f"{key}.parquet"

    def __contains__(self, key: str) -> bool:
        return self.path(key).exists()

    def put(self, key: str, row: Row, provenance: Mapping[str, Any]) -> None:
        self.table.write(self.path(key), [row], provenance)

    def rows(self, keys: Sequence[str]) -> Iterator[Row]:
        for key in keys:
            yield from self.table.rows(self.path(key))


def gather(table: str, manifests: list[Path], store: Path, out: Path) -> None:
    """Write the items that the manifests list, in order. `table` is `module:NAME`."""
    kept = Store(store, resolve_name(table))
    parts = [MANIFEST.read_json(path) for path in manifests]
    keys = [key for part in parts for key in part["keys"]]
    runs: dict[str, dict[str, Any]] = {}
    for key in keys:
        if key not in kept:
            raise BlinkError(
                f"{kept.path(key)} is gone. Delete {manifests[0].parent} and run again to redo "
                "the missing items."
            )
        run = kept.table.provenance(kept.path(key))
        runs.setdefault(digest(run), run | {"items": 0})["items"] += 1
    # Items may come from several machines or library versions. The commonest speaks for the file.
    commonest = max(runs.values(), key=lambda run: run["items"], default={})
    provenance = commonest | parts[0]["provenance"] | {"runs": list(runs.values())}
    provenance.pop("items", None)
    kept.table.write(out, kept.rows(keys), provenance)


def sweep(*folders: Path) -> None:
    """Delete the scratch files of killed jobs. A recent one may be a live job's."""
    for path in [path for folder in folders for path in folder.rglob(".*")]:
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime < _ABANDONED_AFTER:
                continue
            if path.name.endswith(".partial"):
                path.unlink()
            elif path.name.startswith(".blink-"):
                shutil.rmtree(path)
