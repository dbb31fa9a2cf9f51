"""The real `datasets` library, against a loopback server that answers as the hub does."""

import json
import socket

import datasets
import pytest
from huggingface_hub import HfFileSystem

from blink.data.schema import ITEMS, PROMPTS
from blink.data.settings import DatasetSettings
from blink.data.survey import survey
from blink.errors import BlinkError
from blink.results.layout import StudyFiles
from blink.workflow.stages.datasets import Recipe, write_items
from tests.data.samples import items_file, plain, prepared, stored_items

NAME, OLD, NEW = "lab/charts", "a" * 40, "b" * 40
CARD = b"""---
configs:
- config_name: bars
  data_files:
  - {split: train, path: train.parquet}
  - {split: test, path: test.parquet}
---
"""


@pytest.fixture
def publish(server, tmp_path, monkeypatch):
    """Makes a commit of one question, and moves the main branch to it."""
    monkeypatch.setattr(datasets.config, "HF_ENDPOINT", server.url)
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    monkeypatch.setattr(datasets.config, "DOWNLOADED_DATASETS_PATH", tmp_path / "downloads")
    resolve = socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        assert host == "127.0.0.1"
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)

    def publish(commit, question):
        rows = [
            {"image": image, "problem": question, "answer": "3"}
            for image in ({"bytes": plain("red")}, None)
        ]
        table = datasets.Dataset.from_list(rows).cast_column("image", datasets.Image())
        table.to_parquet(tmp_path / "split.parquet")
        data = (tmp_path / "split.parquet").read_bytes()
        files = {"README.md": CARD, "train.parquet": b"never read", "test.parquet": data}
        tree = [
            {"type": "file", "path": n, "size": len(d), "oid": commit} for n, d in files.items()
        ]
        about = {"id": NAME, "sha": commit, "siblings": [{"rfilename": name} for name in files]}
        for revision in (commit, "main"):
            server.files[f"/api/datasets/{NAME}/revision/{revision}"] = json.dumps(about).encode()
            server.files[f"/api/datasets/{NAME}/tree/{revision}"] = json.dumps(tree).encode()
            for name, content in files.items():
                server.files[f"/datasets/{NAME}/resolve/{revision}/{name}"] = content
        server.commit = commit
        HfFileSystem.clear_instance_cache()

    return publish


def test_one_split_is_read_like_a_file_and_planned_without_the_hub(publish, server, tmp_path):
    following = {"hub": NAME, "subset": "bars", "split": "test"}
    publish(OLD, "How many?")
    planned = survey(DatasetSettings(**following, samples=40), 2)
    assert planned.count == 80 and not server.asked
    assert survey(DatasetSettings(**following, samples=40, revision=NEW), 2) != planned
    rows = prepared(tmp_path, **following)
    assert ITEMS.provenance(stored_items(tmp_path))["revision"] == OLD
    assert rows == prepared(tmp_path, path=items_file(tmp_path, {"id": None}))
    assert not any("train.parquet" in path for path in server.asked)


def test_a_study_stays_at_the_commit_that_it_first_got(publish, server, tmp_path):
    def question(study, **more):
        settings = DatasetSettings(hub=NAME, subset="bars", split="test", **more)
        dataset = StudyFiles(tmp_path / study).dataset("d")
        write_items(dataset, Recipe(settings=settings, templates={}, responses=1), "state")
        return next(ITEMS.rows(dataset.items))["question"]

    for study in ("old", "new"):
        PROMPTS.write(StudyFiles(tmp_path / study).dataset("d").prompts, [])
    publish(OLD, "How many?")
    assert question("old") == "How many?"
    publish(NEW, "How few?")
    server.asked.clear()
    assert question("old", samples=1) == "How many?" and not server.asked
    assert question("old", revision=NEW) == question("new") == "How few?"


def test_a_refusal_names_the_splits_or_the_cause(publish, tmp_path):
    publish(OLD, "How many?")
    with pytest.raises(BlinkError, match="has the splits train, test"):
        prepared(tmp_path, hub=NAME)
    with pytest.raises(BlinkError, match="lab/other could not be had"):
        prepared(tmp_path, hub="lab/other")
