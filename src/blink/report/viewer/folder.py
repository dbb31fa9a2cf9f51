"""The viewer of a whole study: one page, and a folder that it loads each item from."""

import json
import shutil
from collections.abc import Iterable, Sequence
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from blink.report.viewer.page import render, write_page
from blink.report.viewer.payload import item_payload, list_entry, picture_url
from blink.stats.cutoffs import CONFIDENT_AND_BLIND, quadrant
from blink.tables import Row
from blink.trace import Skipped, Trace

_VERDICTS = {"user": "your own", "model": "model-labelled, by the judge"}


class ViewerCell(NamedTuple):
    model: str
    dataset: str
    features: Sequence[Row]
    items: Iterable[tuple[Trace | Skipped, Row]]
    """Each with its GRADES row. They are read once, and their `sources` are files."""


def write_viewer(out: Path, title: str, cells: Iterable[ViewerCell], quantile: float) -> None:
    """Write the page `out` and, beside it, the folder `<stem>_data`.

    `quantile` is where the quadrants of Table 5 cut entropy and engagement.
    """
    folder = out.with_name(f"{out.stem}_data")
    out.unlink(missing_ok=True)
    if folder.exists():
        shutil.rmtree(folder)
    names = []
    picture_keys: dict[Any, int] = {}
    for index, cell in enumerate(cells):
        names.append({"model": cell.model, "dataset": cell.dataset})
        features = {row["id"]: row for row in cell.features}
        flagged = _confident_and_blind(cell.features, quantile)
        entries: list[Row] = []
        for item, grade in cell.items:
            pictures = [picture_keys.setdefault(file, len(picture_keys)) for file in item.sources]
            payload = item_payload(item, pictures, _facts(grade, features[item.id]))
            _write_script(folder, f"{index}/{len(entries)}", payload)
            entries.append(list_entry(features[item.id], item.question, item.id in flagged))
        _write_script(folder, f"{index}/list", entries)
    for file, key in picture_keys.items():
        _write_script(folder, f"pictures/{key}", picture_url(file))
    write_page(out, render(title, {"cells": names, "folder": folder.name, "quantile": quantile}))


def _write_script(folder: Path, key: str, content: Any) -> None:
    """A page opened from disk cannot fetch data, but it can run a script."""
    path = folder / f"{key}.js"
    path.parent.mkdir(parents=True, exist_ok=True)
    arguments = json.dumps([key, content], separators=(",", ":"), allow_nan=False)
    path.write_text(f"blinkData(...{arguments});\n", encoding="ascii")


def _facts(grade: Row, features: Row) -> dict[str, str]:
    facts = {"Answer": grade["extracted"] or "none found"}
    if grade["answer"] is not None:
        facts["Reference"] = grade["answer"]
    if whose := _VERDICTS.get("user" if grade["overruled"] else grade.get("labelled_by") or ""):
        facts["Verdict"] = whose
    if features.get("reward") is not None:
        facts["Reward"] = f"{features['reward']:g}"
    return facts


def _confident_and_blind(features: Sequence[Row], quantile: float) -> set[str]:
    stops = [row for row in features if row["termination"] == "normal_stop"]
    entropy, engagement = (
        np.array([row[name] for row in stops], dtype=float) for name in ("h_full", "v_thinking_auc")
    )
    flagged = quadrant(entropy, engagement, quantile) == CONFIDENT_AND_BLIND
    return {row["id"] for row in compress(stops, flagged)}
