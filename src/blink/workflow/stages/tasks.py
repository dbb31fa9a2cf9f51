"""The items of a model job, read from a cell's tables."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from blink.data.schema import PROMPTS
from blink.files import digest
from blink.generation.response import Response
from blink.generation.schema import GENERATIONS
from blink.results.join import side_by_side
from blink.results.layout import CellFiles
from blink.tables import Row

if TYPE_CHECKING:
    from blink.generation.request import Request


@dataclass(frozen=True, eq=False)
class Task:
    id: str
    prompt_key: str
    texts: list[str]
    pictures: list[str]
    """Their names in the study's picture folder."""
    system: str | None = None
    given: str | list[int] | None = None
    """The response that came with the item."""

    response: Response | None = None
    """The stored response, for a job that replays it."""
    positions: NDArray[np.int32] | None = None
    termination: str | None = None
    skipped: str | None = None
    """Why there is none."""

    def request(self, pictures: Path) -> Request:
        from blink.generation.request import Request
        from blink.models.chat import Picture

        shown = [Picture.read(pictures / key) for key in self.pictures]
        return Request(self.id, self.texts, shown, self.system)

    def response_key(self) -> str:
        """A digest of the whole sequence that the model saw."""
        if self.response is None:
            return digest(self.skipped)
        return digest([self.response.prompt_token_ids.tolist(), self.response.token_ids.tolist()])

    def spans_key(self) -> list[int] | None:
        return None if self.positions is None else self.positions.tolist()

    def attention_key(self, layers: list[int]) -> list[Any]:
        return [self.response_key(), self.spans_key(), layers]


def questions(cell: CellFiles) -> Iterator[Task]:
    return map(_task, PROMPTS.rows(cell.dataset.prompts))


def responses(cell: CellFiles) -> Iterator[Task]:
    prompts, generations = cell.dataset.prompts, cell.table("generations")
    tables = {prompts: PROMPTS.rows(prompts), generations: GENERATIONS.rows(generations)}
    for prompt, row in side_by_side(tables):
        stored = {name: row[name] for name in ("positions", "termination", "skipped")}
        yield replace(
            _task(prompt), response=None if row["skipped"] else Response.of(row), **stored
        )


def _task(row: Row) -> Task:
    # Token ids go first, since text does not always encode back to what was sampled.
    given = row["response"] if row["token_ids"] is None else row["token_ids"].tolist()
    return Task(row["id"], row["prompt_key"], row["texts"], row["pictures"], row["system"], given)
