"""Items to label or look at: a study's own sample, or any file of items."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow.parquet as pq

from blink.boxes.labels import Label, labels_for
from blink.data.dataset import open_dataset
from blink.data.fields import Box
from blink.data.schema import ITEMS
from blink.data.settings import DatasetSettings, PromptSettings
from blink.errors import BlinkError
from blink.tables import Row


@dataclass(frozen=True)
class Entry:
    id: str
    response_ids: list[str]
    prompt_key: str
    question: str
    choices: list[str]
    answer: str | None
    images: list[Path]
    """In the item's own order, which is the one that box files use."""
    picture_keys: list[str]
    picture_order: list[int]
    """Which of `images` the prompt shows at each place."""
    label: Label


@contextmanager
def open_entries(path: Path, labels: Path | None = None) -> Iterator[list[Entry]]:
    if _is_stored(path):
        folder = (path.resolve().parent / "../../pictures").resolve()
        if not folder.is_dir():
            raise BlinkError(f"{path} must stay in its study's results, beside its pictures.")
        yield stored_entries(path, folder, labels)
        return
    with open_dataset(str(path), DatasetSettings(path=path)) as dataset:
        images = {
            item.id: [dataset.pictures[image].path for image in item.images]
            for item in sorted(dataset.items, key=lambda item: item.row)
        }
        yield _entries(dataset.rows(PromptSettings()), images, dataset.labelled_by, labels)


def stored_entries(items: Path, pictures: Path, labels: Path | None) -> list[Entry]:
    rows = [row | {"item": row["item"] or row["id"]} for row in ITEMS.rows(items)]
    images = {}
    for row in rows:
        keys = dict(zip(row["picture_order"], row["pictures"], strict=True))
        images[row["item"]] = [pictures / keys[index] for index in sorted(keys)]
    return _entries(rows, images, ITEMS.provenance(items)["labelled_by"], labels)


def _entries(
    rows: Iterable[Row], images: Mapping[str, list[Path]], author: str, labels: Path | None
) -> list[Entry]:
    """One for each item of `images`, in that order."""
    by_item = defaultdict(list)
    for row in rows:
        by_item[row["item"]].append(row)
    labelled = labels_for(labels, images) if labels else {}
    entries = (_entry(by_item[name], own, author) for name, own in images.items())
    return [replace(entry, label=labelled.get(entry.id, entry.label)) for entry in entries]


def _entry(rows: list[Row], images: list[Path], author: str) -> Entry:
    row, order = rows[0], [int(index) for index in rows[0]["picture_order"]]
    boxes = (
        Box(order[b["picture"]], b["x0"], b["y0"], b["x1"], b["y1"]) for b in row["boxes"] or ()
    )
    return Entry(
        id=row["item"],
        response_ids=[row["id"] for row in rows],
        prompt_key=row["prompt_key"],
        question=row["question"],
        choices=row["choices"] or [],
        answer=row["answer"],
        images=images,
        picture_keys=row["pictures"],
        picture_order=order,
        label=Label(tuple(dict.fromkeys(boxes)), author),
    )


def _is_stored(path: Path) -> bool:
    try:
        return "picture_order" in pq.read_schema(path).names
    except ValueError, OSError:  # not Parquet; the reader of items files says what else is wrong
        return False
