"""From a data set to its stored prompts, items and pictures."""

import sys
from pathlib import Path

from blink.data.dataset import open_dataset
from blink.data.schema import ITEMS, PROMPTS
from blink.data.settings import DatasetSettings, PromptSettings
from blink.errors import BlinkError
from blink.files import atomic, digest


def prepare(
    name: str,
    settings: DatasetSettings,
    templates: PromptSettings,
    prompts: Path,
    items: Path,
    pictures: Path,
    responses: int = 1,
) -> list[Path]:
    """Load, check and sample a data set. Store it, and return where its pictures now are.

    Each item gets `responses` rows, unless it brings its own responses.
    """
    pictures.mkdir(parents=True, exist_ok=True)
    with open_dataset(str(settings.path or name), settings, pictures, responses) as dataset:
        files = {pictures / picture.key: picture.path for picture in dataset.pictures.values()}
        for stored, original in files.items():
            _store(original, stored)
    for note in dataset.notes:
        print(f"{name}: {note}", file=sys.stderr)
    PROMPTS.write(prompts, dataset.rows(templates))
    origin = {
        "source": settings.source or settings.hub,
        "revision": dataset.revision,
        "seed": settings.seed,
        "templates": templates.model_dump(),
        "notes": dataset.notes,
        "labelled_by": dataset.labelled_by,
    }
    ITEMS.write(items, dataset.rows(templates), origin)
    return sorted(files)


def _store(original: Path, stored: Path) -> None:
    """A picture's name is the digest of its bytes, so a damaged copy shows and is replaced."""
    if stored.exists() and digest(stored.read_bytes()) == stored.name:
        return
    if digest(data := original.read_bytes()) != stored.name:
        raise BlinkError(f"{original} changed while it was read. Run again.")
    with atomic(stored) as scratch:
        scratch.write_bytes(data)
