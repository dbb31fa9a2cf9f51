"""Boxes to and from labelling tools: Label Studio's tasks and exports, and COCO."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

from blink.boxes.entries import Entry
from blink.boxes.fingerprint import same_shape
from blink.boxes.labels import Label, fingerprints
from blink.data.check import in_fractions
from blink.data.fields import Box
from blink.data.pictures import load_picture
from blink.errors import BlinkError
from blink.files import atomic, digest

_INTERFACE = """\
<View>
  <Header value="Box every region that is needed to answer correctly."/>
  <Text name="question" value="$question"/>
  <Text name="answer" value="$answer"/>
  <Image name="image" value="$image" zoom="true"/>
  <RectangleLabels name="boxes" toName="image" canRotate="false">
    <Label value="evidence" selected="true"/>
  </RectangleLabels>
</View>
"""

# A picture as a tool names it, its size there if stated, and its boxes in fractions.
_Drawn = tuple[str, tuple[float, float] | None, list[Box]]


def _exported_name(entry: Entry, image: int) -> str:
    """One name for each picture of each item, as a picture's evidence depends on the question."""
    return f"{digest([entry.id, sorted(set(entry.picture_keys))])[:16]}-{image + 1}.png"


def export_tasks(entries: Sequence[Entry], folder: Path) -> int:
    """Pictures are written upright, so that a tool's idea of EXIF cannot move a box."""
    tasks = []
    for entry in entries:
        for image, source in enumerate(entry.images):
            name = _exported_name(entry, image)
            with atomic(folder / "pictures" / name) as scratch:
                load_picture(source).save(scratch, "PNG", compress_level=3)
            data = {
                "image": f"/data/local-files/?d=pictures/{name}",
                "item": entry.id,
                "image_number": image + 1,
                "question": "\n".join([entry.question, *entry.choices]),
                "answer": f"Answer: {entry.answer or 'not given'}",
            }
            regions = [_region(box) for box in entry.label.boxes if box.image == image]
            prediction = {"model_version": entry.label.labelled_by, "result": regions}
            tasks.append({"data": data, "predictions": [prediction] if regions else []})
    for name, text in {
        "tasks.json": json.dumps(tasks, indent=1),
        "interface.xml": _INTERFACE,
    }.items():
        with atomic(folder / name) as scratch:
            scratch.write_text(text, encoding="utf-8")
    return len(tasks)


def _region(box: Box) -> dict[str, Any]:
    fractions = {"x": box.x0, "y": box.y0, "width": box.x1 - box.x0, "height": box.y1 - box.y0}
    value = {name: 100 * fraction for name, fraction in fractions.items()}
    return {
        "id": digest(box)[:10],
        "type": "rectanglelabels",
        "from_name": "boxes",
        "to_name": "image",
        "value": {**value, "rotation": 0, "rectanglelabels": ["evidence"]},
    }


