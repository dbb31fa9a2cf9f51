"""The kinds of question in each built-in task."""

from collections.abc import Callable
from pathlib import Path
from random import Random

from blink.data.fields import Box
from blink.data.items import Item
from blink.data.tasks import charts, comparisons, signs, tables
from blink.data.tasks.canvas import Figure

KINDS: dict[str, list[Callable[[Random], Figure]]] = {
    "chart_reading": [charts.bar_value, charts.line_value, charts.extreme, charts.difference],
    "comparison": [comparisons.bars, comparisons.circles, comparisons.lines, comparisons.dots],
    "table_lookup": [tables.cell, tables.row_of_value, tables.highest],
    "find_label": [signs.by_word, signs.by_colour],
}


def draw_items(task: str, count: int, seed: int, spool: Callable[[bytes], Path]) -> list[Item]:
    """The kinds take turns and each item has its own seed, so any prefix is a stratified sample."""
    items = []
    for index in range(count):
        kind = KINDS[task][index % len(KINDS[task])]
        figure = kind(Random(f"{task} {seed} {index}"))
        items.append(
            Item(
                # With the seed in it, a box file or an override cannot land on another figure.
                id=f"{task}-{seed}-{index:03}",
                images=(spool(figure.canvas.png()),),
                question=figure.question,
                answers=(figure.answer,),
                choices=figure.choices,
                answer_type=None if figure.choices else "integer",
                category=kind.__name__,
                boxes=tuple(Box(0, *rect) for rect in figure.evidence),
                row=index + 1,
            )
        )
    return items
