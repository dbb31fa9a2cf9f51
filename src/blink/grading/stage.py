"""The `grade` rule: from a cell's responses to its verdicts."""

from pathlib import Path

from blink.data.schema import ITEMS
from blink.errors import BlinkError
from blink.generation.schema import GENERATIONS
from blink.grading.cell import GENERATION_COLUMNS, ITEM_COLUMNS, grade_items
from blink.grading.overrides import read_overrides
from blink.grading.schema import GRADES
from blink.grading.settings import GradingSettings
from blink.tables import sources


def grade_cell(
    model: str,
    dataset: str,
    generations: Path,
    items: Path,
    settings: GradingSettings,
    overrides: Path | None,
    out: Path,
    store: Path,
    match: str = "exact",
) -> None:
    """Store both rules' verdicts, and the one in force."""
    pending = {item["id"]: item for item in ITEMS.rows(items, ITEM_COLUMNS)}
    mismatch = f"{generations} does not answer the items of {items}"
    answered = []
    for generation in GENERATIONS.rows(generations, GENERATION_COLUMNS):
        item = pending.pop(generation["id"], None)
        if item is None or item["prompt_key"] != generation["prompt_key"]:
            fault = "is unknown or comes twice" if item is None else "had another prompt"
            raise BlinkError(f"{mismatch}: {generation['id']!r} {fault}. Generate it again.")
        answered.append((item, generation))
    if pending:
        raise BlinkError(f"{mismatch}: {next(iter(pending))!r} is missing. Generate it again.")

    listed = read_overrides(overrides) if overrides else []
    own = [o for o in listed if (o.model, o.dataset) == (model, dataset)]
    rows = grade_items(answered, settings, match, own, store)
    judge = settings.judge and settings.judge.model
    provenance = {"rule": settings.rule, "match": match, "judge": judge}
    GRADES.write(out, rows, provenance, sources(generations, items))
