"""The `boxes` rule: the evidence boxes of a study's sample."""

from pathlib import Path

from blink.boxes.entries import stored_entries
from blink.data.dataset import in_prompt_order
from blink.data.schema import BOXES
from blink.tables import sources


def join_boxes(items: Path, labels: Path | None, out: Path, pictures: Path) -> None:
    """An item's entry in the box file replaces the boxes that the item came with."""
    rows = (
        {
            "id": name,
            "boxes": in_prompt_order(entry.label.boxes, entry.picture_order),
            "labelled_by": entry.label.labelled_by,
        }
        for entry in stored_entries(items, pictures, labels)
        if entry.label.boxes
        for name in entry.response_ids
    )
    BOXES.write(out, rows, made_from=sources(items))
