"""Whatever failed, was deleted or was damaged, a run that exits 0 leaves nothing stale."""

import json
import os
import shutil
import threading
from dataclasses import replace

import polars as pl
import pytest

from blink.errors import BlinkError
from blink.generation.schema import GENERATIONS
from blink.tables import check_sources
from tests import tiny
from tests.generation.test_server import Imitation
from tests.workflow.harness import MODEL_RULES, copy_checkout, draw, edit, every_stage
from tests.workflow.ordeal import Ordeal, outputs

CELL = "cells/one/a"


def failing(study, function):
    return replace(study, environment=study.environment | {"BLINK_TEST_FAULT": f"early {function}"})


def test_a_failed_generate_runs_again_with_the_new_temperature_and_weights(small):
    small.configure(generation={"temperature": 5})
    tiny.save(small.folder / "models/one", "qwen3_vl", seed=1)
    failed = failing(small, "blink.workflow.stages.generate:generate").run(
        "all_features", fails=True
    )
    assert failed.items == {"calibration": 3}, "the other jobs go on"
    assert small.run("all_features").items == every_stage(6, verification=1)
    made = GENERATIONS.provenance(small.results / CELL / "generations.parquet")
    weights = json.loads((small.results / "models/one/checkpoint.json").read_text())
    assert made["settings"]["generation"]["temperature"] == 5
    assert made["revision"] == weights["revision"]
    check_sources(small.results / "features.parquet")


def test_a_failed_verify_fails_again(small):
    for path in small.results.glob("store/generations/*/*.parquet"):
        (row,), made = GENERATIONS.rows(path), GENERATIONS.provenance(path)
        GENERATIONS.write(path, [row | {"logprob": row["logprob"] - 1}], made)
    for _ in range(2):
        assert "failed verification" in small.run("all_features", fails=True).output


def test_a_mistyped_answer_is_the_same_error_each_time(small):
    small.edit_item("a-0", answer="b")
    small.edit_item("a-1", answer="q")
    for _ in range(2):
        assert "'q' is neither" in small.run("all_features", fails=True).output


@pytest.mark.parametrize(
    ("path", "rule"),
    [
        ("results/tiny", "generate"),
        ("results/tiny/monitors/glm4v/charts.json", "monitors"),
        ("reports/tiny/tables/decay.csv", "analyze"),
        ("reports/tiny/figures/decay.pdf", "figures"),
        ("reports/tiny/viewer_data/pictures", "viewer"),
    ],
)
def test_what_is_deleted_is_made_again(finished, tmp_path, path, rule):
    study = finished.copy(tmp_path / "study")
    (study.folder / path).rename(tmp_path / "deleted")
    assert rule in study.run("--dry-run").rules


def test_damage_counts_as_missing(small):
    small.configure(generation={"batch_size": 1})
    before = pl.read_parquet(small.results / CELL / "generations.parquet")["token_ids"]
    pictures = sorted(small.results.glob("pictures/*"))
    shutil.rmtree(small.results / "pictures")
    stored = next(small.results.glob("store/generations/*/*.parquet"))
    stored.write_bytes(stored.read_bytes()[:200])
    for encoding in (encodings := list(small.results.glob("store/encodings/*/*"))):
        encoding.write_bytes(b"")
    assert encodings
    assert small.run("all_features").items["generations"] == 1
    assert sorted(small.results.glob("pictures/*")) == pictures
    assert pl.read_parquet(small.results / CELL / "generations.parquet")["token_ids"].equals(before)


def test_an_upgrade_redoes_what_it_changes_and_keeps_the_responses(small, tmp_path):
    study = replace(small, checkout=copy_checkout(tmp_path / "code"))
    edit(study.checkout / "src/blink/methods.py", '"attention": ', '"attention": 100 + ')
    edit(study.checkout / "src/blink/generation/spans.py", "=answer_text,", '="mended",')
    assert study.run("all_features").items == {"attention": 6, "verification": 1}
    answers = pl.read_parquet(study.results / CELL / "generations.parquet")["answer_text"]
    assert set(answers) == {"mended"}


