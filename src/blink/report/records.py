"""What a run left out, where its graders differ, and where its numbers come from."""

from collections import Counter
from collections.abc import Iterator
from statistics import fmean

from blink.data.schema import BOXES, ITEMS
from blink.generation.schema import GENERATIONS
from blink.grading.schema import GRADES
from blink.report.run import Run
from blink.signals.schema import FEATURES
from blink.tables import Row

SKIPPED = ("model", "dataset", "id", "why")
DISAGREEMENTS = (
    *("model", "dataset", "id", "response_key", "answer", "extracted_robust", "correct_robust"),
    *("extracted_paper", "correct_paper", "overruled", "answer_tail"),
)


def _rows(run: Run, name: str, *columns: str) -> Iterator[Row]:
    table = {"features": FEATURES, "grades": GRADES}[name]
    for model, dataset in run.cells:
        for row in table.rows(run.cell_file(model, dataset, name), columns):
            yield {"model": model, "dataset": dataset} | row


def accuracy(run: Run, model: str, dataset: str) -> Row:
    """The cell's row of `counts`, with its `chance`."""
    return run.row("counts", model=model, dataset=dataset) | {"chance": chance(run, model, dataset)}


def chance(run: Run, model: str, dataset: str) -> float:
    """The accuracy of a blind guess on the cell's normal stops."""
    items = ITEMS.rows(run.results.cell(model, dataset).dataset.items, ["id", "choices", "answer"])
    chances = {item["id"]: _chance(item) for item in items}
    return fmean([chances[row["id"]] for row in run.responses(model, dataset)] or [0])


def _chance(item: Row) -> float:
    if item["choices"]:
        return 1 / len(item["choices"])
    return 0.5 * ((item["answer"] or "").strip(" .").lower() in ("yes", "no", "true", "false"))


def skipped(run: Run) -> list[Row]:
    rows = _rows(run, "features", "id", "skipped")
    return [row | {"why": row["skipped"]} for row in rows if row["skipped"]]


def disagreements(run: Run) -> list[Row]:
    rows = _rows(run, "grades", *DISAGREEMENTS[2:])
    return [row for row in rows if row["correct_robust"] != row["correct_paper"]]


def skip_counts(run: Run) -> list[Row]:
    counts = Counter((row["model"], row["dataset"], row["why"]) for row in run.rows("skipped"))
    return [{"model": m, "dataset": d, "why": why, "count": n} for (m, d, why), n in counts.items()]


def grading_counts(run: Run) -> Iterator[Row]:
    for counts in run.rows("counts"):
        cell, unparsed = {name: counts[name] for name in ("model", "dataset")}, counts["unparsed"]
        grades = list(
            GRADES.rows(run.cell_file(**cell, name="grades"), ["overruled", "labelled_by"])
        )
        yield cell | {
            "unparsed": unparsed,
            "unparsed_share": unparsed / counts["n"] if counts["n"] else None,
            "differ": len(run.rows("grader_disagreements", **cell)),
            "overruled": sum(bool(row["overruled"]) for row in grades),
            "own": sum(row["labelled_by"] == "user" and not row["overruled"] for row in grades),
            "judged": sum(row["labelled_by"] == "model" for row in grades),
        }


def cell_provenance(run: Run) -> Iterator[Row]:
    for model, dataset in run.cells:
        items = run.results.cell(model, dataset).dataset.items
        yield {
            **FEATURES.provenance(run.cell_file(model, dataset, "features")),
            "model": model,
            "dataset": dataset,
            "templates": ITEMS.provenance(items).get("templates"),
            "rule": GRADES.provenance(run.cell_file(model, dataset, "grades"))["rule"],
            "generation": GENERATIONS.provenance(run.cell_file(model, dataset, "generations")),
        }


def dataset_provenance(run: Run) -> Iterator[Row]:
    for dataset in dict.fromkeys([*run.datasets, *(row["dataset"] for row in run.rows("layers"))]):
        sample = run.results.cell(run.baseline or run.models[0], dataset).dataset
        items, boxes = sample.items, sample.boxes
        authors = Counter(row["labelled_by"] for row in BOXES.rows(boxes, ["labelled_by"]))
        yield {
            **ITEMS.provenance(items),
            "dataset": dataset,
            "calibration_only": dataset not in run.datasets,
            "count": ITEMS.read(items, ["id"]).num_rows,
            "authors": authors.most_common(),
        }
