"""The box file: for each item, its evidence boxes and who or what drew them."""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from blink.boxes.fingerprint import Fingerprint
from blink.data.fields import Box, as_boxes, as_id, as_list, as_text
from blink.data.pictures import load_picture
from blink.data.rows import read_rows
from blink.errors import BlinkError
from blink.files import atomic


class Label(NamedTuple):
    boxes: tuple[Box, ...]
    """In fractions of the upright image, so that they hold for any size of it."""
    labelled_by: str
    drawn_on: tuple[Fingerprint, ...] = ()
    """One for each of the item's images. With none, the file's author vouches for the id."""


def read_labels(path: Path) -> dict[str, Label]:
    labels: dict[str, Label] = {}
    problems = []
    for row in read_rows(path, ("id", "boxes", "labelled_by")):
        try:
            item, label = _label(row.fields)
            if item in labels:
                raise BlinkError(f"{item!r} is here twice. Put all of its boxes in one row.")
            labels[item] = label
        except BlinkError as error:
            problems.append(f"{path}, row {row.number}: {error}")
    if problems:
        raise BlinkError("\n".join(problems))
    return labels


def _label(cells: Mapping[str, Any]) -> tuple[str, Label]:
    item, author = as_id(cells.get("id")), as_text(cells.get("labelled_by"))
    if not item or not author or "boxes" not in cells:
        raise BlinkError("A row needs id, boxes and labelled_by.")
    boxes = as_boxes(cells["boxes"])
    if not all(0 <= corner <= 1 for box in boxes for corner in box[1:]):
        raise BlinkError("In a box file, corners are fractions of the image, from 0 to 1.")
    drawn_on = (Fingerprint.parse(str(text)) for text in as_list(cells.get("drawn_on")))
    return item, Label(boxes, author, tuple(drawn_on))


def fingerprints(images: Sequence[Path]) -> tuple[Fingerprint, ...]:
    return tuple(Fingerprint.of(load_picture(path)) for path in images)


def labels_for(path: Path, images: Mapping[str, Sequence[Path]]) -> dict[str, Label]:
    """The file's entries for these items, less those that were drawn on other pictures."""
    labels, foreign = {}, []
    for item, label in read_labels(path).items():
        if item not in images:
            continue
        if _was_drawn_on(label, images[item]):
            _require_images(item, label, len(images[item]))
            labels[item] = label
        else:
            foreign.append(item)
    if foreign:
        print(
            f"{path}: left out the boxes of {len(foreign)} of these items, such as {foreign[0]!r}, "
            "as they were drawn on other pictures.",
            file=sys.stderr,
        )
    return labels


def _was_drawn_on(label: Label, images: Sequence[Path]) -> bool:
    if not label.drawn_on:
        return True
    return len(label.drawn_on) == len(images) and all(
        map(Fingerprint.matches, label.drawn_on, fingerprints(images), strict=True)
    )


def _require_images(item: str, label: Label, images: int) -> None:
    for box in label.boxes:
        if not 0 <= box.image < images:
            raise BlinkError(
                f"The box file has a box on image {box.image + 1} of item {item!r}, "
                f"which has {images}."
            )


def write_labels(path: Path, labels: Mapping[str, Label]) -> None:
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8") as out:
        for item, label in labels.items():
            boxes = [_written(box) for box in label.boxes]
            row = {"id": item, "boxes": boxes, "labelled_by": label.labelled_by}
            if label.drawn_on:
                row["drawn_on"] = [str(fingerprint) for fingerprint in label.drawn_on]
            out.write(json.dumps(row, ensure_ascii=False) + "\n")


def _written(box: Box) -> Any:
    corners = [round(corner, 6) for corner in box[1:]]
    return {"image": box.image + 1, "box": corners} if box.image else corners
