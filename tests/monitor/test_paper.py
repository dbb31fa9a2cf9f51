"""The paper's monitor, and what any saved monitor refuses."""

import json

import numpy as np
import polars as pl
import pytest

from blink import Monitor
from blink.conditions import Condition, ModelEntry
from blink.data.settings import PromptSettings
from blink.errors import BlinkError
from blink.generation.settings import GenerationSettings
from blink.monitor.bound import split_runs
from blink.monitor.paper_fit import fit_paper_policy
from blink.monitor.settings import MonitorSettings
from blink.results.layout import StudyFiles
from blink.signals.schema import DROPS, FEATURES
from blink.stats.csv import read_csv
from blink.workflow.stages.monitors import fit_monitors
from tests.stats.planted import QUICK, World

PAPER = MonitorSettings(method="paper")
ENTROPY = World(beta_e=-1.2, beta_v=0, beta_ev=0)
VISION = World(beta_e=-0.3, beta_v=2.5, beta_ev=0)
SETUP = {"checkpoint": "org/model", "generation": {"temperature": 0.7}, "layers": [0, 1]}


def store(path, frame, setup=SETUP):
    FEATURES.write(path, frame.drop("length").to_dicts(), {"setup": setup})
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("monitors"), np.random.default_rng(0)
    drops = {name: rng.normal(1, 0.1, 1200) for name in DROPS}
    cells = {
        "entropy": ENTROPY.frame(rng, 1200, dataset="entropy").with_columns(**drops),
        "vision": VISION.frame(rng, 1200, dataset="vision").with_columns(**drops),
        "tiny": ENTROPY.frame(rng, 10, dataset="tiny").with_columns(correct=pl.int_range(10) > 1),
    }
    for name, frame in cells.items():
        store(features(folder, name), frame)
    condition = Condition.of(ModelEntry(checkpoint="x"), GenerationSettings(), PromptSettings())
    table = folder / "table.csv"
    fit_monitors(StudyFiles(folder), {"m": condition}, list(cells), PAPER, QUICK, "robust", table)
    return folder


def features(folder, dataset):
    return StudyFiles(folder).cell("m", dataset).table("features")


def load(folder, dataset):
    return Monitor.load(StudyFiles(folder).cell("m", dataset).monitor)


def test_the_veto_is_on_only_where_it_helps(folder):
    table = read_csv(folder / "table.csv").drop_nulls("dataset")
    assert table["dataset", "usable", "veto", "blindfold_veto", "same_choice"].rows() == [
        ("entropy", True, False, True, False),
        ("tiny", False, False, None, None),
        ("vision", True, True, True, True),
    ]


@pytest.mark.parametrize("dataset", ["entropy", "vision"])
def test_a_saved_monitor_meets_its_coverage(folder, dataset):
    decisions = load(folder, dataset).score_table(features(folder, dataset))
    assert decisions["accept"].sum() == 1080
    right = pl.read_parquet(features(folder, dataset))["correct"]
    assert decisions["probability"].mean() == pytest.approx(right.mean(), abs=1e-4)
    vetoed = decisions["reason"].str.contains("blind").sum()
    assert vetoed >= 54 if dataset == "vision" else vetoed == 0


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"termination": "max_tokens"}, "cut off"),
        ({"termination": None, "skipped": "too large"}, "no response: too large"),
        ({"parsed": False}, "no answer"),
        ({"h_full": float("nan")}, "not known"),
        ({"h_full": 5}, "above the limit"),
        ({"v_thinking_auc": 0.01}, "confident but blind"),
        ({"v_thinking_auc": None}, "needs v_thinking_auc"),
    ],
)
def test_each_cause_of_deferral_is_named(folder, change, reason):
    monitor = load(folder, "vision")
    good = {"h_full": 0.3, "v_thinking_auc": 0.4, "termination": "normal_stop", "parsed": True}
    assert monitor.score(good).accept
    decision = monitor.score(good | change)
    assert not decision.accept
    assert reason in decision.reason


