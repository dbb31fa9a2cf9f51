"""The rules that gather a cell's replays into its tables."""

from blink.attention.schema import ATTENTION, BLINDFOLD, CALIBRATION, RELIANCE, VERIFICATION
from blink.results.layout import CellFiles
from blink.results.store import gather

_TABLES = {t.name: t for t in (CALIBRATION, ATTENTION, RELIANCE, VERIFICATION, BLINDFOLD)}


def gather_replays(cell: CellFiles, tables: list[str], shards: int) -> None:
    for name in tables:
        gather(cell, _TABLES[name], shards)
