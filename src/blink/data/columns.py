"""Which of a file's columns holds which field of an item."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import takewhile
from string import ascii_lowercase
from typing import Any

from blink.data.fields import is_empty
from blink.data.rows import column_name
from blink.data.settings import ItemField
from blink.errors import BlinkError

# Each field's column is the first of these that a file has.
NAMES = {
    "question": ("question", "problem"),
    "images": ("decoded_image", "image", "images", "image_path", "file_name", "image_url"),
    "answer": ("answer", "reward_model_ground_truth", "ground_truth", "gt_answer", "solution"),
    "id": ("id", "index", "question_id", "pid"),
    "answers": ("answers",),
    "answer_letter": (),
    "answer_index": (),
    "prompt": ("prompt",),
    "conversation": ("conversations", "conversation", "messages"),
    "system": ("system", "system_prompt"),
    "hint": ("hint",),
    "choices": ("choices", "options"),
    "response": ("response", "responses", "completion", "completions"),
    "token_ids": ("token_ids", "response_ids", "completion_ids"),
    "correct": ("correct",),
    "reward": ("reward", "rewards"),
    "precision": ("precision",),
    "answer_type": ("answer_type",),
    "category": ("category",),
    "group": ("group",),
    "boxes": ("boxes", "box"),
}
ANSWERS = ("answer_letter", "answer_index", "answer", "answers")
RESPONSES = ("response", "token_ids")
VERDICTS = ("correct", "reward")
_EXACT = ("prompt", "system", "response")
_SUGGESTED = {"response": ("prediction", "completion", "output"), "prompt": ("prompt",)}
# A list is whole in one column, or has a column for each entry: image_2, option_b, C.
_LISTS = {"images": r"images?(?:_?(\d+))?", "choices": r"(?:choice|option)s?(?:_?(\d+|[a-z]))?"}

Places = dict[str, int | None]
"""A field's columns. With each, its place in the field's list, or None if it is the whole."""


class Layout:
    """The fields that one set of columns holds."""

    def __init__(self, names: Sequence[str], chosen: Mapping[str, Sequence[str]]) -> None:
        self.names = names
        # A conversation whose reply is the response still holds the prompt.
        taken = {name for columns in chosen.values() for name in columns}
        taken -= set(NAMES["conversation"]).intersection(chosen.get("response", ()))
        free = [name for name in names if name not in taken]
        found = {field: _find(field, free) for field in NAMES if field not in chosen}
        self.fields = {field: places for field, places in found.items() if places}
        for field, columns in chosen.items():
            places = {name: n if len(columns) > 1 else None for n, name in enumerate(columns)}
            if any(name in names for name in columns):
                self.fields[field] = places
        for field in self._out_of_place(chosen) - chosen.keys():
            self.fields.pop(field, None)
        used = {name for places in self.fields.values() for name in places}
        self.ignored = [name for name in names if name not in used]

    def has(self, *fields: str) -> bool:
        return not self.fields.keys().isdisjoint(fields)

    def column(self, field: str) -> str | None:
        return next(iter(self.fields.get(field, ())), None)

    def value(self, field: str, cells: Mapping[str, Any]) -> Any:
        places = self.fields.get(field, {})
        if len(places) == 1 and None in places.values():
            return cells.get(next(iter(places)))
        filled = [name for name in places if not is_empty(cells.get(name))]
        whole = [name for name in filled if places[name] is None]
        if whole and len(filled) > 1:
            raise BlinkError(f"Both {filled[0]} and {filled[-1]} are filled in. Keep one.")
        if whole or not filled:
            return cells[whole[0]] if whole else None
        entries = sorted((place, name) for name, place in places.items() if place is not None)
        last = max(places[name] or 0 for name in filled)
        return [cells.get(name) for place, name in entries if place <= last]

    def _out_of_place(self, chosen: Collection[str]) -> set[str]:
        """Fields whose usual names mean something else, or nothing, among these columns."""
        out = set()
        # A file that is complete without them is not changed by a stray prompt or completion.
        complete = {"id", "question"} <= set(self.names) and "prompt" not in chosen
        is_completion = self.column("response") in ("completion", "completions")
        if is_completion and "response" not in chosen and (complete or not self.has("prompt")):
            out.add("response")
        if complete and not self.has(*set(RESPONSES) - out):
            out.add("prompt")
        if any(field in chosen and self.has(field) for field in ANSWERS):
            out |= set(ANSWERS)
        elif self.has("answers"):
            out.add("answers" if self.column("answer") == "answer" else "answer")
        if self.has("question", "prompt"):
            out.add("conversation")
        if "index" not in self.names:  # VLMEvalKit's hint is a part of the question
            out.add("hint")
        kept = self.fields.keys() - (out - set(chosen))
        if kept.isdisjoint([*RESPONSES, "conversation"]):
            out |= {*VERDICTS, *(() if "prompt" in kept else ["system"])}
        return out


def _find(field: str, names: Sequence[str]) -> Places:
    places: Places = {}
    if field in _LISTS and not (field == "images" and "decoded_image" in names):
        for name in names:
            if found := re.fullmatch(_LISTS[field], name):
                places[name] = _place(found[1]) if found[1] else None
    if field == "choices" and "a" in names and "b" in names:
        # Past J, only an unbroken run is options: x and y are something else.
        run = list(takewhile(names.__contains__, ascii_lowercase))
        places |= {name: ord(name) for name in {*run, *"abcdefghij"}.intersection(names)}
    return places or dict.fromkeys([name for name in NAMES[field] if name in names][:1])


def _place(number_or_letter: str) -> int:
    return int(number_or_letter) if number_or_letter.isdigit() else ord(number_or_letter)


class Columns:
    """Finds the layout of each row, and remembers what the whole file had."""

    def __init__(self, chosen: Mapping[ItemField, str | Sequence[str] | None]) -> None:
        """`chosen` is the `columns` setting."""
        self.chosen: dict[str, list[str]] = {
            field: [column_name(n) for n in ([names] if isinstance(names, str) else names or ())]
            for field, names in chosen.items()
        }
        self.known = list(dict.fromkeys(name for field in NAMES for name in self._names(field)))
        self.exact = [name for field in _EXACT for name in self._names(field)]
        self.layouts: dict[tuple[str, ...], Layout] = {}
        self._found: dict[str, None] = {}

    def _names(self, field: str) -> Sequence[str]:
        return self.chosen.get(field, NAMES[field])

    def lay_out(self, fields: Mapping[str, Any]) -> tuple[Layout, dict[str, Any]]:
        """The row's layout and cells. A nested value, `reward_model.ground_truth`, is a cell."""
        cells = dict(fields)
        for name, value in fields.items():
            self._found[name] = None
            for part in value if isinstance(value, dict) and "bytes" not in value else ():
                self._found[f"{name}.{part}"] = None
                if (nested := f"{name}_{column_name(part)}") in self.known:
                    cells.setdefault(nested, value[part])
        if (names := tuple(cells)) not in self.layouts:
            self.layouts[names] = Layout(names, self.chosen)
        return self.layouts[names], cells

    def require(self, source: str, has_pictures: bool) -> None:
        """Once every row was seen: refuse a file in which none had some needed column."""
        layouts = self.layouts.values()
        seen = {name for layout in layouts for name in layout.names}
        absent = [name for names in self.chosen.values() for name in names if name not in seen]
        needed = {
            "question": ("question", "prompt", "conversation"),
            "answer": (*ANSWERS, *VERDICTS, "conversation"),
        }
        lacking = [
            field for field, kinds in needed.items() if not any(x.has(*kinds) for x in layouts)
        ]
        if not has_pictures and not any(layout.has("images") for layout in layouts):
            lacking.append("image")
        listing = f"Its columns are: {', '.join(list(self._found)[:60])}."
        if absent:
            raise BlinkError(
                f"{source} has no column {absent[0]}, which `columns` names. {listing}"
            )
        if lacking:
            example = ", ".join(f"{field}: NAME" for field in lacking)
            raise BlinkError(
                f"{source} has no column named {' or '.join(lacking)}. {listing} "
                f"Say which to use with the data set's `columns: {{{example}}}`."
            )

    def notes(self) -> list[str]:
        layouts = self.layouts.values()
        renamed = {
            f"{field} from {name}": None
            for layout in layouts
            for field, places in layout.fields.items()
            for name, place in places.items()
            if place is None and name.removesuffix("s") != field.removesuffix("s")
        }
        used = {name for layout in layouts for places in layout.fields.values() for name in places}
        ignored = {name for layout in layouts for name in layout.ignored} - used
        ignored -= {name for name in ignored if any(u.startswith(f"{name}_") for u in used)}
        notes = [f"Read {', '.join(renamed)}."] if renamed else []
        if ignored:
            notes.append(f"Ignored columns: {', '.join(sorted(ignored))}.")
        for field, names in _SUGGESTED.items():
            if name := next((name for name in names if name in ignored), None):
                notes.append(f"To use {name} as the {field}, set `columns: {{{field}: {name}}}`.")
        return notes
