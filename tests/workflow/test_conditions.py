"""One study with a baseline, several responses to each item and a signal of the user's own."""

import json

import numpy as np
import polars as pl
import pytest

import blink
from tests import tiny
from tests.browser import browser, page  # noqa: F401
from tests.test_tracer import same_signals

SCRIPT = {"reasoning": "prompted", "reasoning_tokens": 12, "answer_tokens": 6}
SIGNAL = """
import blink

@blink.signal
def best_head(trace):
    return trace.heads.mean(axis=2).max()
"""
KINDS = {
    "a-0": {"choices": ["left", "right"], "answer": "left"},
    "a-1": {"choices": None, "answer": "1.5", "precision": 1},
    "a-2": {"choices": None, "answer": "a cat"},
}


@pytest.fixture(scope="module")
def compared(built_once, checkpoint, tmp_path_factory):
    def build(study):
        study.add_model("base", checkpoint("qwen3_vl"), step=0, **SCRIPT)
        tiny.save(study.folder / "models/tuned", "qwen3_vl", seed=1)
        study.add_dataset("a", 6)
        for item, fields in KINDS.items():
            study.edit_item(item, **fields)
        (study.folder / "mine.py").write_text(SIGNAL)
        study.configure(
            study={"models": ["base", "tuned", "same", "terse"], "datasets": ["a"]},
            models={
                "tuned": {"extends": "base", "checkpoint": "models/tuned", "step": 100},
                "same": {"extends": "base"},
                "terse": {"extends": "base", "prompts": {"layout": "{question}{choices}"}},
            },
            generation={"responses": 2},
            verify={"samples": 0},
        )
        study.configure(study={"baseline": "base"})
        with (study.folder / "study.yaml").open("a") as file:
            file.write("signals: [mine.py]\n")
        (study.folder / "items.json").write_text(json.dumps(study.run().items))

    return built_once("compared", build)


def test_work_that_conditions_share_is_done_once(compared):
    done = json.loads((compared.folder / "items.json").read_text())
    # `same` costs nothing, and `tuned` also reads the baseline's words.
    assert (done["generations"], done["attention"], done["calibration"]) == (48, 48, 9)


def test_conditions_are_read_in_the_baselines_layers(compared):
    base, tuned = (
        json.loads((compared.results / "models" / name / "layers.json").read_text())
        for name in ("base", "tuned")
    )
    assert tuned["layers"] == base["layers"] != tuned["calibrated"]


def test_the_comparison_is_the_mean_difference_between_items(compared):
    features = blink.open_study(compared.results).features.filter(termination="normal_stop")
    means = features.pivot("model", index="item", values="best_head", aggregate_function="mean")
    table = pl.read_csv(compared.reports / "tables/comparison.csv").filter(measure="best_head")
    found = dict(table.select("model", "difference").rows())
    assert found == pytest.approx({m: (means[m] - means["base"]).mean() for m in found}, abs=1e-5)
    assert set(found) == {"tuned", "same", "terse"}
    assert found["same"] == 0 != found["tuned"]


def test_the_page_opens_with_each_models_change_against_the_baseline(compared, page):  # noqa: F811
    page.goto((compared.reports / "index.html").as_uri())
    models = page.locator(".opening").evaluate_all("all => all.map(part => part.dataset.model)")
    assert models == ["tuned", "same", "terse", "base"]
    assert page.locator(".opening [data-question=change]").count() == 3
    row = pl.read_csv(compared.reports / "tables/comparison.csv")
    row = row.filter(model="tuned", measure="best_head").row(0, named=True)
    table = page.locator("#change details", has_text="tuned against base on a").first
    assert f"{row['difference']:+.3g}".replace("-", "−") in table.text_content()
    assert page.get_by_text("Those of the baseline, base.").count() == 3


