"""One change at a time: which jobs run, and how many items the model processes.

Runs stop at `all_features`. What follows it takes no model, and is checked in dry runs.
"""

import json
import os
import shutil
from dataclasses import replace

import polars as pl
import polars.testing
import pytest

from tests.workflow.harness import MODEL_RULES, copy_checkout, draw, every_stage

SUMMARIES = {"analyze", "monitors", "figures", "index", "tidy"}
REPLAYS = {("attend", "one", "a"), ("verify", "one", "a")}


def table(study, name):
    return pl.read_parquet(study.results / f"cells/one/a/{name}.parquet")


def changed(before, after, column):
    """The ids of the items whose value differs."""
    return before.filter(before[column].ne_missing(after[column]))["id"].to_list()


def reasoned(features):
    """The id of an item whose response has reasoning."""
    return features.drop_nulls("a_bbox_start")["id"][0]


def append(path, text):
    path.write_text(path.read_text() + text)


def test_a_comment_in_a_moved_checkout_changes_nothing(small, tmp_path):
    moved = replace(small, checkout=copy_checkout(tmp_path / "moved"))
    for module in (moved.checkout / "src").rglob("*.py"):
        append(module, '# A comment.\n"""And a docstring."""\n')
    outcome = moved.run("all_features")
    assert not outcome.jobs
    assert not outcome.items


def test_a_new_model_and_data_set_run_their_cells_and_the_summaries(small, checkpoint):
    small.add_model("two", checkpoint("idefics3"))
    small.add_dataset("b", 2)
    small.configure(study={"models": ["one", "two"], "datasets": ["a", "b"]})
    outcome = small.run("all_features")
    new_cells = {("one", "b"), ("two", "a"), ("two", "b")}
    per_cell = {(rule, *cell) for rule in ("generate", "attend", "verify") for cell in new_cells}
    assert outcome.model_jobs == per_cell | {("calibrate", "two", "boxed")}
    assert ("one", "a") not in {job[1:] for job in outcome.jobs}
    assert outcome.items == every_stage(10, verification=3, calibration=3)
    assert len(pl.read_parquet(small.results / "features.parquet")) == 16


@pytest.mark.parametrize(
    ("file", "first", "spared"),
    [
        ("grading/numbers.py", {"grade", "features", *SUMMARIES}, "select_layers"),
        ("stats/logistic.py", SUMMARIES, "features"),
        ("report/figures/forests.py", {"figures", "index"}, "analyze"),
    ],
)
def test_edited_code_reruns_the_cpu_rules_that_reach_it(finished, tmp_path, file, first, spared):
    study = replace(finished.copy(tmp_path / "study"), checkout=copy_checkout(tmp_path / "code"))
    append(study.checkout / "src/blink" / file, "EDITED = True\n")
    planned = study.run("--dry-run").rules
    assert planned >= first
    assert not planned & {*MODEL_RULES, spared}


def test_a_statistics_setting_reruns_the_summaries(finished, tmp_path):
    study = finished.copy(tmp_path / "study")
    study.configure(analysis={"alpha": 0.1})
    assert study.run("--dry-run").rules == {*SUMMARIES, "layer_table"}


def test_edited_signals_and_boxes_rerun_no_model_while_the_layers_stand(small, tmp_path):
    study = replace(small, checkout=copy_checkout(tmp_path / "code"))
    append(study.checkout / "src/blink/signals/ratio.py", "EDITED = True\n")
    before = table(study, "features")
    labels = study.folder / "resources/bboxes/a.jsonl"
    labels.parent.mkdir(parents=True)
    label = {"id": reasoned(before), "boxes": [[0.5, 0.5, 1, 1]], "labelled_by": "a test"}
    labels.write_text(json.dumps(label))
    outcome = study.run("all_features")
    assert outcome.rules >= {"select_layers", "boxes", "features"}
    assert not outcome.model_jobs
    assert changed(before, table(study, "features"), "a_bbox_start") == [label["id"]]

    # A restored backup is older than the results.
    labels.write_text(json.dumps(label | {"boxes": [[0, 0, 1, 1]]}))
    os.utime(labels, (0, 0))
    assert study.run("all_features", "--dry-run").rules == {"boxes", "features", "all_features"}


