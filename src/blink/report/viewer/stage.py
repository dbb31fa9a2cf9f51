"""The workflow's entry point for the trace viewer."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

from blink.data.schema import ITEMS
from blink.grading.schema import GRADES
from blink.report.viewer.folder import ViewerCell, write_viewer
from blink.report.viewer.payload import Skipped
from blink.signals.item import stored_trace
from blink.signals.schema import FEATURES
from blink.signals.stage import read_boxes, traces
from blink.tables import Row
from blink.trace import Trace


def build_viewer(
    results: Path, models: list[str], datasets: list[str], out: Path, quantile: float = 0.2
) -> None:
    def cell(model: str, dataset: str) -> ViewerCell:
        features = list(FEATURES.rows(results / "cells" / model / dataset / "features.parquet"))
        return ViewerCell(model, dataset, features, cell_traces(results, model, dataset))

    write_viewer(out, results.name, (cell(*names) for names in product(models, datasets)), quantile)


def cell_traces(results: Path, model: str, dataset: str) -> Iterator[tuple[Trace | Skipped, Row]]:
    cell, data = results / "cells" / model / dataset, results / "datasets" / dataset
    items = {row["id"]: row for row in ITEMS.rows(data / "items.parquet")}
    grades = {row["id"]: row for row in GRADES.rows(cell / "grades.parquet")}
    boxes = read_boxes(data / "boxes.parquet")
    for response, read in traces(cell / "generations.parquet", cell / "attention.parquet"):
        item = items[name := response["id"]]
        asked = {field: item[field] for field in ("id", "question", "choices", "picture_order")}
        asked["sources"] = [results / "pictures" / file for file in item["pictures"] or ()]
        if reason := response["skipped"] or read["skipped"]:
            yield Skipped(reason=reason, **asked), grades[name]
        else:
            asked |= {"precision": item["precision"], "boxes": boxes.get(name), "model": model}
            yield stored_trace(response, read, **asked), grades[name]
