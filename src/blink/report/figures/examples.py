"""Figure 1: two real responses, alike in entropy and unlike in attention."""

from matplotlib.figure import Figure

from blink.report.examples import choose_cell, choose_pair, read_candidates
from blink.report.figures.pair import draw_pair
from blink.report.figures.sheet import nothing
from blink.report.run import Run
from blink.results.cell import StoredCell
from blink.trace import Trace


def figure1_examples(run: Run) -> Figure:
    return cell_examples(run, *choose_cell(run))


def cell_examples(run: Run, model: str, dataset: str) -> Figure:
    heading, note = run.caption("figure1_examples")
    title = f"{heading}: {model} on {dataset}"
    pair = choose_pair(read_candidates(run, model, dataset))
    if pair is None:
        return nothing(title, "it takes a right and a wrong answer that both follow some reasoning")
    ids = [row["id"] for row in pair]
    stored = StoredCell(run.results.cell(model, dataset)).items(only=ids)
    chosen = [(found.trace, found.grade) for found in stored if isinstance(found.trace, Trace)]
    examples = sorted(chosen, key=lambda example: ids.index(example[0].id))
    return draw_pair(title, note, examples)