def test_where_high_entropy_is_safer_the_monitor_follows():
    monitor = Monitor.fit(
        World(beta_e=1.5).frame(np.random.default_rng(1), 200).drop("v_thinking_auc"),
        method="paper",
    )
    assert [monitor.score({"h_full": h}).accept for h in (0.1, 0.9)] == [False, True]


@pytest.mark.parametrize("method", ["paper", "combined"])
def test_coverage_counts_truncated_runs(method):
    frame = ENTROPY.frame(np.random.default_rng(2), 200).drop("v_thinking_auc")
    frame = frame.with_columns(termination=pl.Series(["max_tokens"] * 50 + ["normal_stop"] * 150))
    assert Monitor.fit(frame, coverage=0.5, method=method).score_table(frame)["accept"].sum() == 100
    assert "out of reach" in Monitor.fit(frame, coverage=0.9, method=method).record.policy.summary


def test_a_cell_too_small_defers_everything_and_says_how_many_it_needs(folder):
    decision = load(folder, "tiny").score({"h_full": 0.01})
    assert not decision.accept
    assert "needs about 25 items, and has 10" in decision.reason


def test_refit_for_an_error_bound(folder):
    monitor = load(folder, "entropy").refit(features(folder, "entropy"), max_error=0.15)
    assert "same distribution" in monitor.record.policy.summary
    assert (monitor.record.setup, monitor.record.templates) == (
        SETUP,
        PromptSettings().model_dump(),
    )
    h_full, _, _, chance, _, _ = ENTROPY.draw(np.random.default_rng(3), 50_000)
    accepted = h_full <= monitor.record.policy.thresholds.entropy
    assert 1 - chance[accepted].mean() <= 0.15
    assert accepted.mean() > 0.6
    with pytest.raises(BlinkError, match="not both"):
        monitor.refit(features(folder, "entropy"), max_error=0.1, coverage=0.5)


def test_an_error_bound_out_of_reach_is_not_given():
    cell = ENTROPY.cell(np.random.default_rng(4), 120)
    few, hopeless = (
        fit_paper_policy(cell, MonitorSettings(method="paper", max_error=bound))
        for bound in (0.09, 0.001)
    )
    assert few.thresholds is hopeless.thresholds is None
    assert few.items_needed > 500
    assert "unlikely to help" in hopeless.summary


def test_the_bound_is_tested_on_one_item_from_each_unseen_group():
    cell = World(group_size=4).cell(np.random.default_rng(5), 400)
    fitting, testing = (part.frame["group"].to_list() for part in split_runs(cell, PAPER))
    assert sorted([*set(fitting), *testing]) == sorted(set(cell["group"]))


def test_other_models_and_settings_are_refused(folder, tmp_path):
    monitor, frame = load(folder, "entropy"), ENTROPY.frame(np.random.default_rng(6), 5)
    with pytest.raises(BlinkError, match="is for m"):
        monitor.score({"model": "other", "h_full": 0.1})
    hotter = store(tmp_path / "f.parquet", frame, SETUP | {"generation": {"temperature": 1}})
    for use in (monitor.score_table, monitor.refit):
        with pytest.raises(BlinkError, match=r"generation.temperature is 1, not 0.7"):
            use(hotter)
    assert "for entropy only" in monitor.score({"dataset": "other", "h_full": 0.1}).reason


@pytest.mark.parametrize(
    ("change", "message"), [({"format_version": 99}, "Upgrade"), ({"policy": {}}, "damaged")]
)
def test_a_newer_or_damaged_file_is_refused(folder, tmp_path, change, message):
    content = json.loads((folder / "monitors/m/entropy.json").read_text())
    (tmp_path / "m.json").write_text(json.dumps(content | change))
    with pytest.raises(BlinkError, match=message):
        Monitor.load(tmp_path / "m.json")
