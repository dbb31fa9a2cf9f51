"""The checks that need the pictures, and the one error that lists every problem."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from blink.data.fields import Box
from blink.data.images import Location
from blink.data.items import Item, ItemList, Problem
from blink.data.pictures import take_picture
from blink.errors import BlinkError
from blink.progress import progress

# A box that was rescaled along with its picture can overshoot the edge by rounding.
_SLACK_PIXELS = 0.5
_PROBLEMS_SHOWN = 200


class PictureFile(NamedTuple):
    path: Path
    key: str
    """A digest of the file's bytes: its name in a study's picture folder."""
    width: int
    height: int


def check(
    name: str, sample: ItemList, spooled: Mapping[Location, Path]
) -> dict[Location, PictureFile]:
    """Decode each of the sample's pictures once, and raise if anything is wrong with any item.

    `spooled` holds the files to which embedded pictures were written.
    """
    pictures: dict[Location, PictureFile] = {}
    faults: dict[Location, str] = {}
    problems = list(sample.problems)
    with progress(f"check {name}", len(sample.items)) as count:
        for item in sample.items:
            for image in item.images:
                if image not in pictures and image not in faults:
                    try:
                        pictures[image] = _inspect(image, spooled)
                    except BlinkError as error:
                        faults[image] = str(error)
                if image in faults:
                    problems.append(Problem(item.row, "images", faults[image]))
            problems += (Problem(item.row, "boxes", text) for text in _box_faults(item, pictures))
            count.done += 1
    if problems:
        raise BlinkError(_report(name, problems))
    return pictures


def _inspect(image: Location, spooled: Mapping[Location, Path]) -> PictureFile:
    path = image if isinstance(image, Path) else spooled[image]
    key, picture = take_picture(image if isinstance(image, Path) else path.read_bytes())
    return PictureFile(path, key, *picture.size)


def _box_faults(item: Item, pictures: Mapping[Location, PictureFile]) -> Iterator[str]:
    for box in item.boxes if item.images else ():
        shown = f"The box [{', '.join(f'{corner:g}' for corner in box[1:])}]"
        if not 0 <= box.image < len(item.images):
            yield f"{shown} is on image {box.image + 1}, but the item has {len(item.images)}."
        elif picture := pictures.get(item.images[box.image]):
            overshoot = max(-box.x0, -box.y0, box.x1 - picture.width, box.y1 - picture.height)
            inside = box.x0 < picture.width and box.y0 < picture.height and min(box[3:]) > 0
            if overshoot > _SLACK_PIXELS or not inside:
                yield f"{shown} is outside its {picture.width}×{picture.height} upright image."
            elif max(box.x1, box.y1) <= 1 < max(picture.width, picture.height):
                yield f"{shown} seems to be in fractions of the image. Give pixels."


def in_fractions(box: Box, width: float, height: float) -> Box:
    """A box in pixels, clipped to its picture and made independent of the picture's size."""
    sides = (width, height, width, height)
    corners = (min(max(c / side, 0.0), 1.0) for c, side in zip(box[1:], sides, strict=True))
    return Box(box.image, *corners)


def _report(name: str, problems: Sequence[Problem]) -> str:
    lines = [
        f"  {', '.join(filter(None, [f'row {row}' if row else '', field]))}: {message}"
        for row, field, message in sorted(problems)[:_PROBLEMS_SHOWN]
    ]
    if len(problems) > len(lines):
        lines.append(f"  and {len(problems) - len(lines)} more")
    return "\n".join([f"{name} has {len(problems)} problem{'s' * (len(problems) > 1)}:", *lines])
