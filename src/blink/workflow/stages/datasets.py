"""The rules that store a data set. What models see is apart from how they are judged, so that a
corrected answer or box leaves the prompts, and the models, alone."""

from pathlib import Path
from tempfile import TemporaryDirectory

from blink.data.schema import ITEMS
from blink.data.settings import DatasetSettings, PromptSettings
from blink.files import Format, digest
from blink.results.layout import DatasetFiles
from blink.settings import Settings
from blink.tables import Damaged, sources

_COMMIT = Format("commit", 1)


class Recipe(Settings):
    """How a data set becomes a sample."""

    settings: DatasetSettings
    templates: PromptSettings
    responses: int


def write_prompts(dataset: DatasetFiles, recipe: Recipe, state: str) -> list[Path]:
    """Load the data set, and leave its items for `write_items`. Returns its pictures.

    `state` is a digest of all that the items depend on.
    """
    return _prepare(dataset, recipe, dataset.prompts, dataset.prepared(state))


def write_items(dataset: DatasetFiles, recipe: Recipe, state: str) -> None:
    """Loads the data set only if `write_prompts` has not just done so."""
    left = dataset.prepared(state)
    try:
        ITEMS.read(left)
    except FileNotFoundError, Damaged:
        with TemporaryDirectory() as scratch:
            _prepare(dataset, recipe, Path(scratch, "prompts.parquet"), left)
    ITEMS.write(dataset.items, ITEMS.rows(left), ITEMS.provenance(left), sources(dataset.prompts))
    left.unlink()


def _prepare(dataset: DatasetFiles, recipe: Recipe, prompts: Path, items: Path) -> list[Path]:
    """A study stays at the commit that it first got: a push to the hub must not void its work."""
    from blink.data.prepare import prepare  # Planning needs `Recipe`, and should not wait for this.

    settings = recipe.settings
    first = dataset.study.store / "commits" / f"{digest([settings.hub, settings.revision])}.json"
    if first.exists():
        settings = settings.model_copy(update={"revision": _COMMIT.read_json(first)["commit"]})
    files = prompts, items, dataset.study.pictures
    pictures = prepare(dataset.name, settings, recipe.templates, *files, recipe.responses)
    if settings.hub:
        commit = ITEMS.provenance(items)["revision"]
        _COMMIT.write_json(first, {"hub": settings.hub, "commit": commit})
    return pictures
