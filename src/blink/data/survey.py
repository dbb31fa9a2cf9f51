"""A quick look at a data set, from which the workflow tells what an edit makes stale."""

from pathlib import Path
from typing import Any, NamedTuple

from blink.data.benchmarks.loading import benchmark_of
from blink.data.images import Location, location_key
from blink.data.items import Item
from blink.data.settings import DatasetSettings
from blink.data.source import file_source
from blink.errors import BlinkError
from blink.files import digest


class Survey(NamedTuple):
    count: int  # type: ignore[assignment]
    """The rows to plan for: one for each response to each sampled item. The hub may hold more."""
    seen: str
    """Changes whenever a prompt or a brought response could, but not with an answer or a box."""
    everything: str


def survey(settings: DatasetSettings, responses: int = 1) -> Survey:
    """Needs no network, and decodes no picture. Problems in rows are left for `prepare` to list."""
    if settings.hub:  # A study stays at one commit, so the settings say all there is to know.
        chosen = settings.model_dump(mode="json", exclude={"boxes", "match", "image_folder"})
        key = digest([chosen, responses, _listing(settings.image_folder)])
        return Survey((settings.size or 1) * responses, key, key)
    if settings.path is None:
        assert settings.size
        files = _local_files(settings, settings.local) if settings.local else None
        drawn = [settings.source, settings.variant, settings.size, settings.seed, responses]
        key = digest([*drawn, files])
        return Survey(settings.size * responses, key, key)
    source = file_source(settings.path, settings)
    sample = source.sample(source.read(), settings.seed, settings.size)
    keys: dict[Location, str] = {i: digest(data) for i, data in source.embedded(sample.items)}
    files = {image for item in sample.items for image in item.images} - keys.keys()
    keys |= {image: location_key(image) for image in files}
    seen = digest([_seen(item, keys, responses) for item in sample.items])
    judged = [
        [item.described(), [(rollout.correct, rollout.reward) for rollout in item.rollouts]]
        for item in sample.items
    ]
    faults = [problem[:2] for problem in sample.problems]
    rest = [judged, faults, sample.notes, settings.size, settings.seed]
    count = sum(len(item.response_ids(responses)) for item in sample.items)
    return Survey(max(count, 1), seen, digest([seen, *rest]))


def _seen(item: Item, keys: dict[Location, str], responses: int) -> str:
    brought = [[r.text, r.token_ids and digest(r.token_ids.tobytes())] for r in item.rollouts]
    pictures = [keys[image] for image in item.images]
    return digest([item.response_ids(responses), item.asked(), pictures, brought])


def _listing(folder: Path | None) -> list[Any]:
    """Changes when any file in it does. It may hold far too many to read."""
    files = sorted(path for path in folder.rglob("*") if path.is_file()) if folder else []
    return [[path.name, path.stat().st_ctime_ns] for path in files]


def _local_files(settings: DatasetSettings, folder: Path) -> Any:
    if not folder.is_dir():
        raise BlinkError(f"`local` must be a folder with the benchmark's files, not {folder}.")
    if settings.source == "visual_cot":
        patterns = ["**/textvqa.jsonl", "*.jpg", "cot/textvqa/*.jpg"]
    else:
        patterns = [benchmark_of(settings).files]
    paths = sorted(path for pattern in patterns for path in folder.glob(pattern))
    return [[path.relative_to(folder).as_posix(), location_key(path)] for path in paths]
