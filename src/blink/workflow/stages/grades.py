"""The `grade` rule: from a cell's responses to its verdicts."""

from blink.data.schema import ITEMS
from blink.generation.schema import GENERATIONS
from blink.grading.cell import GENERATION_COLUMNS, ITEM_COLUMNS, grade_items
from blink.grading.overrides import read_overrides
from blink.grading.schema import GRADES
from blink.grading.settings import GradingSettings
from blink.results.join import side_by_side
from blink.results.layout import CellFiles
from blink.tables import sources


def grade_cell(cell: CellFiles, settings: GradingSettings, match: str = "exact") -> None:
    """Store both rules' verdicts, and the one in force."""
    items, generations = cell.dataset.items, cell.table("generations")
    tables = {
        items: ITEMS.rows(items, ITEM_COLUMNS),
        generations: GENERATIONS.rows(generations, GENERATION_COLUMNS),
    }
    answered = [(item, response) for item, response in side_by_side(tables)]
    listed = read_overrides(settings.overrides) if settings.overrides and not cell.words_of else []
    own = [o for o in listed if (o.model, o.dataset) == (cell.model.name, cell.dataset.name)]
    rows = grade_items(answered, settings, match, own, cell.study.store)
    judge = settings.judge and settings.judge.model
    provenance = {"rule": settings.rule, "match": match, "judge": judge}
    GRADES.write(cell.table("grades"), rows, provenance, sources(generations, items))
