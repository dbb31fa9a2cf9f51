"""Verdicts that the user overrules, from a small file."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from blink.data.rows import FileRow, read_rows
from blink.errors import BlinkError
from blink.files import digest

_REQUIRED = ("model", "dataset", "id", "correct")
_VERDICTS = {
    **dict.fromkeys(["true", "yes", "1", "correct", "right"], True),
    **dict.fromkeys(["false", "no", "0", "incorrect", "wrong"], False),
}


@dataclass(frozen=True)
class Override:
    place: str
    model: str
    dataset: str
    id: str
    response_key: str
    correct: bool


def response_key(prompt_key: str, answer_text: str, reference: str) -> str:
    """Names all that a verdict rests on. The leading letter keeps it text in a spreadsheet."""
    return "r" + digest([prompt_key, answer_text, reference])[:8]


def read_overrides(path: Path) -> list[Override]:
    return [_override(f"{path}, row {row.number}", row) for row in read_rows(path, _REQUIRED)]


def check_cells(path: Path, models: Collection[str], datasets: Collection[str]) -> None:
    """Refuse a misspelt model or data set, which no cell would ever claim."""
    _refuse(
        [
            f"{row.place}: there is no {kind} {name!r}. There are: {', '.join(known)}."
            for row in read_overrides(path)
            for kind, name, known in (
                ("model", row.model, models),
                ("data set", row.dataset, datasets),
            )
            if name not in known
        ]
    )


def verdicts_for(overrides: list[Override], keys: Mapping[str, str | None]) -> dict[str, bool]:
    """One cell's overruled verdicts by id. `keys` has each item's key; None if skipped."""
    verdicts: dict[str, bool] = {}
    problems = []
    for row in overrides:
        item = f"{row.place}: item {row.id!r} of {row.model} on {row.dataset}"
        if row.id not in keys:
            problems.append(f"{item} is not in the sample.")
        elif (key := keys[row.id]) is None:
            problems.append(f"{item} was skipped, so it has no verdict.")
        elif not row.response_key:
            problems.append(f"{item} needs a response_key. That of its present response is {key}.")
        elif row.response_key != key:
            problems.append(
                f"{item} has another response or reference answer than the one you judged. "
                f"Read it again, then delete the row or set its response_key to {key}."
            )
        elif verdicts.setdefault(row.id, row.correct) != row.correct:
            problems.append(f"{item} has the opposite verdict in an earlier row.")
    _refuse(problems)
    return verdicts


def _override(place: str, row: FileRow) -> Override:
    cells = {name: str(value).strip() for name, value in row.fields.items() if value is not None}
    _refuse([f"{place}: `{name}` is empty." for name in _REQUIRED if not cells.get(name)])
    if (correct := _VERDICTS.get(cells["correct"].lower())) is None:
        raise BlinkError(f"{place}: `correct` must be true or false, not {cells['correct']!r}.")
    key = cells.get("response_key", "").lower()
    return Override(place, cells["model"], cells["dataset"], cells["id"], key, correct)


def _refuse(problems: list[str]) -> None:
    if problems:
        raise BlinkError("\n".join(problems))
