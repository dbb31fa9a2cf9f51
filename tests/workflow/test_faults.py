"""Jobs that are cut short. `ordeal.py` does that to whole studies, at random."""

import errno
import json
import os
import shutil
import threading
from dataclasses import replace
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import torch

from blink.attention import replay
from blink.attention.schema import ATTENTION
from blink.errors import BlinkError
from blink.generation.engines import choice
from blink.generation.schema import GENERATIONS
from blink.generation.settings import GenerationSettings
from blink.models import checkpoint, devices, loading
from blink.models.settings import ModelSettings
from blink.results.layout import StudyFiles
from blink.workflow.stages import weights
from blink.workflow.stages.generate import generate
from blink.workflow.stages.job import Job
from blink.workflow.stages.replays import attend
from blink.workflow.stages.responses import gather_responses
from tests import tiny

SAMPLING = GenerationSettings(max_tokens=96)


@pytest.fixture
def job(small, monkeypatch):
    """The `small` study's job, with an empty store."""
    monkeypatch.chdir(small.folder)
    shutil.rmtree(small.results / "store")
    cell = StudyFiles(Path("results/tiny")).cell("one", "a")
    cell.study.store.mkdir()
    return Job(cell, ModelSettings(checkpoint="models/one", device="cpu"))


def test_a_full_disk_loses_no_finished_item_and_leaves_no_half(small, job, monkeypatch):
    def responses():
        return {file for file in small.stored() if file[0] == "generations"}

    def fsync(descriptor):
        if len(responses()) == 4:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as disk, pytest.raises(OSError, match="No space"):
        disk.setattr(os, "fsync", fsync)
        generate(job, SAMPLING)
    kept = responses()
    assert not job.cell.manifest("generations").exists()
    assert not list(small.results.rglob("*.partial"))
    generate(job, SAMPLING)
    assert len(kept) == 4
    assert len(responses() - kept) == 2


def test_a_replay_that_runs_out_of_memory_names_the_item_and_the_remedy(small, job, monkeypatch):
    def tap(*arguments):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(replay, "replay", tap)
    with pytest.raises(BlinkError, match=r"Item a-\d does not fit .* `devices`"):
        attend(job, [0], 0)


def test_a_file_of_a_newer_format_is_refused_in_the_terminal(small):
    path = next(small.results.glob("store/generations/*/*.parquet"))
    table = pq.read_table(path)
    stamp = json.loads(table.schema.metadata[b"blink"]) | {"format_version": 99}
    pq.write_table(table.replace_schema_metadata({"blink": json.dumps(stamp)}), path)
    output = small.run("all_features", fails=True).output
    assert "generations format 99" in output
    assert "Upgrade blink" in output
    assert "Traceback" not in output


def test_auto_goes_on_as_the_stored_items_were_made(small, job, monkeypatch):
    """They were made where `auto` was bfloat16. Here it would be float32, on vLLM."""
    with monkeypatch.context() as there:
        there.setattr(devices, "placement", lambda settings: ("cpu", "bfloat16"))
        there.setattr(loading, "placement", devices.placement)
        generate(replace(job, shard_size=2), SAMPLING)
    monkeypatch.setattr(choice, "resolve", lambda *_: "vllm")
    generate(replace(job, shard=1, shard_size=2), SAMPLING)
    gather_responses(job.cell, shards=2)
    (run,) = GENERATIONS.provenance(job.cell.table("generations"))["runs"]
    assert (run["dtype"], run["engine"], run["items"]) == ("bfloat16", "transformers", 4)
    (replayed, *_) = attend(replace(job, shard_size=2), [0], 0)
    assert ATTENTION.provenance(replayed)["dtype"] == "bfloat16"


@pytest.mark.parametrize(
    ("made", "others", "message"),
    [
        ({"dtype": "bfloat16"}, 1, "bfloat16 on transformers; float32 .* `models.one.dtype`"),
        ({"engine": "vllm"}, 0, "vLLM's, which is not installed .* `generation.engine: trans"),
    ],
)
def test_a_cell_that_cannot_go_on_as_it_was_made_says_how_to_choose(job, made, others, message):
    first, *rest = generate(job, SAMPLING)
    GENERATIONS.write(first, list(GENERATIONS.rows(first)), GENERATIONS.provenance(first) | made)
    for path in rest[others:]:
        path.unlink()
    with pytest.raises(BlinkError, match=message):
        generate(job, SAMPLING)


def test_weights_that_change_during_a_run_are_not_stored_as_the_old_ones(small, job):
    tiny.save(small.folder / "models/one", "qwen3_vl", seed=1)
    with pytest.raises(BlinkError, match="changed during this run"):
        generate(job, SAMPLING)
    assert not small.stored()


def test_a_job_that_waited_for_the_device_does_not_redo_what_was_done_meanwhile(
    small, _small, job, monkeypatch
):
    waiting = threading.Event()
    job = replace(job, model=ModelSettings(checkpoint="models/one"))
    monkeypatch.setattr(devices, "_visible_gpus", lambda: ["0"])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setattr(devices.time, "sleep", lambda seconds: waiting.set())
    second = threading.Thread(target=generate, args=(job, SAMPLING))
    with devices.claim(job.model, small.folder / ".snakemake/blink-devices"):
        second.start()
        assert waiting.wait(60)
        shutil.copytree(_small.results / "store", job.cell.study.store, dirs_exist_ok=True)
    second.join()
    assert job.cell.manifest("generations").exists()
    assert small.stored() == _small.stored()


def test_a_push_to_the_hub_leaves_a_study_at_its_commit(tmp_path, monkeypatch):
    model = StudyFiles(tmp_path).model("m")
    for head in ("first", "second"):
        monkeypatch.setattr(
            weights,
            "fetch",
            lambda name, revision, head=head: checkpoint.Checkpoint(name, revision or head, False),
        )
        weights.fetch_weights(model, "org/model", None)
        assert checkpoint.Checkpoint.read(model.checkpoint).revision == "first"
    weights.fetch_weights(model, "org/model", "second")
    assert checkpoint.Checkpoint.read(model.checkpoint).revision == "second"
