"""The rules that store a data set. What models see is apart from how they are judged, so that a
corrected answer or box leaves the prompts, and the models, alone."""

from pathlib import Path
from tempfile import TemporaryDirectory

from blink.data.schema import ITEMS, PROMPTS
from blink.data.settings import DatasetSettings, PromptSettings
from blink.data.stage import prepare
from blink.results.layout import DatasetFiles
from blink.tables import Damaged, sources


def write_prompts(
    dataset: DatasetFiles, settings: DatasetSettings, templates: PromptSettings, state: str
) -> list[Path]:
    """Load the data set, and leave its items for `write_items`. Returns its pictures.

    `state` is a digest of all that the items depend on.
    """
    pictures = dataset.study.pictures
    prepare(dataset.name, settings, templates, dataset.prompts, _left(dataset, state), pictures)
    shown = {key for row in PROMPTS.rows(dataset.prompts, ["pictures"]) for key in row["pictures"]}
    return [pictures / key for key in sorted(shown)]


def write_items(
    dataset: DatasetFiles, settings: DatasetSettings, templates: PromptSettings, state: str
) -> None:
    """Loads the data set only if `write_prompts` has not just done so."""
    left = _left(dataset, state)
    try:
        ITEMS.read(left)
    except (FileNotFoundError, Damaged):
        with TemporaryDirectory() as scratch:
            unused = Path(scratch, "prompts.parquet")
            prepare(dataset.name, settings, templates, unused, left, dataset.study.pictures)
    ITEMS.write(dataset.items, ITEMS.rows(left), ITEMS.provenance(left), sources(dataset.prompts))
    left.unlink()


def _left(dataset: DatasetFiles, state: str) -> Path:
    return dataset.study.store / "prepared" / f"{dataset.name}.{state}.parquet"
