"""All the items of a file, and later the pictures of those that were sampled."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from blink.data.answers import by_letter
from blink.data.columns import ANSWERS, Columns
from blink.data.images import Embedded, content
from blink.data.item_row import ItemRow
from blink.data.items import Item, ItemList, Problem
from blink.data.merging import judge_by_rewards, merge_rows
from blink.data.rows import FileRow, scan_rows
from blink.data.sampling import sample_order
from blink.data.settings import DatasetSettings
from blink.errors import BlinkError

_LONGEST_ANSWER = 300
# With more rows at fault than this, a public data set is misread, and not merely flawed.
_MOST_FLAWS = 0.05
_NOTES = {
    "no picture": "Left out {} without a picture.",
    "goes on": "Of {} with several exchanges, only the first exchange is used.",
    "reply": "The reply in {} is not used. To measure it, set `columns: {{response: COLUMN}}`.",
    "long": "The answer in {} is a long text, which no response will match.",
    "boxes": 'In {}, the boxes are on image 1. For another, write {{"image": N, "box": […]}}.',
}


@dataclass(frozen=True)
class Source:
    name: str
    scan: Callable[[], Iterable[FileRow]]
    """Reads the rows from the start, each time."""
    folder: Path
    """Where the paths of pictures start."""
    columns: Columns = field(default_factory=lambda: Columns({}))
    public: bool = False
    """If so, the user cannot mend a row."""
    reward_threshold: float | None = None

    def read(self) -> ItemList:
        found, tally = ItemList(), Counter[str]()
        loose, written = set(), {}
        for row in self._item_rows(found.problems):
            is_conversation = row.layout.has("conversation")
            if not row.locations and not row.problems and (self.public or is_conversation):
                tally["no picture"] += 1
                continue
            found.items.append(item := row.item())
            found.problems += row.problems
            written[item.row] = row.written_answers
            if is_conversation or not item.id:  # LLaVA's ids name the picture, and so repeat
                loose.add(item.row)
            tally.update(_remarks(row, item))
        layouts = self.columns.layouts.values()
        if layouts:
            self.columns.require(self.name, any(item.images for item in found.items))
        if not found.items and not found.problems:
            raise BlinkError(f"{self.name} has no items{' with a picture' * bool(layouts)}.")
        found.items.sort(key=lambda item: item.row)
        if self.public or not any(layout.column("id") == "id" for layout in layouts):
            found.items = _with_lettered_answers(found.items, written)
        found.notes += self.columns.notes()
        found.notes += [
            _NOTES[k].format(f"{n} row{'s' * (n > 1)}") for k, n in sorted(tally.items())
        ]
        merge_rows(found, loose)
        judge_by_rewards(found, self.reward_threshold)
        return found

    def _item_rows(self, problems: list[Problem]) -> Iterator[ItemRow]:
        """Rows that borrow another's pictures come last, once those are known."""
        lent, borrowing = {}, []
        for file_row in self.scan():
            if file_row.fault:
                problems.append(Problem(file_row.number, "", file_row.fault))
            elif (row := ItemRow(file_row, self.columns, self.folder)).borrows_from:
                borrowing.append(row)
            else:
                lent[row.index] = row.locations
                yield row
        for row in borrowing:
            row.locations = lent.get(row.borrows_from, row.locations)
            yield row

    def sample(self, everything: ItemList, seed: int, size: int | None) -> ItemList:
        items = sample_order(everything.items, seed)[:size]
        problems = everything.problems
        flawed = len({problem.row for problem in problems})
        if self.public and flawed <= max(_MOST_FLAWS * len(everything.items), 1):
            rows = {0, *(i.row for i in items), *(r.row for i in items for r in i.rollouts)}
            problems = [problem for problem in problems if problem.row in rows]
        return ItemList(items, problems, list(everything.notes))

    def embedded(self, items: Collection[Item]) -> Iterator[tuple[Embedded, bytes]]:
        """The bytes of those items' pictures that have no file, from a second pass."""
        wanted = defaultdict(set)
        for image in (image for item in items for image in item.images):
            if isinstance(image, Embedded):
                wanted[image.row].add(image)
        for row in self.scan() if wanted else ():
            if row.number in wanted:
                images = ItemRow(row, self.columns, self.folder).images
                for image in wanted.pop(row.number):
                    held = images[image.place] if image.place < len(images) else self.folder
                    if isinstance(held, Path):
                        raise BlinkError(f"{self.name} changed while it was read. Run again.")
                    yield image, content(held)
                if not wanted:
                    return
        if wanted:
            raise BlinkError(f"{self.name} changed while it was read. Run again.")


def file_source(path: Path, settings: DatasetSettings) -> Source:
    """`path` is the data set's own, or the copy of one from the hub."""
    columns = Columns(settings.columns)
    split = None if settings.hub else settings.split
    return Source(
        name=settings.hub or str(path),
        scan=lambda: scan_rows(path, (), columns.known, exact=columns.exact, split=split),
        folder=settings.image_folder or path.parent,
        columns=columns,
        public=settings.hub is not None,
        reward_threshold=settings.reward_threshold,
    )


def _remarks(row: ItemRow, item: Item) -> list[str]:
    """Keys of `_NOTES`."""
    has_own_answer = row.layout.has(*ANSWERS) and not item.rollouts
    holds = {
        "goes on": row.exchange.goes_on,
        "reply": has_own_answer and row.exchange.assistant,
        "long": not item.choices and any(len(a) > _LONGEST_ANSWER for a in item.answers),
        "boxes": len(item.images) > 1 and {box.image for box in item.boxes} == {0},
    }
    return [remark for remark, applies in holds.items() if applies]


def _with_lettered_answers(items: list[Item], written: Mapping[int, Sequence[str]]) -> list[Item]:
    """Where every answer is a letter, "A" is the first option even if another one reads "A"."""
    answers = [(a, item.choices) for item in items if item.choices for a in written[item.row]]
    all_letters = all(by_letter(answer, choices) for answer, choices in answers)
    if not all_letters or all(answer in choices for answer, choices in answers):
        return items
    return [
        replace(item, answers=tuple(by_letter(a, item.choices) or a for a in written[item.row]))
        for item in items
    ]
