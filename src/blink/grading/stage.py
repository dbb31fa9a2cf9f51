"""The `grade` rule: from a cell's responses to its verdicts."""

from pathlib import Path

from blink.data.schema import ITEMS
from blink.errors import BlinkError
from blink.generation.schema import GENERATIONS
from blink.grading.grade import grade_answer
from blink.grading.options import letter, reference_index
from blink.grading.overrides import read_overrides, response_key, verdicts_for
from blink.grading.schema import GRADES, TAIL_CHARACTERS
from blink.grading.settings import GradingSettings, Rule
from blink.tables import Row, sources


def grade_cell(
    model: str,
    dataset: str,
    generations: Path,
    items: Path,
    settings: GradingSettings,
    overrides: Path | None,
    out: Path,
) -> None:
    """Store both rules' verdicts, and the one in force once the user's overrides are applied."""
    columns = ["id", "prompt_key", "choices", "answer", "precision"]
    pending = {item["id"]: item for item in ITEMS.rows(items, columns)}
    mismatch = f"{generations} does not answer the items of {items}"
    rows = []
    for generation in GENERATIONS.rows(generations, ["id", "prompt_key", "skipped", "answer_text"]):
        item = pending.pop(generation["id"], None)
        if item is None or item["prompt_key"] != generation["prompt_key"]:
            fault = "is unknown or comes twice" if item is None else "had another prompt"
            raise BlinkError(f"{mismatch}: {generation['id']!r} {fault}. Generate it again.")
        if item["answer"] is None:
            raise BlinkError(f"Item {item['id']!r} of {dataset} has no answer to grade against.")
        rows.append(_graded(generation, item, settings.rule))
    if pending:
        raise BlinkError(f"{mismatch}: {next(iter(pending))!r} is missing. Generate it again.")

    if overrides:
        own = [o for o in read_overrides(overrides) if (o.model, o.dataset) == (model, dataset)]
        verdicts = verdicts_for(own, {row["id"]: row.get("response_key") for row in rows})
        for row in rows:
            if row["id"] in verdicts:
                row.update(correct=verdicts[row["id"]], overruled=True)
    GRADES.write(out, rows, {"rule": settings.rule}, sources(generations, items))


def _graded(generation: Row, item: Row, rule: Rule) -> Row:
    answer, choices = item["answer"], item["choices"]
    shown = f"({letter(reference_index(answer, choices))}) {answer}" if choices else answer
    row = {"id": item["id"], "answer": shown}
    if generation["skipped"] is not None:
        return row
    text = generation["answer_text"] or ""
    for name in ("robust", "paper"):
        verdict = grade_answer(text, answer, choices, item["precision"], name)
        row[f"correct_{name}"] = verdict.correct
        row[f"extracted_{name}"] = verdict.extracted and verdict.extracted[-TAIL_CHARACTERS:]
    return row | {
        "correct": row[f"correct_{rule}"],
        "overruled": False,
        "parsed": row[f"extracted_{rule}"] is not None,
        "extracted": row[f"extracted_{rule}"],
        "answer_tail": text[-TAIL_CHARACTERS:],
        "response_key": response_key(item["prompt_key"], text, shown),
    }
