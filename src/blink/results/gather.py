"""The rules that gather a cell's stored items into its tables."""

from blink.attention.schema import ATTENTION, BLINDFOLD, CALIBRATION, VERIFICATION
from blink.results.layout import CellFiles
from blink.results.store import gather

_TABLES = {table.name: table for table in (CALIBRATION, ATTENTION, VERIFICATION, BLINDFOLD)}


def gather_replays(cell: CellFiles, table: str, shards: int) -> None:
    gather(cell, _TABLES[table], shards)
