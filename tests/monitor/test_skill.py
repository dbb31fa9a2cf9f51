"""The default monitor, on simulated signals whose truth is known."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from blink import Monitor
from blink.errors import BlinkError
from blink.monitor.bound import split_runs
from blink.monitor.settings import MonitorSettings
from blink.stats.features import tidy
from blink.stats.study import Study
from tests.monitor.haystack import Haystack, scores, with_heads
from tests.stats.planted import QUICK

NEEDLE = Haystack(strength=2, right=0.6)


@pytest.fixture(scope="module")
def monitor():
    return Monitor.fit(NEEDLE.frame(0, 300))


@pytest.fixture(scope="module")
def new():
    return NEEDLE.draw(np.random.default_rng(1), 4000)


@pytest.fixture
def ordinary(new):
    """A row that is likely to be right, with the other signals at their median."""
    return dict.fromkeys(new[0].select(pl.col(pl.Float64)).columns, 1.0) | {"needle": 1.8}


def test_one_signal_among_fifty_is_found(monitor, new):
    frame, chance = new
    best = roc_auc_score(frame["correct"], chance)
    assert roc_auc_score(frame["correct"], scores(monitor, frame)) > best - 0.03
    worth = monitor.record.policy.worth
    assert monitor.record.policy.signals[0] == "needle"
    assert worth.skill and worth.auroc_low < best < worth.auroc_high
    assert all(baseline.auroc < 0.6 for baseline in worth.baselines.values())
    assert worth.error_rate < 0.2 < worth.baselines["paper"].error_rate


def test_by_default_it_accepts_only_what_is_probably_right(monitor, new):
    frame, chance = new
    decisions = monitor.score_table(frame)
    accepted = decisions["accept"].to_numpy()
    assert np.abs(decisions["probability"].to_numpy() - chance).mean() < 0.06
    assert decisions.filter("accept")["probability"].min() >= 0.8
    assert chance[accepted].mean() > 0.85
    assert accepted.mean() == pytest.approx((chance >= 0.8).mean(), abs=0.08)


@pytest.mark.parametrize("seed", range(3))
def test_on_noise_it_says_that_it_has_no_skill_and_accepts_none(seed):
    frame = Haystack().frame(seed, 300)
    monitor = Monitor.fit(frame)
    decisions = monitor.score_table(frame)
    assert not monitor.record.policy.usable and not decisions["accept"].any()
    assert decisions["probability"].to_list() == pytest.approx([frame["correct"].mean()] * 300)
    assert "no skill" in decisions["reason"][0]


@pytest.mark.parametrize("method", ["combined", "paper"])
def test_noise_never_reverses_a_monitor(method):
    frame = Haystack().frame(3, 40).select("h_full", "correct")
    if roc_auc_score(frame["correct"], frame["h_full"]) < 0.5:
        frame = frame.with_columns(h_full=1 / pl.col("h_full"))
    monitor = Monitor.fit(frame, coverage=0.9, method=method)
    low, high = (monitor.score({"h_full": frame["h_full"].quantile(q)}) for q in (0, 1))
    assert low.accept and not high.accept
    assert not monitor.score({"h_full": 4.3}).accept


def test_a_model_that_is_nearly_always_right_needs_no_skill_to_be_accepted():
    frame = Haystack(right=0.95).frame(4, 300)
    decisions = Monitor.fit(frame).score_table(frame)
    assert decisions["accept"].all() and "base rate" in decisions["reason"][0]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"v_thinking_auc": 0.026}, "unlike anything that the monitor was fitted on: v_thinking_a"),
        ({"needle": 100}, "fitted on: needle is 100"),
        ({"needle": None}, "needs the signal needle"),
        ({"needle": 0.6}, "most against it: low needle"),
        ({"termination": "max_tokens"}, "cut off"),
        ({"parsed": False}, "no answer"),
    ],
)
def test_each_cause_of_deferral_is_named(monitor, ordinary, change, reason):
    assert "most for it: high needle" in monitor.score(ordinary).reason
    decision = monitor.score(ordinary | change)
    assert not decision.accept and reason in decision.reason


def test_ordinary_answers_are_seldom_called_unfamiliar(monitor, new):
    assert monitor.score_table(new[0])["reason"].str.contains("unlike").mean() < 0.02


def test_a_coverage_or_an_error_bound_can_be_asked_for(monitor, new):
    fitted = NEEDLE.frame(5, 900)
    assert monitor.refit(fitted, coverage=0.7).score_table(fitted)["accept"].sum() == 630
    bounded = monitor.refit(fitted, max_error=0.15)
    accepted = bounded.score_table(new[0])["accept"].to_numpy()
    assert accepted.mean() > 0.25 and 1 - new[1][accepted].mean() <= 0.15


def test_the_groups_that_test_a_bound_have_no_say_in_the_signals():
    frame, settings = Haystack(2, 0.6, group_size=2).frame(6, 900), MonitorSettings(max_error=0.3)
    (cell,) = Study.of(tidy(frame), QUICK).cells
    fitting, _ = split_runs(cell, settings)
    # Where it is tested, and only there, this signal gives the label away.
    told = pl.when(~pl.col("id").is_in(fitting["id"])).then(pl.col("correct") * 0.5).otherwise(0)
    (leaky,) = Study.of(tidy(frame.with_columns(pl.col("own_0") + told)), QUICK).cells
    honest, tempted = (Monitor.of_cells([c], settings).record.policy for c in (cell, leaky))
    assert honest.usable and tempted.scorer.terms == honest.scorer.terms


def test_whole_groups_are_held_out():
    """Each group's copies share their signals and label, which only a leak could exploit."""
    frame = pl.concat([Haystack().frame(7, 60)] * 5).drop("id")
    assert not Monitor.fit(frame).record.policy.worth.skill
    assert Monitor.fit(frame.drop("group")).record.policy.worth.skill


