"""From a table of features to every statistics table."""

from importlib import import_module
from pathlib import Path

import polars as pl
from threadpoolctl import threadpool_limits

from blink.stats.csv import write_csv
from blink.stats.features import read_features
from blink.stats.names import MODULES
from blink.stats.settings import AnalysisSettings
from blink.stats.study import Study


def compute_tables(features: pl.DataFrame, settings: AnalysisSettings) -> dict[str, pl.DataFrame]:
    study = Study.of(features, settings)
    makers = {
        name: getattr(import_module(f"blink.stats.{module}"), name)
        for module, names in MODULES.items()
        for name in names
    }
    # How a sum is split over threads changes its last digit, and matrices this small gain nothing.
    with threadpool_limits(1):
        return {name: make(study) for name, make in makers.items()}


def analyze(features: Path, settings: AnalysisSettings, out: Path) -> dict[str, pl.DataFrame]:
    """Write out/tables/<name>.csv for each of `names.TABLES`."""
    tables = compute_tables(read_features(features), settings)
    for name, frame in tables.items():
        write_csv(out / "tables" / f"{name}.csv", frame)
    return tables


def write_tables(features: Path, settings: AnalysisSettings, out: Path) -> None:
    """The `analyze` rule."""
    analyze(features, settings, out)
