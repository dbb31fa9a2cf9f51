"""The rules that reduce traces to one row of signals each."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from blink.attention.schema import ATTENTION, VERIFICATION
from blink.results.cell import StoredCell, StoredItem
from blink.results.layout import CellFiles
from blink.signals.curves import summarise, trace_curves
from blink.signals.registry import load_signals
from blink.signals.schema import CURVES, FEATURES, features_with
from blink.tables import Row, sources
from blink.trace import Skipped, Trace

_OF_THE_ITEM = ("id", "item", "group", "category", "reward")
_CHECKED = ("mass", "place", "logprob")
_LABELS = ("correct", "parsed", "correct_robust", "correct_paper")


def cell_features(cell: CellFiles, extras: list[str], signals: list[Path]) -> None:
    """Write one row for each sampled item, and the cell's mean curves.

    `extras` name the cell's further tables that are on, and `signals` the user's files.
    """
    tables = map(cell.table, ["generations", "attention", "grades", *extras])
    made_from = sources(*tables, cell.dataset.items, cell.dataset.boxes)
    names = {"model": cell.model.name, "dataset": cell.dataset.name}
    rows: list[Row] = []
    curves = []
    for found in StoredCell(cell, load_signals(signals)).items(extras=extras):
        rows.append(names | _row(found))
        if isinstance(found.trace, Trace) and found.trace.spans.termination == "normal_stop":
            curves.append(trace_curves(found.trace))
    provenance = ATTENTION.provenance(cell.table("attention"))
    if "verification" in extras:
        provenance["verified"] = _verified(cell)
    features_with(_columns(rows)).write(cell.table("features"), rows, provenance, made_from)
    mean_curves = (names | row for row in summarise(curves))
    CURVES.write(cell.table("curves"), mean_curves, made_from=made_from)


def combine(cells: list[CellFiles], out: Path) -> None:
    """Stack the cells' features, keeping each one's provenance under its model and data set."""
    paths = [cell.table("features") for cell in cells]
    provenance: dict[str, Row] = {}
    for cell, path in zip(cells, paths, strict=True):
        provenance.setdefault(cell.model.name, {})[cell.dataset.name] = FEATURES.provenance(path)
    table = features_with(_columns(next(FEATURES.rows(path), {}) for path in paths))
    rows = chain.from_iterable(map(FEATURES.rows, paths))
    table.write(out, rows, {"cells": provenance}, sources(*paths))


def _verified(cell: CellFiles) -> Row:
    """How many items `verify` passed, and their largest differences."""
    rows = list(VERIFICATION.rows(cell.table("verification"), _CHECKED))
    largest = {name: max((row[name] for row in rows), default=None) for name in _CHECKED}
    return {"items": len(rows), **largest}


def _row(found: StoredItem) -> Row:
    row = {name: found.item[name] for name in _OF_THE_ITEM}
    if isinstance(found.trace, Skipped):
        return row | {"skipped": found.trace.reason}
    return row | {name: found.grade[name] for name in _LABELS} | found.trace.signals


def _columns(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(rows)))