def test_one_head_is_found_among_hundreds():
    rng = np.random.default_rng(8)
    frame, more = (with_heads(Haystack().frame(n, n), rng, 6, 16, echo=1.5) for n in (300, 600))
    monitor = Monitor.fit(frame)
    assert next(iter(monitor.record.policy.scorer.terms)) == "heads.answer_0_0"
    assert roc_auc_score(more["correct"], monitor.score_table(more)["probability"]) > 0.8


@pytest.mark.parametrize(
    ("name", "settings", "used"),
    [
        ("agreement", {}, False),
        ("agreement", {"budget": "resample"}, True),
        ("mine", {"ignore": ["mine"]}, False),
        ("reliance_mean", {}, True),
        ("reliance_mean", {"ignore": ["reliance"]}, False),
        ("a_bbox_start", {}, False),
        ("drop_mid", {}, False),
        ("reward", {}, False),
    ],
)
def test_it_uses_only_what_a_new_question_will_have(name, settings, used):
    frame = Haystack(3, planted=(name,)).frame(9, 120).select(name, "h_full", "correct")
    record = Monitor.fit(frame.with_columns(item=pl.int_range(120) // 3), **settings).record
    assert (name in record.policy.signals, record.responses) == (
        used,
        3 if "budget" in settings else 1,
    )


def test_a_monitor_across_data_sets_is_judged_on_those_it_never_saw():
    def fitted(*planted):
        worlds = (Haystack(2, planted=(name,)) for name in planted)
        frames = [world.frame(n, 150, f"set{n}") for n, world in enumerate(worlds)]
        return Monitor.fit(pl.concat(frames, how="diagonal")), frames[0]

    shared, frame = fitted("own_0", "own_0")
    assert shared.record.dataset is None and shared.record.policy.worth.auroc > 0.8
    unlabelled = shared.score_table(frame.drop("dataset"))
    assert unlabelled["probability"].equals(shared.score_table(frame)["probability"])
    assert not fitted("own_0", "own_1")[0].record.policy.worth.skill


def test_a_table_that_lacks_a_signal_or_holds_two_models_is_refused(monitor, new):
    with pytest.raises(BlinkError, match="no column needle"):
        monitor.score_table(new[0].drop("needle"))
    with pytest.raises(BlinkError, match="for one model"):
        Monitor.fit(new[0].with_columns(model=pl.col("group") % 2))
    with pytest.raises(BlinkError, match="did you mean 'coverage'"):
        Monitor.fit(new[0], coverag=0.5)


def test_the_file_is_plain_json_and_scores_without_torch(monitor, ordinary, tmp_path):
    monitor.save(path := tmp_path / "m.json")
    assert json.loads(path.read_text())["policy"]["worth"]["auroc"] > 0.8
    code = (
        "import json, sys, blink; monitor = blink.Monitor.load(sys.argv[1]);"
        "print(monitor.score(json.loads(sys.argv[2]))); assert 'torch' not in sys.modules"
    )
    command = [sys.executable, "-c", code, path, json.dumps(ordinary)]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert printed.strip() == str(monitor.score(ordinary))
