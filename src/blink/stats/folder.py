"""From a file of features to a folder of tables."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from blink.stats.analysis import compute_tables
from blink.stats.csv import write_csv
from blink.stats.features import read_features
from blink.stats.settings import AnalysisSettings


def analyze(
    features: Path,
    settings: AnalysisSettings,
    out: Path,
    baseline: str | None = None,
    steps: Mapping[str, int] | None = None,
    replayed: Path | None = None,
) -> dict[str, pl.DataFrame]:
    """Write out/tables/<name>.csv for each of `names.TABLES`."""
    second = read_features(replayed) if replayed else None
    tables = compute_tables(read_features(features), settings, baseline, steps, second)
    for name, frame in tables.items():
        write_csv(out / "tables" / f"{name}.csv", frame)
    return tables
