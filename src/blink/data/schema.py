"""The stored form of a sampled data set. What a model sees is apart from how it is judged."""

from pathlib import Path

import pyarrow as pa

from blink.data.evidence import Boxes
from blink.tables import Table

PROMPTS = Table(
    "prompts",
    2,
    pa.schema(
        [
            ("id", pa.string()),
            # A digest of `texts`, `pictures` and `system`: all that a model sees of the item.
            ("prompt_key", pa.string()),
            # The user's turn is texts[0], pictures[0], texts[1], …, texts[-1]. A text may be empty.
            ("texts", pa.list_(pa.string())),
            # File names in the study's picture folder: a digest of the bytes, with no suffix.
            ("pictures", pa.list_(pa.string())),
            # The item's own system message, which replaces the study's.
            ("system", pa.string()),
            # A response that the user brought, as exact text, as token ids or as both.
            ("response", pa.string()),
            ("token_ids", pa.list_(pa.int32())),
        ]
    ),
)

# Corners are fractions of the upright picture's width and height. `picture` indexes the
# prompt's `pictures`.
BOX = pa.struct(
    [("picture", pa.int32()), *[(corner, pa.float64()) for corner in ("x0", "y0", "x1", "y1")]]
)

ITEMS = Table(
    "items",
    2,
    pa.schema(
        [
            # One row for each response to an item: `item`, `item#2`, and so on.
            ("id", pa.string()),
            ("item", pa.string()),
            ("prompt_key", pa.string()),
            ("pictures", pa.list_(pa.string())),
            # Which of the item's own images each of those is, from 0. Box files count that way.
            ("picture_order", pa.list_(pa.int32())),
            ("question", pa.string()),
            ("choices", pa.list_(pa.string())),
            # With choices, the right option's text.
            ("answer", pa.string()),
            # Every acceptable answer, repeats included. The first is `answer`.
            ("answers", pa.list_(pa.string())),
            # The user's own verdict on a brought response, or what its reward implies.
            ("correct", pa.bool_()),
            ("reward", pa.float64()),
            ("precision", pa.int32()),
            # "integer", "list" or "pictured_choice", where the item says so.
            ("answer_type", pa.string()),
            ("category", pa.string()),
            ("group", pa.string()),
            ("boxes", pa.list_(BOX)),
        ]
    ),
)

# One row for each item that has evidence boxes.
BOXES = Table(
    "boxes",
    1,
    pa.schema([("id", pa.string()), ("boxes", pa.list_(BOX)), ("labelled_by", pa.string())]),
)


def read_boxes(path: Path) -> dict[str, Boxes]:
    return {row["id"]: row["boxes"] for row in BOXES.rows(path)}
