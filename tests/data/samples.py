"""Small made-up inputs, and the stored rows that they become."""

import json
from io import BytesIO

from PIL import Image

from blink.data.prepare import prepare
from blink.data.schema import BOXES, ITEMS, PROMPTS
from blink.data.settings import DatasetSettings, PromptSettings
from blink.workflow.stages.boxes import join_boxes


def encoded(picture, kind="PNG", **options):
    out = BytesIO()
    picture.save(out, kind, **options)
    return out.getvalue()


def plain(colour, size=(200, 100)):
    return encoded(Image.new("RGB", size, colour))


def turned_jpeg():
    """Stored 40×20 with a black left half. Upright it is 20×40 with a black top half."""
    picture, exif = Image.new("RGB", (40, 20), "white"), Image.Exif()
    picture.paste("black", (0, 0, 20, 20))
    exif[0x0112] = 6
    return encoded(picture, "JPEG", exif=exif, quality=95)


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def items_file(folder, *rows):
    """Each row states only how it differs from a plain item. There are three 200×100 pictures."""
    for colour in ("red", "green", "blue"):
        if not (folder / f"{colour}.png").exists():
            (folder / f"{colour}.png").write_bytes(plain(colour))
    base = {"images": ["red.png"], "question": "How many?", "answer": "3"}
    rows = [{"id": str(number), **base, **row} for number, row in enumerate(rows, 1)]
    return write_lines(folder / "items.jsonl", rows)


def stored_items(results):
    return results / "datasets/d/items.parquet"


def prepared(results, responses=1, **settings):
    """Prompts and items, joined, by id and in sample order."""
    items = stored_items(results)
    prompts = items.with_name("prompts.parquet")
    prepare(
        "d",
        DatasetSettings(**settings),
        PromptSettings(),
        prompts,
        items,
        results / "pictures",
        responses,
    )
    rows = zip(PROMPTS.rows(prompts), ITEMS.rows(items), strict=True)
    return {
        item["id"]: {**prompt, **item, "picture_order": list(item["picture_order"])}
        for prompt, item in rows
    }


def joined(results, labels):
    """The boxes that a study would use, with their authors, by id."""
    join_boxes(stored_items(results), labels, results / "boxes.parquet", results / "pictures")
    rows = BOXES.rows(results / "boxes.parquet")
    return {row["id"]: (corners(row["boxes"]), row["labelled_by"]) for row in rows}


def corners(boxes):
    return [tuple(round(value, 6) for value in box.values()) for box in boxes]
