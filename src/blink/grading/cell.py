"""A cell's verdicts: both rules', and the one in force."""

from collections.abc import Sequence
from pathlib import Path

from blink.errors import BlinkError
from blink.grading.grade import grade_answer, read_answer
from blink.grading.judge import Case, judge
from blink.grading.options import letter, reference_index
from blink.grading.overrides import Override, response_key, verdicts_for
from blink.grading.schema import TAIL_CHARACTERS
from blink.grading.settings import GradingSettings, Rule
from blink.tables import Row

_ASKED = ["choices", "precision", "answer_type"]
ITEM_COLUMNS = ["id", "prompt_key", "question", *_ASKED, "answer", "answers", "correct"]
GENERATION_COLUMNS = ["id", "prompt_key", "skipped", "answer_text"]


def grade_items(
    answered: Sequence[tuple[Row, Row]],
    settings: GradingSettings,
    match: str,
    overrides: list[Override],
    store: Path,
) -> list[Row]:
    """Rows of GRADES for pairs of an item and its generation. `store` keeps a judge's verdicts.

    The verdict in force is the first there is of: an override, the user's own in the items file,
    the judge's on a response that the rule left unparsed, and the rule's.
    """
    rows = [_graded(item, generation, settings.rule, match) for item, generation in answered]
    overruled = verdicts_for(overrides, {row["id"]: row.get("response_key") for row in rows})
    unparsed = []
    for row, (item, generation) in zip(rows, answered, strict=True):
        if row["id"] in overruled:
            row.update(correct=overruled[row["id"]], overruled=True, labelled_by="user")
        elif row.get("labelled_by") == "rule" and not row["parsed"] and not row["correct"]:
            text = generation["answer_text"] or ""
            case = Case(item["question"] or "", item["choices"] or [], _answers(item), text)
            unparsed += [(row, case)] if text.strip() else []
    if settings.judge and unparsed:
        verdicts = judge([case for _, case in unparsed], settings.judge, store)
        for (row, _), verdict in zip(unparsed, verdicts, strict=True):
            if verdict is not None:
                row.update(correct=verdict, labelled_by="model")
    return rows


def _answers(item: Row) -> list[str]:
    return item["answers"] or ([] if item["answer"] is None else [item["answer"]])


def _shown(item: Row) -> str | None:
    """The reference as a person reads it: "(B) green", or "cat | kitten"."""
    answers, choices = dict.fromkeys(_answers(item)), item["choices"]
    if choices:
        answers = {f"({letter(reference_index(text, choices))}) {text}": None for text in answers}
    return " | ".join(answers) or None


def _graded(item: Row, generation: Row, rule: Rule, match: str) -> Row:
    answers, own = _answers(item), item["correct"]
    if not answers and own is None:
        raise BlinkError(f"Item {item['id']!r} has neither an answer nor a verdict of your own.")
    row = {"id": item["id"], "answer": _shown(item)}
    if generation["skipped"] is not None:
        return row
    text = generation["answer_text"] or ""
    asked = {name: item[name] for name in _ASKED}
    for name in ("robust", "paper"):
        if answers:
            verdict = grade_answer(text, answers, rule=name, match=match, **asked)
            extracted, row[f"correct_{name}"] = verdict.extracted, verdict.correct
            row |= {"score": verdict.score} if name == rule else {}
        else:
            extracted = read_answer(text, rule=name, **asked)
        row[f"extracted_{name}"] = extracted and extracted[-TAIL_CHARACTERS:]
    return row | {
        "correct": row[f"correct_{rule}"] if own is None else own,
        "labelled_by": "rule" if own is None else "user",
        "overruled": False,
        "parsed": row[f"extracted_{rule}"] is not None,
        "extracted": row[f"extracted_{rule}"],
        "answer_tail": text[-TAIL_CHARACTERS:],
        "response_key": response_key(item["prompt_key"], text, row["answer"] or ""),
    }
