import shutil

import polars as pl
import pytest

from blink.data.schema import BOXES
from blink.results.layout import StudyFiles
from blink.signals.schema import LAYERS
from blink.stats.csv import read_csv
from blink.stats.settings import AnalysisSettings
from blink.workflow.stages.analysis import write_layers
from tests.simulated_study import PEAK_LAYER, simulate_study


def test_the_table_finds_the_planted_layer_and_says_why_a_set_has_none(tmp_path):
    results = simulate_study(tmp_path, datasets=(), items=30)
    maps = results / "models/model-a/calibration"
    shutil.copy(maps / "calibration.parquet", maps / "bare.parquet")
    shutil.copytree(results / "datasets/calibration", results / "datasets/bare")
    BOXES.write(results / "datasets/bare/boxes.parquet", [])
    settings = AnalysisSettings(resamples=400)
    cells = [StudyFiles(results).cell("model-a", name) for name in ("calibration", "bare")]
    write_layers(cells, "calibration", settings, tmp_path / "layers.csv")

    table = read_csv(tmp_path / "layers.csv")
    scored = table.filter("calibration")
    stored = LAYERS.read_json(results / "models/model-a/layers.json")
    assert scored["auroc"].to_list() == pytest.approx(stored["auroc"], abs=1e-5)
    assert scored.filter("peak")["layer"].to_list() == [PEAK_LAYER]
    assert scored.filter("in_force")["layer"].to_list() == [4, 5, 6, 7, 8, 9]
    assert scored["ci_low"][0] < 0.5 < scored["ci_high"][0] < scored["ci_low"][PEAK_LAYER]
    bare = table.filter(~pl.col("calibration")).row(0, named=True)
    assert (bare["skipped"], bare["auroc"]) == (30, None)
    assert "in and out of a box" in bare["reason"]
