"""Figure 3's table: how well each layer's attention finds the evidence."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from blink.signals.layers import Calibration
from blink.stats.bootstrap import weighted_mean
from blink.stats.rows import Row, explained, table
from blink.stats.settings import AnalysisSettings
from blink.stats.study import Cell


class ScoredCell(NamedTuple):
    model: str
    dataset: str
    scored: Calibration
    groups: Mapping[str, str]
    """By item."""
    chosen: Row
    """The model's layers.json."""


@table(
    *("model", "dataset", "calibration", "layer", "n", "skipped", "auroc", "ci_low", "ci_high"),
    *("peak", "calibrated", "in_force"),
)
def layers(
    cells: Iterable[ScoredCell], calibration: str, settings: AnalysisSettings
) -> Iterator[Row]:
    for model, dataset, scored, groups, chosen in cells:
        frame = pl.DataFrame({"group": [groups[item] for item in scored.ids]})
        cell = Cell(model, dataset, frame, settings)
        shared = cell.row(
            calibration=dataset == calibration, n=len(cell), skipped=sum(scored.skipped.values())
        )
        if not scored.ids:
            yield shared | {"reason": "no item has visual tokens both in and out of a box"}
            continue
        for row in _layer_rows(cell, scored):
            row["calibrated"] = row["layer"] in chosen["calibrated"]
            row["in_force"] = row["layer"] in chosen["layers"]
            yield shared | row


def _layer_rows(cell: Cell, scored: Calibration) -> Iterator[Row]:
    auroc = scored.mean_auroc()
    draws: np.ndarray | None = None
    for layer, value in enumerate(auroc):
        if np.isnan(value):
            yield {"layer": layer, "peak": False, "reason": f"it {scored.left_out[layer]}"}
            continue
        row = {"layer": layer, "auroc": value, "peak": layer == np.nanargmax(auroc)}
        with explained(row):
            if draws is None:
                draws = cell.draws(partial(weighted_mean, values=np.nan_to_num(scored.auroc)))
            row |= cell.interval(draws[:, layer]).columns()
        yield row
