import shutil
from fnmatch import fnmatch
from pathlib import Path

import huggingface_hub
import pytest


@pytest.fixture
def folder(checkpoint, tmp_path):
    """A checkpoint that the test may change."""
    return shutil.copytree(checkpoint("qwen3_vl"), tmp_path / "copy")


@pytest.fixture
def hub(folder, tmp_path, monkeypatch):
    """Serves `folder` as org/model, and gives the place that it is downloaded to."""
    snapshot = tmp_path / "snapshots" / ("a" * 40)

    def download(name, revision, allow_patterns, ignore_patterns):
        if name != "org/model" or revision not in (None, snapshot.name):
            raise OSError("404")
        for file in filter(Path.is_file, folder.rglob("*")):
            path = file.relative_to(folder).as_posix()
            allowed = any(fnmatch(path, pattern) for pattern in allow_patterns)
            if allowed and not any(fnmatch(path, pattern) for pattern in ignore_patterns or ()):
                (snapshot / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, snapshot / path)
        return snapshot

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    return snapshot
