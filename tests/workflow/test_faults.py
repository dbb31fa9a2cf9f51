"""Jobs that are cut short. `tests/kills.py` kills a whole study, twenty times."""

import errno
import json
import os
import shutil
import threading
from dataclasses import replace

import pyarrow.parquet as pq
import pytest
import torch

from blink.attention import replay
from blink.attention.stage import attend
from blink.errors import BlinkError
from blink.generation.settings import GenerationSettings
from blink.generation.stage import generate
from blink.models import checkpoint, devices
from blink.models.job import Job
from blink.models.settings import ModelSettings
from blink.store import sweep

SAMPLING = GenerationSettings(max_tokens=96)


@pytest.fixture
def job(small, monkeypatch):
    """The `small` study's job, with an empty store."""
    monkeypatch.chdir(small.folder)
    shutil.rmtree(small.results / "store")
    return Job(
        "one on a",
        ModelSettings(checkpoint="models/one", device="cpu"),
        small.results / "models/one/checkpoint.json",
        small.results / "datasets/a/prompts.parquet",
        small.results / "pictures",
        small.results / "store",
        small.folder / "manifest.json",
    )


def test_a_full_disk_loses_no_finished_item_and_leaves_no_half(small, job, monkeypatch):
    def fsync(descriptor):
        if len(small.stored()) == 4:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as disk, pytest.raises(OSError, match="No space"):
        disk.setattr(os, "fsync", fsync)
        generate(job, SAMPLING)
    kept = small.stored()
    assert not job.out.exists()
    assert not list(small.results.rglob("*.partial"))
    generate(job, SAMPLING)
    assert len(kept) == 4
    assert len(small.stored() - kept) == 2


def test_a_replay_that_runs_out_of_memory_names_the_item_and_the_remedy(small, job, monkeypatch):
    def tap(*arguments):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(replay, "tap", tap)
    with pytest.raises(BlinkError, match=r"Item a-\d does not fit .* `devices`"):
        attend(job, small.results / "cells/one/a/generations.parquet", [0])


def test_a_file_of_a_newer_format_is_refused_in_the_terminal(small):
    path = small.results / "cells/one/a/generations.parquet"
    table = pq.read_table(path)
    stamp = json.loads(table.schema.metadata[b"blink"]) | {"format_version": 99}
    pq.write_table(table.replace_schema_metadata({"blink": json.dumps(stamp)}), path)
    output = small.run("all_features", fails=True).output
    assert "generations format 99" in output
    assert "Upgrade blink" in output
    assert "Traceback" not in output


def test_only_abandoned_scratch_is_swept(tmp_path):
    names = ["a/.old.partial", "a/.new.partial", "a/.gitkeep", ".blink-old/picture", "a/b.parquet"]
    for path in (tmp_path / name for name in names):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    for path in tmp_path.rglob("*"):
        if "new" not in path.name:
            os.utime(path, (0, 0))
    sweep(tmp_path, tmp_path / "absent")
    left = {path.name for path in tmp_path.rglob("*")}
    assert left == {"a", ".new.partial", ".gitkeep", "b.parquet"}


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
        shutil.copytree(_small.results / "store", job.store)
    second.join()
    assert job.out.exists()
    assert small.stored() == _small.stored()


def test_a_push_to_the_hub_leaves_a_study_at_its_commit(tmp_path, monkeypatch):
    for head in ("first", "second"):
        monkeypatch.setattr(
            checkpoint,
            "fetch",
            lambda name, revision, head=head: checkpoint.Checkpoint(name, revision or head, False),
        )
        checkpoint.fetch_stage("org/model", None, tmp_path, tmp_path / "out.json")
        assert checkpoint.Checkpoint.read(tmp_path / "out.json").revision == "first"
    checkpoint.fetch_stage("org/model", "second", tmp_path, tmp_path / "out.json")
    assert checkpoint.Checkpoint.read(tmp_path / "out.json").revision == "second"
