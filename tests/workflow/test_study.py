"""The whole workflow, on a tiny checkpoint of each family."""

import json

import numpy as np
import polars as pl
import pytest

from blink.attention.schema import ATTENTION, BLINDFOLD, VERIFICATION
from blink.generation.schema import GENERATIONS
from blink.stats.dilution import FADES
from tests.workflow.harness import new_study

FAMILIES = ("qwen3_vl", "qwen2_5_vl", "glm4v", "idefics3")


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_passes_every_stage(finished, family):
    cell = finished.results / "cells" / family / "charts"
    features = pl.read_parquet(cell / "features.parquet")
    assert sorted(features["id"]) == [f"charts-{index}" for index in range(10)]
    assert features.filter(pl.col("skipped").is_not_null())["id"].to_list() == ["charts-2"]
    assert features["h_full"].count() == 9
    assert features["drop_blind"].count() == 2

    read = {row["id"]: row for row in ATTENTION.rows(cell / "attention.parquet")}
    assert set(read["charts-1"]["rect_picture"]) == {0, 1}
    verified = {row["id"]: row for row in VERIFICATION.rows(cell / "verification.parquet")}
    assert verified["charts-1"]["mass"] < 1e-4
    for row in BLINDFOLD.rows(cell / "blindfold.parquet"):
        assert not np.allclose(row["seeing"], row["blind"])

    layers = json.loads((finished.results / "models" / family / "layers.json").read_text())
    assert len(layers["auroc"]) == 8
    assert ATTENTION.provenance(cell / "attention.parquet")["layers"] == layers["layers"]
    assert layers["layers"] == ([1, 4] if family == "glm4v" else layers["calibrated"])
    assert family in (finished.reports / "index.html").read_text()


def test_outputs_record_their_provenance(finished):
    made = GENERATIONS.provenance(finished.results / "cells/glm4v/charts/generations.parquet")
    weights = json.loads((finished.results / "models/glm4v/checkpoint.json").read_text())
    assert made["revision"] == weights["revision"]
    assert (made["engine"], made["device"], made["dtype"]) == ("transformers", "cpu", "float32")
    assert {"torch", "transformers"} <= set(made["libraries"])
    assert made["settings"]["generation"]["max_tokens"] == 96
    assert [run["items"] for run in made["runs"]] == [10]


def test_a_second_run_does_nothing(finished, tmp_path):
    again = finished.copy(tmp_path / "study").run()
    assert "Nothing to be done" in again.output
    assert not again.jobs


def test_random_weights_do_not_fade_beyond_dilution(warm, checkpoint, tmp_path):
    study = new_study(tmp_path, warm)
    script = {"reasoning": "prompted", "reasoning_tokens": 300, "answer_tokens": 100}
    study.add_model("random", checkpoint("qwen3_vl"), layers=[0, 1, 2], **script)
    study.add_dataset("a", 48)
    study.configure(
        study={"models": ["random"], "datasets": ["a"]},
        # So hot that the tiny model's leaning to stop is gone, and it runs on.
        generation={"max_tokens": 512, "temperature": 50, "top_k": 0, "top_p": 1, "batch_size": 48},
        verify={"samples": 0},
    )
    study.run("analyze")
    row = pl.read_csv(study.reports / "tables/dilution.csv").row(0, named=True)
    assert row["n"] >= 15
    assert row["v_ci_high"] < 0.8, "raw attention to the image does collapse"
    assert row["share_ci_low"] > 0.8
    assert row["verdict"] != FADES


@pytest.mark.sweep
def test_every_further_type_passes_the_whole_workflow(warm, checkpoint, tmp_path):
    from tests.tiny import NAMED

    study, names = new_study(tmp_path, warm), [name for name in NAMED if name not in FAMILIES]
    for name in names:
        study.add_model(name, checkpoint(name), reasoning="prompted", reasoning_tokens=40)
    study.add_dataset("a", 3)
    study.edit_item("a-1", images=["1.png", "0.png"])
    study.configure(study={"models": names, "datasets": ["a"]}, blindfold={"samples": 1})
    study.run()
    features = pl.read_parquet(study.results / "features.parquet")
    for column in ("v_start", "a_bbox_start", "reliance_mean"):
        assert features[column].count() == 3 * len(names)
    for name in names:
        verified = VERIFICATION.rows(study.results / "cells" / name / "a/verification.parquet")
        assert max(row["mass"] for row in verified) < 3e-5
