import numpy as np
import polars as pl
import pytest
from scipy import stats

import blink
from blink.cli import main
from blink.errors import BlinkError
from blink.stats.csv import read_csv
from tests.stats.conditions import Condition, Items

RNG = np.random.default_rng(0)
ITEMS = Items.draw(RNG, 150)
BASE = Condition().answer(RNG, ITEMS, "base")


def compared(*frames, **options):
    table = blink.compare(pl.concat(frames, how="diagonal_relaxed"), "base", **options)
    return {row["measure"]: row for row in table.to_dicts()}


def test_a_difference_is_the_paired_t_test_and_copies_add_no_evidence():
    new = Condition(weight=1.2).answer(RNG, ITEMS, "new").with_columns(mine=pl.col("h_full") * 2)
    base = BASE.with_columns(mine=pl.col("h_full"))
    expected = stats.ttest_rel(new["mine"], base["mine"])
    copies = new.filter(pl.col("mine") > 0.8).with_columns(id=pl.col("id") + "again")
    for row in (compared(base, new)["mine"], compared(base, new.reverse(), copies)["mine"]):
        assert (row["n"], row["verdict"]) == (150, "higher")
        assert row["difference"] == pytest.approx((new["mine"] - base["mine"]).mean())
        assert (row["ci_low"], row["ci_high"]) == pytest.approx(expected.confidence_interval())


def test_a_model_that_only_writes_longer_does_not_look_less():
    rows = compared(BASE, Condition(tokens=900).answer(RNG, ITEMS, "new"))
    assert rows["length"]["verdict"] == "higher"
    assert rows["v_thinking_mean"]["ci_high"] < 0
    assert rows["v_thinking_mean"]["verdict"] == "confounded by length"
    assert rows["v_equal_tokens"]["verdict"] == "no clear change"
    blinder = Condition(tokens=900, weight=0.8).answer(RNG, ITEMS, "new")
    assert compared(BASE, blinder)["v_equal_tokens"]["verdict"] == "lower"


def test_each_pair_meets_at_the_most_tokens_that_both_wrote():
    frame = pl.DataFrame(
        [
            *[("base", "a", 0.5, 0.4, 0.3), ("new", "a", 0.9, 0.6, None)],
            *[("base", "b", 0.5, None, None), ("new", "b", 0.6, 0.1, 0.1)],
            *[("base", "c", None, None, None), ("new", "c", 0.6, 0.1, 0.1)],
        ],
        ["model", "id", "v_upto_16", "v_upto_32", "v_upto_128"],
        orient="row",
    )
    row = compared(frame)["v_equal_tokens"]
    assert (row["n"], row["difference"]) == (2, pytest.approx(0.15))
    assert row["ci_low"] is None and "5 independent groups" in row["reason"]


def test_the_same_words_are_paired_response_by_response():
    base = Condition().answer(RNG, ITEMS, "base", responses=2)
    new = Condition(tokens=900).answer(RNG, ITEMS, "new", responses=2)
    replayed = base.with_columns(pl.col("v_thinking_mean") + 0.01, model=pl.lit("new"))
    row = compared(base, new, replayed=replayed[::3])["v_thinking_mean_same_words"]
    assert (row["n"], row["basis"], row["verdict"]) == (100, "same words", "higher")
    assert (row["ci_low"], row["ci_high"]) == pytest.approx((0.01, 0.01))


def test_truncated_responses_count_against_a_model_and_skipped_items_do_not():
    place = pl.int_range(150)
    ends = pl.when(place < 30).then(pl.lit("max_tokens")).when(place < 140).then("termination")
    skipped = pl.when(place >= 140).then(pl.lit("too large"))
    rows = compared(BASE, BASE.with_columns(model=pl.lit("new"), termination=ends, skipped=skipped))
    assert rows["accuracy"]["difference"] == pytest.approx(-BASE["correct"][:30].sum() / 140)
    assert rows["truncated"]["difference"] == pytest.approx(30 / 140)
    finished = rows["accuracy_normal_stops"]
    assert (finished["n"], finished["difference"]) == (110, 0)
    assert finished["ci_low"] < -0.01, "no flip in 110 items does not prove that there are none"


def test_an_item_flips_with_most_of_its_responses():
    labels = {"base": "110 001 111 10-", "new": "001 111 100 11-"}
    frame = pl.DataFrame(
        {"model": model, "item": item, "id": f"{item}#{index}", "correct": right}
        for model, text in labels.items()
        for item, responses in zip("abcd", text.split(), strict=True)
        for index, right in enumerate(responses.strip("-"))
    )
    found = blink.analyze(frame, baseline="base", tables="flips")["flips"]
    assert found["item", "change", "baseline_id", "id"].rows() == [
        ("a", "now wrong", "a#0", "a#0"),
        ("b", "now right", "b#0", "b#0"),
        ("c", "now wrong", "c#0", "c#1"),
    ]


def test_the_command_compares_and_orders_the_curve_by_step(tmp_path):
    later = {"step-1000": Condition(skill=2), "step-200": Condition(skill=1.2)}
    frames = [BASE, *(each.answer(RNG, ITEMS, name)[10:] for name, each in later.items())]
    pl.concat(frames).drop("h_full").write_csv(features := tmp_path / "features.csv")
    steps = ["--step", "step-1000=1000", "--step", "base=0", "--step", "step-200=200"]
    command = ["analyze", str(features), "--out", str(tmp_path), "--resamples", "200"]
    assert main([*command, "--baseline", "base", *steps]) == 0
    written = read_csv(tmp_path / "tables/comparison.csv")
    expected = blink.compare(features, "base")["difference"].to_list()
    assert written["difference"].to_list() == pytest.approx(expected)
    curve = read_csv(tmp_path / "tables/training.csv").filter(measure="accuracy")
    assert curve["step", "n"].rows() == [(0, 140), (200, 140), (1000, 140)]
    assert curve["mean"][0] == pytest.approx(BASE["correct"][10:].mean())


def test_what_cannot_be_compared_says_why():
    with pytest.raises(BlinkError, match=r"No model is named 'bsae'\. There are base"):
        blink.compare(BASE, "bsae")
    unnamed = pl.concat([BASE, BASE.with_columns(model=pl.lit("new"))]).drop("id", "item")
    assert "paired by id" in blink.compare(unnamed, "base")["reason"].item()
