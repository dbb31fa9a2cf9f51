"""A cell's tables, joined into traces."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

from blink.attention.schema import ATTENTION, BLINDFOLD, RELIANCE
from blink.data.schema import ITEMS, read_boxes
from blink.generation.schema import GENERATIONS
from blink.grading.schema import GRADES
from blink.results.join import by_item, side_by_side
from blink.results.layout import CellFiles
from blink.signals.agreement import agreement
from blink.signals.item import stored_trace
from blink.signals.registry import Signal
from blink.signals.schema import FEATURES
from blink.tables import Row, made_from
from blink.trace import Skipped, Trace

EXTRAS = (RELIANCE, BLINDFOLD)
"""The tables that hold only some of a cell's items, and exist only if their stage is on."""


@dataclass(frozen=True)
class StoredItem:
    trace: Trace | Skipped
    item: Row
    """Its row of ITEMS."""
    grade: Row
    """Its row of GRADES."""


@dataclass(frozen=True)
class StoredCell:
    files: CellFiles
    own_signals: Mapping[str, Signal] = field(default_factory=dict)

    def features(self) -> list[Row]:
        return list(FEATURES.rows(self.files.table("features")))

    def items(
        self, only: Collection[str] | None = None, extras: Collection[str] | None = None
    ) -> Iterator[StoredItem]:
        """Stream the items, or `only` those ids, in the sample's order.

        `extras` name the EXTRAS to join. Left out, they are those that the features were made with.
        """
        items = {row["id"]: row for row in ITEMS.rows(self.files.dataset.items)}
        asked = {_question(items[id]) for id in items if only is None or id in only}
        stored = self._read(items, asked, extras)
        for _, responses in groupby(stored, key=lambda found: _question(found.item)):
            for found in _with_agreement(list(responses)):
                if only is None or found.trace.id in only:
                    yield found

    def _read(
        self, items: Mapping[str, Row], questions: Collection[str], extras: Collection[str] | None
    ) -> Iterator[StoredItem]:
        files = self.files
        boxes = read_boxes(files.dataset.boxes)
        if extras is None:
            # Format 1 did not record them.
            joined = made_from(files.table("features")) or files.folder.glob("*.parquet")
            extras = [source.stem for source in joined]
        relied, hidden = (
            by_item(path := files.table(t.name), t.rows(path), items) if t.name in extras else {}
            for t in EXTRAS
        )
        made = ATTENTION.provenance(files.table("attention"))
        opener = made.get("setup", {}).get("model", {}).get("opener", "")
        tables = {files.dataset.items: items.values()} | {
            files.table(table.name): table.rows(files.table(table.name))
            for table in (GENERATIONS, ATTENTION, GRADES)
        }
        for item, response, read, grade in side_by_side(tables):
            if _question(item) not in questions:
                continue
            name, asked = item["id"], self._asked(item)
            if reason := response["skipped"] or read["skipped"]:
                yield StoredItem(Skipped(reason=reason, **asked), item, grade)
                continue
            if read["layers"] is None:  # Format 1 has them in its stamp alone.
                read["layers"] = made.get("layers")
            trace = stored_trace(
                response,
                read,
                **asked,
                reliance=relied[name]["reliance"] if name in relied else None,
                blindfold=hidden.get(name),
                precision=item["precision"],
                answer_type=item["answer_type"],
                boxes=boxes.get(name),
                model=files.model.name,
                opener=opener if response["parser_mode"] == "prompted" else "",
                own_signals=self.own_signals,
            )
            yield StoredItem(trace, item, grade)

    def _asked(self, item: Row) -> dict[str, Any]:
        asked = {name: item[name] for name in ("id", "question", "choices", "picture_order")}
        pictures = [self.files.study.pictures / key for key in item["pictures"] or ()]
        return asked | {"sources": pictures}


def _question(item: Row) -> str:
    """What several responses to one item share. Format 1 has one response to each."""
    return item["item"] or item["id"]


def _with_agreement(responses: list[StoredItem]) -> Iterator[StoredItem]:
    agreed = iter(agreement([found.trace for found in responses if isinstance(found.trace, Trace)]))
    for found in responses:
        if isinstance(found.trace, Trace) and (signals := next(agreed)):
            found = replace(found, trace=replace(found.trace, agreement=signals))
        yield found
