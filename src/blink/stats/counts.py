"""Tables 6 and 7, and what the normal-stop filter hides."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from blink.generation.schema import TERMINATIONS
from blink.stats.effects import wilson
from blink.stats.rows import Row, Undefined, explain, explained, table
from blink.stats.selective import Ranking
from blink.stats.study import NORMAL_STOP, Cell, Study


@table("model", "dataset", "total", *TERMINATIONS, "skipped", "budget_reached")
def termination(study: Study) -> Iterator[Row]:
    """Table 6."""
    for cell in study.cells:
        ends = cell.frame["termination"]
        row = cell.row(total=len(cell), skipped=ends.null_count())
        with explained(row):
            _require_termination(cell)
            row |= {name: (ends == name).sum() for name in TERMINATIONS}
            cell.require("budget_reached")
            row["budget_reached"] = cell.frame["budget_reached"].sum()
        yield row


@table(
    *("model", "dataset", "total", "n", "correct", "incorrect", "unparsed", "with_boxes"),
    *("items", "groups", "accuracy", "ci_low", "ci_high"),
)
def counts(study: Study) -> Iterator[Row]:
    """Table 7."""
    for cell in study.cells:
        stopped = cell.frame.filter(NORMAL_STOP)
        row = cell.row(total=len(cell), n=stopped.height, groups=stopped["group"].n_unique())
        row["items"] = stopped["item"].n_unique()
        row["with_boxes"] = stopped["a_bbox_start"].count() if "a_bbox_start" in stopped else 0
        with explained(row):
            graded = cell.sample("correct")
            right = graded["correct"]
            row |= {"correct": right.sum(), "incorrect": (~right).sum(), "accuracy": right.mean()}
            row["ci_low"], row["ci_high"] = wilson(right, graded.groups, study.settings.alpha)
            if len(graded) < stopped.height:
                explain(row, f"{stopped.height - len(graded)} normal stops have no label")
        with explained(row):
            cell.require("parsed")
            row["unparsed"] = (~stopped["parsed"]).sum()
        yield row


@table(
    *("model", "dataset", "runs", "truncated", "accuracy", "accuracy_all", "ci_low", "ci_high"),
    *("coverage", "risk", "risk_all", "risk_all_low", "risk_all_high", "risk_deferring"),
)
def truncation(study: Study) -> Iterator[Row]:
    """Accuracy and the entropy ranking's selective risk, with truncated runs as errors."""
    for cell in study.cells:
        row = cell.row(coverage=study.settings.coverage)
        with explained(row):
            _require_termination(cell)
            runs = truncated_as_errors(cell)
            right = runs["correct"]
            row |= {"runs": len(runs), "truncated": len(runs.where(~NORMAL_STOP))}
            row["accuracy_all"] = right.mean()
            row["ci_low"], row["ci_high"] = wilson(right, runs.groups, study.settings.alpha)
            row["accuracy"] = cell.sample("correct")["correct"].mean()
            _selective_risks(row, runs.where(~NORMAL_STOP | _has_entropy(runs)))
        yield row


def truncated_as_errors(cell: Cell) -> Cell:
    """Every run that the model began and that has a label, which is False if it was cut short."""
    cell.require("correct")
    frame = cell.frame.with_columns(correct=NORMAL_STOP & pl.col("correct"))
    frame = frame.drop_nulls(["termination", "correct"])
    if frame.is_empty():
        raise Undefined("no run has a label")
    return Cell(cell.model, cell.dataset, frame, cell.settings)


def _require_termination(cell: Cell) -> None:
    if "termination_assumed" in cell.frame:
        raise Undefined("the features have no column termination, so every run counts as normal")


def _has_entropy(runs: Cell) -> pl.Expr:
    runs.sample("h_full").require_varying("h_full")
    return pl.col("h_full").is_not_null()


def _selective_risks(row: Row, runs: Cell) -> None:
    coverage = np.array([runs.settings.coverage])
    stopped = runs["termination"] == "normal_stop"
    # A truncated run whose entropy is not known ranks last.
    confidence = np.nan_to_num(-runs["h_full"], nan=-np.inf)
    ranking = Ranking(confidence, runs["correct"])
    deferring = Ranking(np.where(stopped, confidence, -np.inf), runs["correct"])
    everything = np.ones((1, len(runs)))
    row["risk"] = ranking.risks(everything * stopped, coverage).item()
    row["risk_all"] = ranking.risks(everything, coverage).item()
    row["risk_deferring"] = deferring.risks(everything, coverage).item()
    draws = runs.draws(lambda weights: ranking.risks(weights, coverage)[:, 0])
    row |= runs.interval(draws).columns("risk_all")
