"""The `monitors` rule: a monitor for each cell and one for each model, and their table."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from blink.conditions import Condition
from blink.grading.settings import Rule
from blink.monitor.monitor import Monitor
from blink.monitor.paper_policy import PaperPolicy
from blink.monitor.record import Asking, Record
from blink.monitor.settings import MonitorSettings
from blink.results.layout import StudyFiles
from blink.stats.blindfold import blindfold
from blink.stats.csv import write_csv
from blink.stats.features import provenance, read_features
from blink.stats.rows import Row, Undefined, explain, explained, table
from blink.stats.settings import AnalysisSettings
from blink.stats.study import Cell, Study

_WORTH = (
    *("judged_on", "skill", "auroc", "auroc_low", "auroc_high", "ece", "base_rate", "base_error"),
    *("coverage", "error_rate", "unfamiliar"),
)
_BASELINES = ("paper", "paper_probe", "text", "kind")
_LEADING_SIGNALS = 3


def fit_monitors(
    results: StudyFiles,
    conditions: dict[str, Condition],
    datasets: list[str],
    settings: MonitorSettings,
    analysis: AnalysisSettings,
    rule: Rule,
    out: Path,
) -> None:
    """`conditions` are the study's models, and `out` is the table."""
    fitted: list[tuple[Record, Cell | None]] = []
    for model, condition in conditions.items():
        files = [results.cell(model, dataset) for dataset in datasets]
        tables = [cell.table("features") for cell in files]
        cells = [Study.of(read_features(path), analysis).cells[0] for path in tables]
        templates, entry = condition.prompts.model_dump(), condition.model
        asking = Asking(reasoning_tags=entry.reasoning_tags, family=entry.family, rule=rule)
        for cell, own, path in zip(cells, files, tables, strict=True):
            setup = provenance(path).get("setup")
            monitor = Monitor.of_cells([cell], settings, setup, templates, asking)
            monitor.save(own.monitor)
            fitted.append((monitor.record, cell))
        if len(cells) > 1:  # Otherwise the model's monitor is that of its one cell.
            monitor = Monitor.of_cells(cells, settings, setup, templates, asking)
            fitted.append((monitor.record, None))
        monitor.save(results.model(model).monitor)
    write_csv(out, monitors(fitted).sort("model", "dataset", nulls_last=True))


@table(
    *("model", "dataset", "n", "target", "usable", *_WORTH),
    *(f"{name}_{measure}" for name in _BASELINES for measure in ("auroc", "error_rate")),
    *("leading_signals", "items_needed", "veto", "blindfold_veto", "same_choice"),
    *("entropy_cut", "vision_cut", "summary"),
)
def monitors(fitted: Sequence[tuple[Record, Cell | None]]) -> Iterator[Row]:
    """A model's monitor across its data sets has no cell, and its row names no data set."""
    for record, cell in fitted:
        policy = record.policy
        row: Row = {"model": record.model, "dataset": record.dataset, "n": policy.items}
        row |= {"target": record.settings.target, "usable": policy.usable}
        row |= {"items_needed": policy.items_needed, "summary": policy.summary}
        row["leading_signals"] = " ".join(policy.signals[:_LEADING_SIGNALS]) or None
        if worth := policy.worth:
            row |= worth.model_dump(include=set(_WORTH))
            for name, baseline in worth.baselines.items():
                row |= {f"{name}_{measure}": value for measure, value in baseline}
        if row.get("auroc") is None:
            explain(row, "too few items are right, or too few wrong, to measure its skill")
        if not policy.usable:
            explain(row, "the monitor defers everything")
        if isinstance(policy, PaperPolicy):
            row |= {"coverage": policy.coverage, "error_rate": policy.error_rate}
            if cuts := policy.thresholds:
                row |= {"entropy_cut": cuts.entropy, "vision_cut": cuts.vision}
        if cell:
            _add_veto(row, record, cell)
        yield row


def _add_veto(row: Row, record: Record, cell: Cell) -> None:
    """Whether the paper's monitor would use the veto, by the labels and by the blindfold."""
    paper = record.policy
    if not isinstance(paper, PaperPolicy):
        target = record.settings.model_dump(include={"coverage", "max_error", "confidence"})
        paper = Monitor.of_cells([cell], MonitorSettings(method="paper", **target)).record.policy
        assert isinstance(paper, PaperPolicy)
    row["veto"] = paper.veto.on
    with explained(row):
        row["blindfold_veto"] = blindfold_choice(cell)
        if paper.veto.ci_low is not None:
            row["same_choice"] = row["blindfold_veto"] == paper.veto.on


def blindfold_choice(cell: Cell) -> bool:
    """The choice without labels: veto if the answer still needs direct reads after Mid."""
    mid = blindfold(Study((cell,), cell.settings)).row(
        by_predicate=pl.col("condition") == "mid", named=True
    )
    if mid["effect"] is None:
        raise Undefined(f"no blindfold result: {mid['reason']}")
    return mid["effect"] == "matters" and mid["drop"] > 0
