"""A data set that has been loaded, checked and sampled, from whichever source."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from blink.data.benchmarks import hub, visual_cot
from blink.data.check import Picture, check, in_fractions
from blink.data.fields import Box
from blink.data.items import Item, Reading, Spool, read_items
from blink.data.prompts import build_prompt
from blink.data.sampling import sample_order
from blink.data.settings import TASKS, DatasetSettings, PromptSettings
from blink.data.tasks.catalogue import draw_items
from blink.files import digest
from blink.tables import Row


@dataclass(frozen=True)
class Dataset:
    items: list[Item]
    """In sample order."""
    pictures: dict[Path, Picture]
    notes: list[str]
    labelled_by: str
    """Who or what drew the items' own boxes."""

    def rows(self, templates: PromptSettings) -> Iterator[Row]:
        """Each item with the columns of both PROMPTS and ITEMS."""
        for item, group in zip(self.items, self.groups(), strict=True):
            texts, order = build_prompt(
                item.question,
                len(item.images),
                item.choices,
                item.precision,
                templates,
                item.answer_type,
            )
            own = [self.pictures[path] for path in item.images]
            keys = [own[index].key for index in order]
            boxes = [in_fractions(b, own[b.image].width, own[b.image].height) for b in item.boxes]
            yield {
                "id": item.id,
                "item": item.id,
                "prompt_key": digest([texts, keys]),
                "texts": texts,
                "pictures": keys,
                "picture_order": order,
                "question": item.question,
                "choices": list(item.choices) or None,
                "answer": item.answer,
                "answers": [item.answer] if item.answer else None,
                "precision": item.precision,
                "answer_type": item.answer_type,
                "category": item.category,
                "group": group,
                "boxes": in_prompt_order(boxes, order) or None,
            }

    def groups(self) -> list[str]:
        """Items with no `group` are grouped when they share a picture, directly or in a chain."""
        parent = list(range(len(self.items)))

        def root(index: int) -> int:
            while parent[index] != index:
                parent[index] = parent[parent[index]]
                index = parent[index]
            return index

        first_user: dict[str, int] = {}
        for index, item in enumerate(self.items):
            for path in () if item.group else item.images:
                other = first_user.setdefault(self.pictures[path].key, index)
                earlier, later = sorted((root(other), root(index)))
                parent[later] = earlier
        # An id that stands in for a group must not be mistaken for a group of that name.
        prefix = "item:" if any(item.group for item in self.items) else ""
        return [
            item.group or prefix + self.items[root(index)].id
            for index, item in enumerate(self.items)
        ]


def in_prompt_order(boxes: Sequence[Box], order: Iterable[int]) -> list[Row]:
    """Boxes as they are stored: a picture that the prompt shows twice has its boxes twice."""
    return [
        {"picture": place, "x0": box.x0, "y0": box.y0, "x1": box.x1, "y1": box.y1}
        for place, image in enumerate(order)
        for box in boxes
        if box.image == image
    ]


@contextmanager
def open_dataset(
    name: str, settings: DatasetSettings, scratch: Path | None = None
) -> Iterator[Dataset]:
    """Pictures that are not files of their own lie under `scratch` until the block ends."""
    with TemporaryDirectory(prefix=".blink-", dir=scratch) as folder:

        def spool(data: bytes) -> Path:
            path = Path(folder, digest(data))
            path.write_bytes(data)
            return path

        if settings.path:
            reading, labelled_by = read_items(settings.path, spool), "items file"
            pictures = check(name, reading)
            reading.items = sample_order(reading.items, settings.seed)[: settings.size]
        else:
            reading, labelled_by = _sample_source(settings, spool)
            pictures = check(name, reading)
        if settings.size and len(reading.items) < settings.size:
            reading.notes.append(f"There are only {len(reading.items)} items, not {settings.size}.")
        yield Dataset(reading.items, pictures, reading.notes, labelled_by)


def _sample_source(settings: DatasetSettings, spool: Spool) -> tuple[Reading, str]:
    assert settings.source and settings.size
    if settings.source in TASKS:
        items = draw_items(settings.source, settings.size, settings.seed, spool)
        return Reading(items), "drawing code"
    if settings.source == "visual_cot":
        return visual_cot.load(settings), "Visual-CoT"
    reading = hub.load(settings, spool)
    reading.items = sample_order(reading.items, settings.seed)[: settings.size]
    # Nobody can mend a benchmark's row, so only those in the sample may stop a run.
    sampled = {item.row for item in reading.items}
    reading.problems = [problem for problem in reading.problems if problem.row in sampled]
    return reading, settings.source
