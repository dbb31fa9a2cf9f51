"""A data set that has been loaded, checked and sampled, from whichever source."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from blink.data import hub
from blink.data.benchmarks import loading, visual_cot
from blink.data.check import PictureFile, check, in_fractions
from blink.data.fields import Box
from blink.data.images import Location
from blink.data.items import Item, ItemList
from blink.data.prompts import prompt_key
from blink.data.rollouts import Rollout
from blink.data.settings import TASKS, DatasetSettings, PromptSettings
from blink.data.source import file_source
from blink.data.tasks.catalogue import draw_items
from blink.errors import BlinkError
from blink.files import digest
from blink.tables import Row

_TO_SAMPLE = Rollout(0, None, None, None, None)


@dataclass(frozen=True)
class Dataset:
    items: list[Item]
    """In sample order."""
    pictures: dict[Location, PictureFile]
    notes: list[str]
    labelled_by: str
    """Who or what drew the items' own boxes."""
    revision: str | None = None
    """The commit of a data set from the hub."""
    responses: int = 1
    """How many to sample for an item that brings none."""

    def __post_init__(self) -> None:
        plain = {item.id for item in self.items}
        for item in self.items:
            if taken := plain.intersection(item.response_ids(self.responses)[1:]):
                raise BlinkError(
                    f"The id {min(taken)!r} is needed for a response to {item.id!r}. Rename either."
                )

    def rows(self, templates: PromptSettings) -> Iterator[Row]:
        """The columns of both PROMPTS and ITEMS, once for each response to each item."""
        for item, group in zip(self.items, self.groups(), strict=True):
            shared = self._row(item, templates) | {"group": group}
            names = item.response_ids(self.responses)
            for name, rollout in zip(
                names, item.rollouts or [_TO_SAMPLE] * len(names), strict=True
            ):
                yield shared | {
                    "id": name,
                    "response": rollout.text,
                    "token_ids": np.asarray(rollout.token_ids) if rollout.token_ids else None,
                    "correct": rollout.correct,
                    "reward": rollout.reward,
                }

    def _row(self, item: Item, templates: PromptSettings) -> Row:
        texts, order = item.turn(templates)
        own = [self.pictures[image] for image in item.images]
        keys = [own[index].key for index in order]
        boxes = [in_fractions(b, own[b.image].width, own[b.image].height) for b in item.boxes]
        return {
            "item": item.id,
            "prompt_key": prompt_key(texts, keys, item.system),
            "texts": texts,
            "pictures": keys,
            "system": item.system,
            "picture_order": order,
            "question": item.question,
            "choices": list(item.choices) or None,
            "answer": item.answers[0] if item.answers else None,
            "answers": list(item.answers) or None,
            "precision": item.precision,
            "answer_type": item.answer_type,
            "category": item.category,
            "boxes": in_prompt_order(boxes, order) or None,
        }

    def groups(self) -> list[str]:
        """Items with no `group` are grouped when they share a picture, directly or in a chain."""
        first_user: dict[str, int] = {}
        links = [
            (index, first_user.setdefault(self.pictures[image].key, index))
            for index, item in enumerate(self.items)
            for image in (() if item.group else item.images)
        ]
        ends = np.array(links, int).reshape(-1, 2).T
        graph = coo_array((np.ones(len(links)), tuple(ends)), shape=(len(self.items),) * 2)
        _, components = connected_components(graph, directed=False)
        # A group takes its first item's id, which must not be mistaken for a group of that name.
        prefix = "item:" if any(item.group for item in self.items) else ""
        names: dict[int, str] = {}
        return [
            item.group or names.setdefault(component, prefix + item.id)
            for item, component in zip(self.items, components, strict=True)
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
    name: str, settings: DatasetSettings, scratch: Path | None = None, responses: int = 1
) -> Iterator[Dataset]:
    """Pictures that are not files of their own lie under `scratch` until the block ends."""
    with TemporaryDirectory(prefix=".blink-", dir=scratch) as folder:

        def spool(data: bytes) -> Path:
            path = Path(folder, digest(data))
            path.write_bytes(data)
            return path

        spooled: dict[Location, Path] = {}
        path, revision = hub.fetch(settings) if settings.hub else (settings.path, None)
        if settings.source in TASKS:
            drawn = draw_items(str(settings.source), settings.size or 0, settings.seed, spool)
            sample, author = ItemList(drawn), "drawing code"
        elif settings.source == "visual_cot":
            sample, author = visual_cot.load(settings), "Visual-CoT"
        else:
            if path:
                source = file_source(path, settings)
                everything, author = source.read(), settings.hub or "items file"
            else:
                (source, everything), author = loading.load(settings), str(settings.source)
            sample = source.sample(everything, settings.seed, settings.size)
            spooled = {image: spool(data) for image, data in source.embedded(sample.items)}
        pictures = check(name, sample, spooled)
        if settings.size and len(sample.items) < settings.size:
            sample.notes.append(f"There are only {len(sample.items)} items, not {settings.size}.")
        yield Dataset(sample.items, pictures, sample.notes, author, revision, responses)
