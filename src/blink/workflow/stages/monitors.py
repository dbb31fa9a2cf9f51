"""The workflow's entry points for the analysis and the monitors."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from blink.monitor.monitor import Monitor
from blink.monitor.settings import MonitorSettings
from blink.stats.blindfold import blindfold
from blink.stats.csv import write_csv
from blink.stats.features import provenance, read_features
from blink.stats.rows import Row, Undefined, explain, explained, table
from blink.stats.settings import AnalysisSettings
from blink.stats.study import Cell, Study


def fit_monitors(
    features: list[Path],
    templates: dict[str, dict[str, Any]],
    settings: MonitorSettings,
    analysis: AnalysisSettings,
    out: Path,
    table: Path,
) -> None:
    """Save out/<model>/<dataset>.json for each cell's features, and one table of them all."""
    fitted = []
    for path in features:
        setup = provenance(path).get("setup")
        for cell in Study.of(read_features(path), analysis).cells:
            monitor = Monitor.of_cell(cell, settings, setup, templates[cell.model])
            monitor.save(out / cell.model / f"{cell.dataset}.json")
            fitted.append((cell, monitor))
    write_csv(table, monitors(fitted).sort("model", "dataset"))


@table(
    *("model", "dataset", "n", "target", "usable", "veto", "delta_risk", "ci_low", "ci_high"),
    *("blindfold_veto", "same_choice", "entropy_cut", "vision_cut", "coverage", "error_rate"),
    *("items_needed", "summary"),
)
def monitors(fitted: list[tuple[Cell, Monitor]]) -> Iterator[Row]:
    for cell, monitor in fitted:
        policy, veto = monitor.record.policy, monitor.record.policy.veto
        row = cell.row(n=policy.items, target=monitor.record.settings.target, veto=veto.on)
        row |= policy.model_dump(include={"coverage", "error_rate", "items_needed", "summary"})
        row |= veto.model_dump(include={"delta_risk", "ci_low", "ci_high"})
        row["usable"] = policy.thresholds is not None
        if policy.thresholds is None:
            explain(row, "the monitor defers everything")
        else:
            row["entropy_cut"] = policy.thresholds.entropy
            row["vision_cut"] = policy.thresholds.vision
            if not veto.on:
                explain(row, f"the veto is off: {veto.why}")
        with explained(row):
            row["blindfold_veto"] = blindfold_choice(cell)
            if veto.ci_low is not None:
                row["same_choice"] = row["blindfold_veto"] == veto.on
        yield row


def blindfold_choice(cell: Cell) -> bool:
    """The choice without labels: veto if the answer still needs direct reads after Mid."""
    mid = blindfold(Study((cell,), cell.settings)).row(
        by_predicate=pl.col("condition") == "mid", named=True
    )
    if mid["effect"] is None:
        raise Undefined(f"no blindfold result: {mid['reason']}")
    return mid["effect"] == "matters" and mid["drop"] > 0
