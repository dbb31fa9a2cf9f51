"""Removes what blink made and the study no longer has. A user's own files stay."""

import re
import shutil
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path

from blink.data.schema import PROMPTS
from blink.results.layout import CONTENTS, StudyFiles
from blink.results.receipts import receipts_in

_CELL_TABLES = (
    *("generations", "calibration", "attention", "reliance", "verification", "blindfold"),
    *("grades", "features", "curves"),
)
_PICTURE_NAME = re.compile("[0-9a-f]{32}")
_ABANDONED_AFTER = 3600  # seconds


def finish(
    study: StudyFiles,
    reports: Path,
    models: list[str],
    datasets: list[str],
    keep: list[Path],
    started: float,
) -> list[Path]:
    """Remove all but `keep`, and say what the study holds. `started` is when this run did.

    Returns the folders, so that the job runs again when anything appears in them.
    """
    kept = set(keep)
    shown = {
        study.pictures / key
        for name in study.names_on_disk()[1]
        if (prompts := study.dataset(name).prompts) in kept
        for row in PROMPTS.rows(prompts, ["pictures"])
        for key in row["pictures"]
    }
    for path in set(_made(study, reports)) - kept - shown:
        if study.store not in path.parents and kept.isdisjoint(path.parents) and path.is_file():
            path.unlink()
    _sweep(study.store.rglob(".*"), time.time() - _ABANDONED_AFTER)
    _sweep([path for top in _folders(study, reports) for path in top.glob(".*")], started)
    for folder in reversed(_folders(study, reports)):
        if folder not in kept:
            with suppress(OSError):  # It is not empty.
                folder.rmdir()
    held = {"models": models, "datasets": datasets, "variants": study.variants}
    CONTENTS.write_json(study.contents, held)
    return _folders(study, reports)


def remove_outdated(study: StudyFiles, changing: Iterable[str], planned: Collection[str]) -> None:
    """Before a run: remove what was made from the `changing` files, unless `planned` remakes it."""
    outdated, receipts = set(changing), list(receipts_in(study.receipts))
    while reached := {
        path
        for receipt in receipts
        if not outdated.isdisjoint(receipt.inputs)
        for path in receipt.outputs.keys() - outdated
    }:
        outdated |= reached
    for path in map(Path, outdated.difference(planned)):
        remade = any(str(folder) in planned for folder in path.parents)
        if not remade and study.store not in path.parents and path.is_file():
            path.unlink()


def _made(study: StudyFiles, reports: Path) -> Iterator[Path]:
    """Whatever blink may have written. A job that was killed has left no receipt."""
    for receipt in receipts_in(study.receipts):
        own = map(Path, receipt.outputs)
        yield from (path for path in own if not {study.root, reports}.isdisjoint(path.parents))
    yield study.same_words
    models, datasets = study.names_on_disk()
    for model in map(study.model, models):
        yield from (model.checkpoint, model.layers, model.monitor)
    for dataset in map(study.dataset, datasets):
        yield from (dataset.prompts, dataset.items, dataset.boxes)
    for model_name, dataset_name in product(models, datasets):
        cell = study.cell(model_name, dataset_name)
        yield from map(cell.table, _CELL_TABLES)
        if cell.folder.exists():
            yield from (cell.monitor, *cell.folder.glob("jobs/*.json"))
            example = reports / "figures" / "examples" / model_name
            yield from (example / f"{dataset_name}.{suffix}" for suffix in ("png", "pdf"))
    yield from (path for path in study.pictures.glob("*") if _PICTURE_NAME.fullmatch(path.name))


def _folders(study: StudyFiles, reports: Path) -> list[Path]:
    """Each before those inside it, and without the store."""
    tops = [path for path in study.root.iterdir() if path.is_dir() and path != study.store]
    return [study.root, *(folder for top in [*tops, reports] for folder in top.glob("**/"))]


def _sweep(paths: Iterable[Path], before: float) -> None:
    """Delete the scratch files of killed jobs. A later one may be a live job's."""
    for path in list(paths):
        with suppress(FileNotFoundError):
            if path.stat().st_mtime >= before:
                continue
            if path.name.endswith(".partial"):
                path.unlink()
            elif path.name.startswith(".blink-"):
                shutil.rmtree(path)
