import shutil

import numpy as np
import polars as pl
import pytest

from blink.attention.schema import ATTENTION, BLINDFOLD
from blink.errors import BlinkError
from blink.generation.schema import GENERATIONS
from blink.grading.schema import GRADES
from blink.results.layout import StudyFiles
from blink.signals.schema import FEATURES
from blink.workflow.stages.features import cell_features
from tests.simulated_study import simulate_study

TABLES = {
    "generations": GENERATIONS,
    "attention": ATTENTION,
    "grades": GRADES,
    "blindfold": BLINDFOLD,
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    return simulate_study(folder, items=8, tokens=(80, 80), unboxed=["tables"], blindfold=2)


def test_every_sampled_item_has_a_row_and_absent_signals_are_null(results):
    features = pl.read_parquet(results / "features.parquet")
    rows = {row["id"]: row for row in features.iter_rows(named=True)}
    assert list(rows) == [f"{name}-{index}" for name in ("charts", "tables") for index in range(8)]
    filled = {name for name, value in rows["charts-3"].items() if value is not None}
    assert filled == {"model", "dataset", "id", "item", "group", "category", "skipped"}
    truncated = rows["charts-5"]
    assert (truncated["termination"], truncated["correct"]) == ("max_tokens", False)
    assert truncated["h_ans"] is None and truncated["h_full"] > 0
    assert features.filter(pl.col("drop_evidence") > 0)["id"].to_list() == ["charts-0", "charts-1"]
    assert features.filter(dataset="tables")["a_bbox_start"].null_count() == 8
    assert not features.select(pl.any_horizontal(pl.col(pl.Float64).is_nan()).any()).item()


def test_provenance_reaches_the_features(results):
    cell = results / "cells/model-a/charts"
    source = ATTENTION.provenance(cell / "attention.parquet")
    assert FEATURES.provenance(cell / "features.parquet") == source
    assert FEATURES.provenance(results / "features.parquet")["cells"]["model-a"]["charts"] == source


def test_curves_average_the_normal_stops(results):
    cell = results / "cells/model-a/charts"
    traces = [row["image"] for row in ATTENTION.rows(cell / "attention.parquet")]
    normal = np.array([trace for index, trace in enumerate(traces) if index not in (3, 5)])
    curves = pl.read_parquet(cell / "curves.parquet")
    expected = normal.reshape(6, 40, 2).mean(axis=(0, 2))
    np.testing.assert_allclose(curves.filter(measure="v")["mean"], expected, rtol=1e-5)
    assert curves.filter(measure="prompt_recent")["mean"].to_list() == [1] * 16 + [0] * 24


def first_with(**changes):
    return lambda rows: [rows[0] | changes, *rows[1:]]


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("generations", first_with(prompt_key="old"), "another prompt for item 'charts-0'"),
        ("attention", first_with(prompt_key="old"), "another prompt for item 'charts-0'"),
        ("blindfold", first_with(prompt_key="old"), "another prompt for item 'charts-0'"),
        ("blindfold", first_with(seeing=np.zeros(2)), "scored 2 answer tokens"),
        ("attention", lambda rows: rows[::-1], "'charts-7' in the place of 'charts-0'"),
        ("generations", lambda rows: [*rows, rows[0]], "'charts-0' besides the sample"),
        ("grades", lambda rows: rows[:-1], "lacks item 'charts-7'"),
        ("grades", first_with(id="other"), "'other' in the place of"),
    ],
)
def test_files_from_different_runs_are_refused(results, tmp_path, name, spoil, message):
    cell = StudyFiles(shutil.copytree(results, tmp_path / "copy")).cell("model-a", "charts")
    TABLES[name].write(cell.table(name), spoil(list(TABLES[name].rows(cell.table(name)))))
    cell.table("features").unlink()
    with pytest.raises(BlinkError, match=message):
        cell_features(cell, ["blindfold"], [])
    assert not cell.table("features").exists()
