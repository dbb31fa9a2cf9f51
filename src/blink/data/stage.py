"""The workflow's entry points: a data set's prompts, items and evidence boxes."""

import shutil
import sys
from pathlib import Path

from blink.data.collection import own_images
from blink.data.dataset import in_prompt_order, open_dataset
from blink.data.labels import labels_for
from blink.data.schema import BOXES, ITEMS, PROMPTS
from blink.data.settings import DatasetSettings, PromptSettings
from blink.files import atomic, digest
from blink.tables import sources


def prepare(
    name: str,
    settings: DatasetSettings,
    templates: PromptSettings,
    prompts: Path,
    items: Path,
    pictures: Path,
) -> None:
    """Load, check and sample a data set, and store it with its pictures' original bytes."""
    pictures.mkdir(parents=True, exist_ok=True)
    with open_dataset(str(settings.path or name), settings, pictures) as dataset:
        for path in {path for item in dataset.items for path in item.images}:
            stored = pictures / dataset.pictures[path].key
            if not stored.exists() or digest(stored.read_bytes()) != stored.name:
                with atomic(stored) as scratch:
                    shutil.copyfile(path, scratch)
    for note in dataset.notes:
        print(f"{name}: {note}", file=sys.stderr)
    rows = list(dataset.rows(templates))
    PROMPTS.write(prompts, rows)
    origin = {"source": settings.source, "seed": settings.seed, "notes": dataset.notes}
    ITEMS.write(items, rows, {**origin, "labelled_by": dataset.labelled_by})


def join_boxes(items: Path, labels: Path | None, out: Path, pictures: Path) -> None:
    """An item's entry in the box file replaces the boxes that the item came with."""
    stored = list(ITEMS.rows(items, ["id", "pictures", "picture_order", "boxes"]))
    images = {item["id"]: own_images(item, pictures) for item in stored}
    labelled = labels_for(labels, images) if labels else {}
    own_author = ITEMS.provenance(items).get("labelled_by")
    rows = []
    for item in stored:
        boxes, author = item["boxes"], own_author
        if label := labelled.get(item["id"]):
            boxes, author = in_prompt_order(label.boxes, item["picture_order"]), label.labelled_by
        if boxes:
            rows.append({"id": item["id"], "boxes": boxes, "labelled_by": author})
    BOXES.write(out, rows, made_from=sources(items))
