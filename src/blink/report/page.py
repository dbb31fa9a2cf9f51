"""index.html, whose figures are inside it so that it can be sent as one file, and its summary."""

import json
import re
from base64 import b64encode
from datetime import date
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader
from markupsafe import Markup, escape

from blink import __version__
from blink.report import captions, published, questions, records
from blink.report.changes import shown_measures
from blink.report.examples import choose_cell, choose_pair, read_candidates
from blink.report.looking import PARTS
from blink.report.run import KEYS, Run, having
from blink.report.wording import POSITION_NAMES, estimate, listed, show
from blink.signals.causal import RELIANCE_CAVEAT
from blink.stats.auc import BASELINE
from blink.tables import Row

_SETUP = ("model", "engine", "dtype", "device", "libraries", "settings", "templates")
_BEST_SIGNALS = 5


def render(run: Run, figures: Path, paper: dict[str, list[Row]]) -> dict[str, str]:
    """Each page by its file name.

    Snakemake's report shows a page as a data URL, which Chromium refuses above 2 MB. It gets the
    summary, which has no figure and no link.
    """
    environment = Environment(
        loader=PackageLoader("blink.report", "assets"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"zip": zip, "code": _code}
    environment.globals |= {
        "run": run,
        "settings": run.settings,
        "show": show,
        "estimate": estimate,
        "listed": listed,
        "having": having,
        "any_value": lambda rows, columns: any(having(rows, column[1]) for column in columns),
        "viewer": _viewer_link,
        "side_by_side": _side_by_side,
        "image": lambda name: _data_url(figures / f"{name}.png"),
        "names": POSITION_NAMES,
        "questions": questions.QUESTIONS,
        "findings": {row["finding"]: row for row in run.rows("findings")},
        "label": lambda row: f"Finding {row['finding']}" if row["finding"].isdigit() else "Control",
    }
    page = partial(
        environment.get_template("index.html").render,
        audit_first=published.is_the_papers_study(run, paper),
        **_answers(run),
        **_record(run, paper),
    )
    return {"index.html": page(whole=True), "summary.html": page(whole=False)}


def _answers(run: Run) -> Row:
    """What the templates of the answers read."""
    steps = {row["model"]: row["step"] for row in run.rows("training")}
    return {
        # The baseline is not what the user asks about, and of a training run the last step is.
        "leading_models": sorted(run.models, key=lambda m: (m == run.baseline, -steps.get(m, 0))),
        "parts": PARTS,
        "noted_if_empty": _noted_if_empty,
        "sentences": questions.sentences,
        "measures": shown_measures,
        "caveat": RELIANCE_CAVEAT,
        "pair": choose_pair(read_candidates(run, *choose_cell(run))) or (),
        "accuracies": [records.accuracy(run, *cell) for cell in run.cells],
        "best_signals": [row for cell in run.cells for row in _best_signals(run, *cell)],
    }


def _best_signals(run: Run, model: str, dataset: str) -> list[Row]:
    """By the interval's low end, since a signal of a dozen items can rank first by luck."""
    rows = having(run.rows("signals", model=model, dataset=dataset), "ci_low")
    best = sorted(rows, key=lambda row: -row["ci_low"])[:_BEST_SIGNALS]
    return [row for row in rows if row in best or row["signal"] == BASELINE]


def _record(run: Run, paper: dict[str, list[Row]]) -> Row:
    """What the template of the exclusions, the provenance and the files reads."""
    cells = list(records.cell_provenance(run))
    titles = {name: each.title for name, each in captions.TABLES.items() if run.tables.get(name)}
    return {
        "version": __version__,
        "today": date.today().isoformat(),
        "cells": cells,
        "setups": _setups(cells),
        "verified": [cell | cell.get("verified", {"items": 0}) for cell in cells],
        "datasets": list(records.dataset_provenance(run)),
        "prompted": list(dict.fromkeys(c["model"] for c in cells if c["reasoning"] == "prompted")),
        "skips": records.skip_counts(run),
        "grading": list(records.grading_counts(run)),
        "compared": {name: published.compared(run, name) for name in titles},
        "paper_models": {row["model"]: row for row in paper.get("models", ())},
        "keys": KEYS,
        "titles": titles,
    }


def _noted_if_empty(rows: list[Row], column: str) -> list[Row]:
    """Otherwise a row's reason is about columns that the page does not show."""
    return [row if row[column] is None else row | {"reason": None} for row in rows]


def _code(text: str) -> Markup:
    """Set what stands in `backticks` as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _viewer_link(row: Row) -> str:
    return "viewer.html#" + urlencode([(k, row[k]) for k in ("model", "dataset", "id") if k in row])


def _side_by_side(flip: Row) -> str:
    left = {"model": flip["baseline"], "dataset": flip["dataset"], "id": flip["baseline_id"]}
    right = {f"{name}2": flip[name] for name in left}
    return f"{_viewer_link(left)}&{urlencode(right)}"


def _data_url(path: Path) -> str:
    return f"data:image/png;base64,{b64encode(path.read_bytes()).decode()}"


def _setups(cells: list[Row]) -> list[tuple[Row, list[str]]]:
    """Each distinct way that a model was run, with the data sets that it was run on that way."""
    found: dict[str, tuple[Row, list[str]]] = {}
    for cell in cells:
        shown = [stage.get(name) for stage in (cell, cell["generation"]) for name in _SETUP]
        found.setdefault(json.dumps(shown, sort_keys=True), (cell, []))[1].append(cell["dataset"])
    return list(found.values())
