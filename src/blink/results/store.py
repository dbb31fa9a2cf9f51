"""Model work, kept one file per item under a key of everything that determines it.

A model job fills in what its items lack and lists their keys in a manifest. `gather` turns a
cell's manifests into one table. A job that is killed loses only the items in flight.
"""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from blink.errors import BlinkError
from blink.files import Format, digest
from blink.methods import METHODS
from blink.results.layout import CellFiles
from blink.tables import Damaged, Row, Table

MANIFEST = Format("manifest", 2)
Provenance = dict[str, Any]


class Store:
    def __init__(self, root: Path, table: Table) -> None:
        self.root, self.table = root, table

    def key(self, *determinants: Any, method: int | None = None) -> str:
        return digest([self.table.name, method or METHODS[self.table.name], *determinants])

    def earlier(self, *determinants: Any) -> str | None:
        """The key of that item as the latest earlier method made it, if one did."""
        methods = reversed(range(1, METHODS[self.table.name]))
        keys = (self.key(*determinants, method=method) for method in methods)
        return next(filter(self.provenance, keys), None)

    def path(self, key: str) -> Path:
        return self.root / self.table.name / key[:2] / f"{key}.parquet"

    def provenance(self, key: str) -> Provenance | None:
        """How the item was made. None if it is missing or damaged, so that it is made again."""
        try:
            self.row(key)
            return self.table.provenance(self.path(key))
        except FileNotFoundError, NotADirectoryError, Damaged, StopIteration:
            return None

    def put(self, key: str, row: Row, provenance: Mapping[str, Any]) -> None:
        self.table.write(self.path(key), [row], provenance)

    def row(self, key: str) -> Row:
        return next(self.table.rows(self.path(key)))

    def set_aside(self, keys: Iterable[str]) -> Path:
        """Move these items to where no run uses them, and return that folder."""
        folder = self.root / "refused"
        folder.mkdir(exist_ok=True)
        for key in keys:
            self.path(key).replace(folder / self.path(key).name)
        return folder


def one_setup(cell: CellFiles, runs: Iterable[Provenance]) -> dict[str, str]:
    """The dtype, and for responses the engine, that all of a cell's items were made with."""
    found = {(run["dtype"], run.get("engine")) for run in runs}
    if len(found) > 1:
        ways = sorted(" on ".join(filter(None, way)) for way in found)
        raise BlinkError(
            f"{cell}: its stored items were made in different ways ({'; '.join(ways)}), and a "
            f"cell has only one. Choose by setting `models.{cell.model.name}.dtype` and "
            "`generation.engine`. The cell is then made anew, and the old items stay in the store."
        )
    setup = zip(("dtype", "engine"), found.pop() if found else (), strict=False)
    return {name: value for name, value in setup if value}


def listed_keys(cell: CellFiles, table: Table, shards: int) -> list[str]:
    """The keys of the rows of that table, in order."""
    return [key for part in _manifests(cell, table, shards) for key in part["keys"]]


def _manifests(cell: CellFiles, table: Table, shards: int) -> list[dict[str, Any]]:
    return [MANIFEST.read_json(cell.manifest(table.name, shard)) for shard in range(shards)]


def gather(
    cell: CellFiles, table: Table, shards: int, derive: Callable[[Row], Row] = lambda row: row
) -> None:
    """Write the cell's table from the items that its jobs list, each passed through `derive`."""
    store = Store(cell.study.store, table)
    parts, keys = _manifests(cell, table, shards), listed_keys(cell, table, shards)
    runs: dict[str, Provenance] = {}
    for key in keys:
        run = table.provenance(store.path(key))
        run.pop("job", None)
        runs.setdefault(digest(run), run | {"items": 0})["items"] += 1
    one_setup(cell, runs.values())
    # Items may come from several machines or library versions. The commonest speaks for the file.
    commonest = max(runs.values(), key=lambda run: run["items"], default={})
    provenance = commonest | parts[0]["provenance"] | {"runs": list(runs.values())}
    provenance.pop("items", None)
    sources = {Path(path): found for part in parts for path, found in part["made_from"].items()}
    table.write(cell.table(table.name), map(derive, map(store.row, keys)), provenance, sources)
