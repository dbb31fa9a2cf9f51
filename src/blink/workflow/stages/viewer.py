"""The `viewer` rule."""

from itertools import product
from pathlib import Path

from blink.report.viewer.folder import ViewerCell, write_viewer
from blink.results.cell import StoredCell
from blink.results.layout import StudyFiles


def build_viewer(
    results: StudyFiles, models: list[str], datasets: list[str], out: Path, quantile: float = 0.2
) -> None:
    def shown(model: str, dataset: str) -> ViewerCell:
        cell = StoredCell(results.cell(model, dataset))
        items = ((found.trace, found.grade) for found in cell.items())
        return ViewerCell(model, dataset, cell.features(), items)

    cells = (shown(*names) for names in product(models, datasets))
    write_viewer(out, results.root.name, cells, quantile)
