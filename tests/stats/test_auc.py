import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import blink
from blink.stats.auc import auc
from blink.stats.bootstrap import resample
from blink.stats.selective import Ranking
from tests.stats.planted import World

RNG = np.random.default_rng(0)
CELL = World(beta_0=0.5, group_size=3).frame(RNG, 400)
RIGHT = CELL["correct"].to_numpy()


def ranked(frame):
    return blink.analyze(frame, tables="signals")["signals"]


def test_an_own_column_is_ranked_in_its_own_direction_and_labels_are_not():
    mine = RNG.normal(size=400) - 2 * RIGHT
    disguised = {"correct_paper": RIGHT, "correct_judge": 1.0 * RIGHT, "reward": RIGHT + mine / 9}
    table = ranked(CELL.with_columns(mine=mine, score=10 * RIGHT, note=pl.lit("x"), **disguised))
    rows = {row["signal"]: row for row in table.to_dicts()}
    assert set(rows) == {"mine", "h_full", "v_thinking_auc", "length", "score"}
    assert (rows["score"]["auc"], rows["score"]["rank"]) == (None, None)
    assert "label under another name" in rows["score"]["reason"]
    best, expected = rows["mine"], roc_auc_score(RIGHT, -mine)
    assert (best["rank"], best["right_answers_are"]) == (1, "lower")
    assert best["auc"] == pytest.approx(expected)
    assert best["delta_auc"] == pytest.approx(expected - roc_auc_score(RIGHT, -CELL["h_full"]))
    assert 0 < best["delta_auc_low"] < best["delta_auc"] and best["q"] < 0.05


def test_a_signal_of_some_items_meets_entropy_on_those_items():
    some = CELL.with_columns(mine=pl.when(pl.int_range(400) < 150).then(3 * pl.col("h_full")))
    row = ranked(some).row(by_predicate=pl.col("signal") == "mine", named=True)
    assert (row["n"], row["delta_auc"]) == (150, 0)
    assert row["auc"] == pytest.approx(roc_auc_score(RIGHT[:150], -CELL["h_full"][:150]))


def test_the_analytic_error_is_that_of_resampling_groups():
    scores, groups = -CELL["h_full"].to_numpy().round(1), CELL["group"].cast(int).to_numpy()
    ranking = Ranking(scores, RIGHT)
    draws = resample(lambda weights: ranking.metrics(weights, 0.9)[:, 0], groups, 2000, RNG)
    found = auc(scores, RIGHT, groups)
    assert found.value == pytest.approx(roc_auc_score(RIGHT, scores))
    assert np.linalg.norm(found.influence) == pytest.approx(draws.std(), rel=0.06)


def test_noise_is_not_flattered_by_choosing_its_direction():
    noise = {f"noise_{index}": RNG.normal(size=400) for index in range(300)}
    table = ranked(CELL.select("id", "group", "correct", **noise))
    assert table["auc"].mean() == pytest.approx(0.5, abs=0.01)
    assert ((table["ci_low"] < 0.5) & (table["ci_high"] > 0.5)).mean() > 0.9