def test_boxes_that_select_other_layers_rerun_attend(small):
    path = small.results / "models/one/layers.json"
    before = json.loads(path.read_text())["layers"]
    for index in range(3):
        small.edit_item(f"boxed-{index}", boxes=[[64, 0, 128, 96]])
    outcome = small.run("all_features")
    assert json.loads(path.read_text())["layers"] != before
    assert outcome.model_jobs == REPLAYS
    assert outcome.items == {"attention": 6, "verification": 1}


def test_a_corrected_answer_and_box_are_regraded_without_a_model(small):
    grades, before = table(small, "grades"), table(small, "features")
    item = reasoned(before)
    small.edit_item(item, answer="ba"[int(item[-1]) % 2], boxes=[[64, 0, 128, 96]])
    small.edit_item("boxed-0", answer="b")
    outcome = small.run("all_features")
    assert outcome.rules >= {"grade", "features"}
    assert not outcome.model_jobs
    assert changed(grades, table(small, "grades"), "answer") == [item]
    assert changed(before, table(small, "features"), "a_bbox_start") == [item]


def test_a_corrected_box_is_blindfolded_again_for_that_item_alone(finished, tmp_path):
    study = finished.copy(tmp_path / "study")
    target = "results/tiny/cells/idefics3/charts/blindfold.parquet"
    study.edit_item(pl.read_parquet(study.folder / target)["id"][0], boxes=[[64, 0, 100, 40]])
    assert study.run(target).items == {"blindfold": 1}


def test_more_samples_cost_only_the_new_items(small):
    before = table(small, "generations")
    small.configure(datasets={"a": {"samples": 8}})
    outcome = small.run("all_features")
    assert outcome.model_jobs == REPLAYS | {("generate", "one", "a")}
    assert outcome.items == every_stage(2)
    assert table(small, "generations").head(6).equals(before)


def test_an_edited_question_and_picture_cost_those_two_items(small):
    before = table(small, "generations")
    small.edit_item(before["id"][2], question="Which now?")
    draw(small.folder / f"data/a/{before['id'][4][2:]}.png", 1234)
    outcome = small.run("all_features")
    assert outcome.model_jobs == REPLAYS | {("generate", "one", "a")}
    assert outcome.items == every_stage(2)
    assert changed(before, table(small, "generations"), "entropy") == list(before["id"][[2, 4]])


def test_other_layers_rerun_attend_and_no_generation(small):
    before = table(small, "features")
    small.configure(models={"one": {"layers": [0, 7]}})
    outcome = small.run("all_features")
    assert outcome.model_jobs == REPLAYS
    assert outcome.items == {"attention": 6, "verification": 1}
    assert (
        len(changed(before, table(small, "features"), "v_start")) == before["v_start"].count() > 0
    )


@pytest.mark.parametrize("change", ["sampling", "prompt", "checkpoint", "image size"])
def test_what_shapes_a_response_reruns_generation_and_all_after_it(small, change):
    before = table(small, "features")
    # A correction in the same run must not hide the change.
    small.edit_item("a-0", answer="b")
    if change == "sampling":
        small.configure(generation={"temperature": 50, "top_k": 0})
    elif change == "prompt":
        small.configure(prompts={"layout": "{question}{choices}"})
    elif change == "image size":
        small.configure(models={"one": {"max_image_tokens": 4}})
    else:
        from tests import tiny

        tiny.save(small.folder / "models/one", "qwen3_vl", seed=1)
    outcome = small.run("all_features")
    recalibrated = {} if change == "sampling" else {"calibration": 3}
    assert outcome.items == every_stage(6, verification=1, **recalibrated)
    assert outcome.rules >= {"generate", "attend", "verify", "grade", "features", "all_features"}
    assert len(changed(before, table(small, "features"), "h_full")) == 6


def test_a_change_is_seen_when_snakemakes_records_are_lost(small):
    shutil.rmtree(small.folder / ".snakemake")
    small.configure(datasets={"a": {"samples": 7}})
    assert small.run("all_features").items == every_stage(1)


def test_shards_give_what_one_job_gives(small):
    whole = table(small, "generations"), table(small, "features")
    shutil.rmtree(small.results)
    small.configure(study={"shard_size": 4})
    outcome = small.run("all_features")
    assert [job[0] for job in outcome.jobs].count("generate") == 2
    assert outcome.items["generations"] == 6
    assert table(small, "generations")["token_ids"].equals(whole[0]["token_ids"])
    pl.testing.assert_frame_equal(table(small, "features"), whole[1], rel_tol=1e-3, abs_tol=1e-5)