def test_the_same_words_are_the_baselines_read_by_the_other_weights(compared):
    study = blink.open_study(compared.results)
    words = study.trace("base", "a", "a-0")
    settings = {"layers": words.layers, "signals": compared.folder / "mine.py", **SCRIPT}
    tuned = blink.Tracer(compared.folder / "models/tuned", **settings)
    again = tuned.trace(words.pictures, words.question, words.choices, words.token_ids)
    row = pl.read_parquet(compared.results / "same_words.parquet").filter(id="a-0")
    assert row["model"].to_list() == ["tuned"]
    for name in ("best_head", "h_full"):
        assert row[name].item() == pytest.approx(again.signals[name], rel=1e-3)


@pytest.mark.parametrize("item", KINDS)
def test_a_study_a_tracer_and_a_monitor_give_the_same_signals(compared, item, monkeypatch):
    monkeypatch.chdir(compared.folder)
    study = blink.open_study(compared.results, signals="mine.py")
    stored = study.trace("base", "a", item)
    row = study.features.filter(model="base", id=item).row(0, named=True)
    assert stored.signals == pytest.approx({name: row[name] for name in stored.signals})

    asked = stored.pictures, stored.question, stored.choices
    settings = {"layers": stored.layers, "max_tokens": 96, "signals": "mine.py", **SCRIPT}
    fresh = blink.Tracer("models/base", **settings).trace(
        *asked, precision=stored.precision, id=item
    )
    assert fresh.token_ids == stored.token_ids
    np.testing.assert_allclose(fresh.reliance, stored.reliance, atol=1e-4)
    unboxed = [name for name in fresh.signals if fresh.signals[name] is not None]
    same_signals(*({name: found[name] for name in unboxed} for found in (fresh.signals, row)))

    monitor = blink.Monitor.load(compared.results / "monitors/base/a.json")
    read = monitor.ask(*asked, stored.precision).reading.signals
    unseeded = blink.Tracer("models/base", **settings).trace(*asked, precision=stored.precision)
    shared = [name for name in unseeded.signals if read.get(name) is not None]
    assert {"h_full", "heads"} <= {*shared}
    assert read["parsed"] == (unseeded.answer is not None)
    same_signals(*({name: found[name] for name in shared} for found in (read, unseeded.signals)))


def test_an_edited_signal_reruns_no_model_and_more_responses_keep_the_stored(compared, tmp_path):
    study = compared.copy(tmp_path / "study")
    (study.folder / "mine.py").write_text(SIGNAL.replace("max()", "min()"))
    planned = study.run("--dry-run")
    assert "features" in planned.rules and not planned.model_jobs
    study.configure(generation={"responses": 3})
    assert study.run("results/tiny/cells/base/a/generations.parquet").items["generations"] == 6


def test_no_job_is_lost_when_the_baselines_layers_are_chosen_again(compared, tmp_path):
    study = compared.copy(tmp_path / "study")
    study.configure(study={"models": ["base", "tuned"]}, reliance={"samples": 0})
    (study.results / "datasets/boxed/boxes.parquet").unlink()
    study.run("all_features")
    assert blink.open_study(study.results).features["reliance_mean"].count() == 0


def test_responses_that_come_with_the_items_are_read_in_place_of_sampling(small):
    path = small.folder / "data/a/items.jsonl"
    item = json.loads(path.read_text().splitlines()[0])
    del item["id"]
    rollouts = [("Hm.</think>A", 1.0), ("So so.</think>A", 0.0), ("No.</think>B", 0.0)]
    path.write_text("\n".join(json.dumps(item | {"response": r, "reward": w}) for r, w in rollouts))
    small.run("all_features")
    study = blink.open_study(small.results)
    features = study.features.sort("reward", "agreement")
    assert features["group"].n_unique() == 1
    assert features["correct"].to_list() == [False, False, True], "the user's reward decides"
    assert features["agreement"].to_list() == [0, 0.5, 0.5]
    traces = list(study.traces("one", "a"))
    assert {trace.text for trace in traces} == {text for text, _ in rollouts}
    assert all(np.isfinite(trace.entropy).all() for trace in traces)
