"""The rules that write the statistics tables."""

from pathlib import Path

from blink.attention.schema import CALIBRATION
from blink.data.schema import ITEMS, read_boxes
from blink.results.layout import CellFiles, StudyFiles
from blink.signals.layers import score_layers
from blink.signals.schema import LAYERS
from blink.stats.csv import write_csv
from blink.stats.folder import analyze
from blink.stats.layers import ScoredCell, layers
from blink.stats.settings import AnalysisSettings


def write_tables(
    results: StudyFiles,
    settings: AnalysisSettings,
    out: Path,
    baseline: str | None,
    steps: dict[str, int],
    same_words: bool,
) -> None:
    replayed = results.same_words if same_words else None
    analyze(results.features, settings, out, baseline, steps, replayed)


def write_layers(
    cells: list[CellFiles], calibration: str, settings: AnalysisSettings, out: Path
) -> None:
    """Write the `layers` table, of the calibration set and, as in §5.3, of any other cells."""

    def scored(cell: CellFiles) -> ScoredCell:
        found = score_layers(
            CALIBRATION.rows(cell.table("calibration")), read_boxes(cell.dataset.boxes)
        )
        groups = {
            row["id"]: row["group"] for row in ITEMS.rows(cell.dataset.items, ["id", "group"])
        }
        chosen = LAYERS.read_json(cell.model.layers)
        return ScoredCell(cell.model.name, cell.dataset.name, found, groups, chosen)

    write_csv(out, layers(map(scored, cells), calibration, settings))
