"""Contact sheets: each picture with its evidence boxes and the visual tokens that they select."""

import re
from collections.abc import Callable, Mapping, Sequence
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from blink.boxes.entries import Entry
from blink.data.dataset import in_prompt_order
from blink.data.evidence import evidence_mask
from blink.data.pictures import load_picture
from blink.data.tasks.canvas import FAINT, INK, font
from blink.files import atomic
from blink.tables import Row

_BOX, _TOKEN, _TOKEN_EDGE, _RULE = "#e6007e", "#00a0ff40", "#0070d0b0", "#00b09090"
_MARGIN, _LINE, _QUESTION_LINES = 28, 18, 5
_CAPTION_LINES = _QUESTION_LINES + 5
_ID, _ROWS = "#0050a0", 2


def write_sheets(
    entries: Sequence[Entry],
    tokens: Mapping[str, Row],
    folder: Path,
    *,
    columns: int = 3,
    side: int = 512,
    ruler: bool = False,
    typeface: Path | None = None,
) -> list[Path]:
    """`tokens` holds `rects` and `rect_picture` by item id, for the items where they are known."""
    face = ImageFont.truetype(BytesIO(typeface.read_bytes()), 14) if typeface else font(14)
    panels = [(entry, image) for entry in entries for image in range(len(entry.images))]
    width, height = side + 2 * _MARGIN, side + 2 * _MARGIN + _CAPTION_LINES * _LINE
    pages: list[Path] = []
    for start in range(0, len(panels), columns * _ROWS):
        shown = panels[start : start + columns * _ROWS]
        size = (width * min(columns, len(shown)), height * -(-len(shown) // columns))
        page = Image.new("RGB", size, "white")
        for index, (entry, image) in enumerate(shown):
            left, top = width * (index % columns) + _MARGIN, height * (index // columns) + _MARGIN
            picture, selected = _marked(entry, image, tokens.get(entry.id), side, ruler)
            page.paste(picture, (left, top))
            pen = ImageDraw.Draw(page)
            if ruler:
                _number_ruler(pen, left, top, picture.size)
            caption = _caption(entry, image, selected, lambda text: face.getlength(text) <= side)
            for line, text in enumerate(caption):
                at = (left, top + picture.height + 8 + line * _LINE)
                pen.text(at, text, INK if line else _ID, face)
        pages.append(folder / f"sheet-{len(pages) + 1:03}.png")
        with atomic(pages[-1]) as scratch:
            page.save(scratch, "PNG", compress_level=3)
    for stale in set(folder.glob("sheet-[0-9][0-9][0-9].png")) - set(pages):
        stale.unlink()
    return pages


def _marked(
    entry: Entry, image: int, tokens: Row | None, side: int, ruler: bool
) -> tuple[Image.Image, str]:
    picture = load_picture(entry.images[image])
    width, height = (max(round(n * side / max(picture.size)), 1) for n in picture.size)
    picture = picture.resize((width, height), reducing_gap=2)
    pen, scale = ImageDraw.Draw(picture, "RGBA"), np.array([width, height, width, height])
    pen.rectangle((0, 0, width - 1, height - 1), outline=FAINT)
    for tenth in range(1, 10) if ruler else ():
        pen.line((width * tenth / 10, 0, width * tenth / 10, height), _RULE)
        pen.line((0, height * tenth / 10, width, height * tenth / 10), _RULE)
    selected = ""
    if tokens is not None:
        order = entry.picture_order
        boxes = in_prompt_order(entry.label.boxes, order)
        here = tokens["rect_picture"] == order.index(image)
        chosen = here & evidence_mask(tokens["rects"], tokens["rect_picture"], boxes)
        for rect in tokens["rects"].reshape(-1, 4)[chosen]:
            pen.rectangle((rect * scale).tolist(), _TOKEN, _TOKEN_EDGE)
        selected = f"{chosen.sum()} of {here.sum()} tokens"
    for box in entry.label.boxes:
        if box.image == image:
            # Around the box and not inside it, where the line would hide small evidence.
            edge = np.clip(box[1:] * scale + (-2, -2, 1, 1), 0, scale - 1)
            pen.rectangle(edge.tolist(), outline=_BOX, width=2)
    return picture, selected


def _number_ruler(pen: ImageDraw.ImageDraw, left: int, top: int, size: tuple[int, int]) -> None:
    for tenth in range(1, 10):
        pen.text((left + size[0] * tenth / 10, top - 3), f".{tenth}", INK, font(12), "mb")
        pen.text((left - 3, top + size[1] * tenth / 10), f".{tenth}", INK, font(12), "rm")


def _caption(entry: Entry, image: int, selected: str, fits: Callable[[str], bool]) -> list[str]:
    number = f"image {image + 1}" if len(entry.images) > 1 else ""
    author = entry.label.labelled_by if entry.label.boxes else "no boxes"
    question = _wrap(entry.question, fits)
    if len(question) > _QUESTION_LINES:  # a long question asks at its end
        question = [question[0], "…", *question[2 - _QUESTION_LINES :]]
    return [
        *_wrap(" · ".join(filter(None, [entry.id, number])), fits)[:1],
        *_wrap(" · ".join(filter(None, [selected, author])), fits)[:1],
        *question,
        *_wrap(" | ".join(entry.choices), fits)[:2],
        *_wrap(f"Answer: {entry.answer}" if entry.answer else "", fits)[:1],
    ]


def _wrap(text: str, fits: Callable[[str], bool]) -> list[str]:
    """By drawn width, and between letters where a script has no spaces."""
    lines = [""]
    for piece in re.findall(r" ?(?:[!-~]{1,24}|\S)", " ".join(text.split())):
        if fits(lines[-1] + piece):
            lines[-1] += piece
        else:
            lines.append(piece.lstrip())
    return [line for line in lines if line]