def import_boxes(path: Path, entries: Sequence[Entry], labelled_by: str) -> dict[str, Label]:
    """Read a COCO file or Label Studio's JSON export. A picture's boxes go to each item on it."""
    try:
        content = json.loads(path.read_bytes())
        drawn = list(_coco(content) if isinstance(content, Mapping) else _label_studio(content))
    except (KeyError, TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
        raise BlinkError(
            f"{path} is neither COCO nor Label Studio's JSON export (not JSON-MIN): {error!r}"
        ) from error
    if not drawn:
        raise BlinkError(f"{path} has no finished annotations with rectangles.")
    index, problems = _index(entries), []
    boxes: dict[str, list[Box]] = defaultdict(list)
    for name, size, found in drawn:
        try:
            for entry, image in _match(name, size, index):
                boxes[entry.id] += [box._replace(image=image) for box in found]
            if not all(box.x0 < box.x1 and box.y0 < box.y1 for box in found):
                raise BlinkError("has a box that is empty or outside the picture")
        except BlinkError as error:
            problems.append(f"{path}: {name} {error}.")
    if problems:
        raise BlinkError("\n".join(problems))
    images = {entry.id: entry.images for entry in entries}
    return {
        item: Label(tuple(dict.fromkeys(own)), labelled_by, fingerprints(images[item]))
        for item, own in boxes.items()
    }


def _coco(content: Mapping[str, Any]) -> Iterator[_Drawn]:
    images = {image["id"]: image for image in content["images"]}
    boxes = defaultdict(list)
    for annotation in content["annotations"]:
        image, (x, y, width, height) = images[annotation["image_id"]], annotation["bbox"]
        box = Box(0, x, y, x + width, y + height)
        boxes[image["id"]].append(in_fractions(box, image["width"], image["height"]))
    for key, found in boxes.items():
        yield images[key]["file_name"], (images[key]["width"], images[key]["height"]), found


def _label_studio(tasks: Sequence[Mapping[str, Any]]) -> Iterator[_Drawn]:
    for task in tasks:
        finished = [a for a in task.get("annotations", []) if not a.get("was_cancelled")]
        name = unquote(task["data"]["image"]).rpartition("?d=")[2]
        if not finished:
            continue
        latest = max(reversed(finished), key=lambda annotation: annotation.get("updated_at") or "")
        regions = [r for r in latest["result"] if r["type"] in ("rectanglelabels", "rectangle")]
        sizes = [
            (r["original_width"], r["original_height"]) for r in regions if "original_width" in r
        ]
        size = sizes[0] if sizes else None
        yield name, size, [_upright(region["value"], size) for region in regions]


def _upright(value: Mapping[str, float], size: tuple[float, float] | None) -> Box:
    """The box around a rectangle in per cent, turned clockwise about its top left corner."""
    angle = math.radians(value.get("rotation", 0))
    if angle and size is None:
        raise KeyError("original_width")
    width, height = size or (1, 1)
    x, y = value["x"] * width / 100, value["y"] * height / 100
    across, down = value["width"] * width / 100, value["height"] * height / 100
    corners = [(a, d) for a in (0, across) for d in (0, down)]
    xs = [x + a * math.cos(angle) - d * math.sin(angle) for a, d in corners]
    ys = [y + a * math.sin(angle) + d * math.cos(angle) for a, d in corners]
    return in_fractions(Box(0, min(xs), min(ys), max(xs), max(ys)), width, height)


def _index(entries: Sequence[Entry]) -> dict[tuple[str, ...], list[tuple[Entry, int]]]:
    """Each picture under every tail of its path, and under the name that it is exported with."""
    index = defaultdict(list)
    for entry in entries:
        for image, source in enumerate(entry.images):
            tails = [source.parts[start:] for start in range(len(source.parts))]
            for tail in [*tails, (_exported_name(entry, image),)]:
                index[tail].append((entry, image))
    return index


def _match(
    name: str,
    size: tuple[float, float] | None,
    index: Mapping[tuple[str, ...], list[tuple[Entry, int]]],
) -> list[tuple[Entry, int]]:
    parts = PurePosixPath(name.replace("\\", "/")).parts or ("",)
    # Label Studio puts eight hexadecimal digits before the name of a file that it stores.
    uploaded = (re.sub(r"^[0-9a-f]{8}(-|__)", "", parts[-1]),)
    tails = [*(parts[start:] for start in range(len(parts))), uploaded]
    users = next((index[tail] for tail in tails if tail in index), None)
    if users is None:
        raise BlinkError("is not a picture of these items")
    sources = [entry.images[image] for entry, image in users]
    if len(set(sources)) > 1:
        raise BlinkError(f"could be any of {', '.join(sorted(map(str, set(sources))))}")
    width, height = load_picture(sources[0]).size
    if size and not same_shape(size, (width, height)):
        raise BlinkError(
            f"was labelled at {size[0]}×{size[1]}, but is {width}×{height} when upright. "
            "Label the pictures that `blink boxes export` writes"
        )
    return users
