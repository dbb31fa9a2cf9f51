"""A quick look at a data set, from which the workflow tells what an edit makes stale."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from blink.data.benchmarks.hub import benchmark_of
from blink.data.items import Item, read_items
from blink.data.sampling import sample_order
from blink.data.settings import DatasetSettings
from blink.digests import file_digest
from blink.errors import BlinkError
from blink.files import digest


class Survey(NamedTuple):
    count: int  # type: ignore[assignment]
    """At most this many items will be sampled."""
    seen: str
    """Changes whenever a prompt could, and not when an answer, a box or a group is corrected."""
    everything: str


def survey(settings: DatasetSettings) -> Survey:
    """Opens no picture and no connection. Problems in rows are left for `prepare` to list."""
    if settings.path is None:
        assert settings.size
        files = _local_files(settings, settings.local) if settings.local else None
        key = digest([settings.source, settings.variant, settings.size, settings.seed, files])
        return Survey(settings.size, key, key)
    folder = settings.path.parent
    reading = read_items(settings.path, lambda data: folder / digest(data))
    order = sample_order(reading.items, settings.seed)
    shown = [_shown(item, folder) for item in order]
    judged = [[item.answer, item.category, item.group, item.boxes] for item in order]
    sample = shown[: settings.size]
    faults = [problem[:2] for problem in reading.problems]
    everything = digest([shown, judged, faults, len(sample), settings.seed])
    return Survey(max(len(sample), 1), digest(sample), everything)


def _shown(item: Item, folder: Path) -> list[Any]:
    images = _stamps(item.images, folder)
    return [item.id, images, item.question, item.choices, item.precision, item.answer_type]


def _local_files(settings: DatasetSettings, folder: Path) -> list[Any]:
    if not folder.is_dir():
        raise BlinkError(f"`local` must be a folder with the benchmark's files, not {folder}.")
    if settings.source == "visual_cot":
        patterns = ["**/textvqa.jsonl", "*.jpg", "cot/textvqa/*.jpg"]
    else:
        patterns = [benchmark_of(settings).files]
    return _stamps(sorted(path for pattern in patterns for path in folder.glob(pattern)), folder)


def _stamps(paths: Iterable[Path], folder: Path) -> list[Any]:
    stamps: list[Any] = []
    for path in paths:
        stamps.append(os.path.relpath(path, folder))
        with suppress(OSError, ValueError):  # embedded and named by its content, or missing
            stamps.append(file_digest(path))
    return stamps
