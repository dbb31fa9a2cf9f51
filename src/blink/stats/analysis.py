"""From a table of features to the statistics tables, in memory."""

from collections.abc import Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import ValidationError
from threadpoolctl import threadpool_limits

from blink.errors import BlinkError
from blink.stats.features import read_features, tidy
from blink.stats.names import MODULES, TABLES
from blink.stats.settings import AnalysisSettings
from blink.stats.study import Study

_HOMES = {name: module for module, names in MODULES.items() for name in names}


def compute_tables(
    features: pl.DataFrame,
    settings: AnalysisSettings,
    baseline: str | None = None,
    steps: Mapping[str, int] | None = None,
    replayed: pl.DataFrame | None = None,
    names: Iterable[str] = TABLES,
) -> dict[str, pl.DataFrame]:
    """`features` and `replayed` are as `read_features` or `tidy` gives them."""
    study = Study.of(features, settings, baseline, steps, replayed)
    makers = {name: getattr(import_module(f"blink.stats.{_HOMES[name]}"), name) for name in names}
    # How a sum is split over threads changes its last digit, and matrices this small gain nothing.
    with threadpool_limits(1):
        return {name: make(study) for name, make in makers.items()}


def analyze(
    features: Any,
    *,
    baseline: str | None = None,
    steps: Mapping[str, int] | None = None,
    replayed: Any = None,
    tables: Iterable[str] = TABLES,
    **settings: Any,
) -> dict[str, pl.DataFrame]:
    """The statistics tables by name, as `blink analyze` writes them.

    `features` is a file, or a table of polars, pandas or Arrow. `replayed` is another, with the
    baseline's responses read through the other models' weights. `steps` gives models their place
    on a training curve, and `settings` are the keys of the configuration's `analysis`.
    """
    names = [tables] if isinstance(tables, str) else list(tables)
    if unknown := [name for name in names if name not in TABLES]:
        raise BlinkError(f"There is no table {unknown[0]!r}. There are {', '.join(TABLES)}.")
    try:
        chosen = AnalysisSettings(**settings)
    except ValidationError as error:
        fault = error.errors()[0]
        raise BlinkError(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}.") from error
    second = None if replayed is None else _load(replayed)
    return compute_tables(_load(features), chosen, baseline, steps, second, names)


def compare(features: Any, baseline: str, *, replayed: Any = None, **settings: Any) -> pl.DataFrame:
    """The `comparison` table alone: every other model against `baseline`."""
    name = "comparison"
    return analyze(features, baseline=baseline, replayed=replayed, tables=name, **settings)[name]


def _load(features: Any) -> pl.DataFrame:
    if isinstance(features, str | Path):
        return read_features(Path(features))
    return tidy(pl.DataFrame(features))
