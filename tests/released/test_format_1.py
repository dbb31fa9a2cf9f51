"""What release 0.1.0 stored goes on working.

format-1.tar.xz is a study that the release's own code ran, with a tiny random model. It also holds
planted.json, a monitor that the release refitted on made-up signals, and its decisions on some.
"""

import tarfile
from pathlib import Path

import polars as pl
import polars.testing
import pytest

import blink
from blink.attention.schema import ATTENTION
from blink.generation.schema import GENERATIONS
from blink.grading.grade import extract
from blink.signals.item import item_signals
from tests.workflow.harness import Study

CELL = Path("results/tiny/cells/one/a")


@pytest.fixture
def released(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_a_study_goes_on_without_generating_again_and_keeps_its_signals(released, warm):
    study = Study(released, warm)
    before = {
        name: pl.read_parquet(CELL / f"{name}.parquet") for name in ("generations", "features")
    }
    study.configure(datasets={"a": {"samples": 5}})
    assert study.run("all_features").items["generations"] == 1
    for name, old in before.items():
        new = pl.read_parquet(CELL / f"{name}.parquet").head(4).select(old.columns)
        pl.testing.assert_frame_equal(new, old, rel_tol=1e-3, abs_tol=1e-5)


def test_a_study_opens_as_it_is(released):
    study = blink.open_study("results/tiny")
    for row in study.features.iter_rows(named=True):
        trace = study.trace("one", "a", row["id"])
        for name in ("h_full", "v_start", "a_bbox_start", "v_thinking_auc"):
            assert trace.signals[name] == pytest.approx(row[name])
    trace.save(released / "trace.html")
    assert trace.plot().axes


def test_a_monitor_decides_as_it_did(released):
    decided = pl.read_csv("decisions.csv", schema_overrides={"id": pl.String})
    assert 0 < decided["accept"].mean() < 1
    monitor = blink.Monitor.load("results/tiny/monitors/one/planted.json")
    found = monitor.score_table(decided.drop("probability", "accept"))
    assert found["accept"].equals(decided["accept"])
    assert found["probability"].to_list() == pytest.approx(decided["probability"].to_list())


def test_the_documented_python_runs(released):
    monitor = blink.Monitor.load("results/tiny/monitors/one/planted.json")
    result = monitor.ask("data/a/0.png", "What is the value for Delhi?", precision=0)
    assert result.reason and result.accept in (True, False)
    assert result.reading.signals["h_full"] > 0

    assert GENERATIONS.provenance(CELL / "generations.parquet")["runs"][0]["items"] == 4
    generation = next(GENERATIONS.rows(CELL / "generations.parquet"))
    signals = item_signals(generation, next(ATTENTION.rows(CELL / "attention.parquet")), None)
    assert signals["v_start"] == pl.read_parquet(CELL / "features.parquet")["v_start"][0]

    half = blink.grade(r"So it is $\boxed{\frac{1}{2}}$.", "0.5")
    assert repr(half) == "Grade(correct=True, extracted='1/2')"
    assert extract("Answer: A. No wait, it's B.", choices=["red", "green"]) == "B"
