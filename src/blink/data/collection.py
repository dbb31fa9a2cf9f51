"""Items to label or look at: a study's own sample, or any file of items."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet as pq

from blink.data.dataset import open_dataset
from blink.data.fields import Box
from blink.data.labels import Label, labels_for
from blink.data.schema import ITEMS
from blink.data.settings import DatasetSettings, PromptSettings
from blink.errors import BlinkError
from blink.tables import Row


class Entry(NamedTuple):
    row: Row
    """With the columns of ITEMS."""
    images: list[Path]
    """In the item's own order, which is the one that box files use."""
    label: Label


@contextmanager
def open_entries(path: Path, labels: Path | None = None) -> Iterator[list[Entry]]:
    def entries(items: list[tuple[Row, list[Path]]], author: str) -> list[Entry]:
        labelled = labels_for(labels, {row["id"]: own for row, own in items}) if labels else {}
        return [
            Entry(row, images, labelled.get(row["id"], Label(_own_boxes(row), author)))
            for row, images in items
        ]

    if _is_stored(path):
        folder = (path.resolve().parent / "../../pictures").resolve()
        if not folder.is_dir():
            raise BlinkError(f"{path} must stay in its study's results, beside its pictures.")
        stored = [(row, own_images(row, folder)) for row in ITEMS.rows(path)]
        yield entries(stored, ITEMS.provenance(path)["labelled_by"])
        return
    with open_dataset(str(path), DatasetSettings(path=path)) as dataset:
        pairs = zip(dataset.items, dataset.rows(PromptSettings()), strict=True)
        in_file_order = sorted(pairs, key=lambda pair: pair[0].row)
        yield entries([(row, list(i.images)) for i, row in in_file_order], dataset.labelled_by)


def own_images(row: Row, pictures: Path) -> list[Path]:
    """A stored item's pictures in its own order, which is the one that box files use."""
    keys = dict(zip(row["picture_order"], row["pictures"], strict=True))
    return [pictures / keys[index] for index in sorted(keys)]


def _is_stored(path: Path) -> bool:
    try:
        return "picture_order" in pq.read_schema(path).names
    except (ValueError, OSError):  # not Parquet; the reader of items files says what else is wrong
        return False


def _own_boxes(row: Row) -> tuple[Box, ...]:
    boxes = (
        Box(int(row["picture_order"][box["picture"]]), box["x0"], box["y0"], box["x1"], box["y1"])
        for box in row["boxes"] or ()
    )
    return tuple(dict.fromkeys(boxes))