def test_a_new_method_of_generating_keeps_the_sampled_tokens(small, tmp_path):
    study = replace(small, checkout=copy_checkout(tmp_path / "code"))
    before = pl.read_parquet(study.results / CELL / "generations.parquet")
    edit(study.checkout / "src/blink/methods.py", '"generations": ', '"generations": 1 + ')
    edit(study.checkout / "src/blink/generation/generate.py", "Draft(request.id", "Draft(None")
    assert study.run("all_features").items["generations"] == 6
    after = pl.read_parquet(study.results / CELL / "generations.parquet")
    assert after["token_ids"].equals(before["token_ids"])
    assert after["entropy"].explode().to_list() == pytest.approx(
        before["entropy"].explode().to_list(), abs=1e-3, nan_ok=True
    )


def test_a_servers_refused_responses_are_not_kept(small, load):
    with Imitation(load("qwen3_vl").chat) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        server.cards = [{"id": "models/one", "root": "/other/weights"}]
        kept = set(small.results.glob("store/generations/*/*"))
        small.configure(generation={"engine": "server", "server": {"url": server.url}})
        output = small.run("all_features", fails=True).output
        server.shutdown()
    assert "failed verification" in output
    assert set(small.results.glob("store/generations/*/*")) == kept
    assert len(list(small.results.glob("store/refused/*"))) == 6
    assert "generate" in small.run("all_features", "--dry-run").rules


@pytest.mark.parametrize("swapped", ["picture", "weights"])
def test_a_swap_for_a_file_of_the_same_size_and_age_is_seen(small, tmp_path, swapped):
    if swapped == "picture":
        item = pl.read_parquet(small.results / CELL / "features.parquet")["id"][0]
        path = small.folder / f"data/a/{item[2:]}.png"
        path.write_bytes(path.read_bytes().ljust(9000))
        draw(tmp_path / "other.png", 99)
        other = (tmp_path / "other.png").read_bytes().ljust(9000)
        small.run("all_features")
    else:
        path = small.folder / "models/one/model.safetensors"
        other = (tiny.save(tmp_path / "other", "qwen3_vl", seed=1) / path.name).read_bytes()
        assert not small.run("all_features").jobs
    before = path.stat()
    path.write_bytes(other)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    assert "generate" in small.run("all_features", "--dry-run").rules


def test_tables_that_do_not_belong_together_are_refused(finished, tmp_path):
    results = finished.copy(tmp_path / "study").results
    check_sources(results / "features.parquet")
    shutil.copy(results / "cells/glm4v/charts/attention.parquet", results / "cells/qwen3_vl/charts")
    with pytest.raises(BlinkError, match=r"another .*qwen3_vl/charts/attention\.parquet"):
        check_sources(results / "features.parquet")


def test_a_run_that_stops_short_removes_the_report_that_it_outdates(finished, tmp_path):
    study = finished.copy(tmp_path / "study")
    study.edit_item("charts-0", answer="b")
    assert not study.run("download").rules & MODEL_RULES
    left = outputs(study)
    assert "results/tiny/cells/glm4v/charts/generations.parquet" in left
    assert not {"reports/tiny/index.html", "results/tiny/features.parquet"} & left.keys()


def test_a_dropped_model_leaves_only_its_stored_work(finished, tmp_path):
    study = finished.copy(tmp_path / "study")
    stored = study.stored()
    study.configure(study={"models": ["glm4v"]})
    assert not study.run().rules & MODEL_RULES
    left = [str(path) for top in (study.results, study.reports) for path in top.rglob("*")]
    assert [path for path in left if "idefics3" in path and "/store/" not in path] == []
    assert study.stored() == stored


@pytest.mark.sweep
def test_a_dropped_data_set_and_random_faults_leave_what_a_run_from_nothing_gives(tmp_path, warm):
    ordeal = Ordeal(tmp_path, warm, seed=3)
    study = ordeal.study
    study.configure(study={"datasets": ["a", "b"]})
    study.run()
    own = study.results / "monitors/one/strict.json"
    shutil.copy(study.results / "monitors/one/b.json", own)
    stored = len(study.stored())
    study.configure(study={"datasets": ["a"]})
    for action in (ordeal.damage, ordeal.fail, ordeal.kill, ordeal.damage):
        print(action())
    study.run()
    assert len(study.stored()) >= stored - 2, "the store keeps the dropped data set's work"
    own.unlink()  # A user's own file was spared.
    assert ordeal.compare() == "equal"
