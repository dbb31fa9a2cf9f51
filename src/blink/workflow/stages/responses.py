"""The rule that gathers a cell's responses, and parses them."""

from blink.generation.response import Response
from blink.generation.schema import GENERATIONS
from blink.generation.spans import find_spans
from blink.reasoning import Tags
from blink.results.layout import CellFiles
from blink.results.store import gather
from blink.tables import Row


def gather_responses(cell: CellFiles, shards: int, tags: Tags | None = None) -> None:
    """Spans are derived anew each time, so that a mended parser never costs a generation."""

    def with_spans(row: Row) -> Row:
        if row["skipped"]:
            return row
        response = Response.of(row)
        return row | response.row() | find_spans(response, tags).row()

    gather(cell, GENERATIONS, shards, with_spans)
