"""Attention that was read while decoding, stored where the `attend` rule will look for it."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from blink.attention.schema import ATTENTION
from blink.errors import BlinkError
from blink.generation.response import Response
from blink.generation.spans import find_spans
from blink.results.store import Store
from blink.signals.schema import LAYERS
from blink.workflow.stages.job import Job
from blink.workflow.stages.tasks import Task

if TYPE_CHECKING:
    from blink.attention.reader import Reader
    from blink.models.chat import Chat


class Attended:
    """The layers are part of each key. So if others are chosen in the end, `attend` replays."""

    def __init__(self, job: Job, chat: Chat) -> None:
        from blink.models.devices import describe

        self.job, self.store = job, Store(job.cell.study.store, ATTENTION)
        self.provenance = describe(chat.settings) | {"architecture": chat.architecture}
        self.layers: list[int] = []
        """Pinned, or selected by now, or else none."""
        with suppress(OSError, BlinkError):
            known = job.model.layers or LAYERS.read_json(job.cell.model.layers)["layers"]
            chat.check_layers(known)
            self.layers = known

    def put(self, task: Task, response: Response, reader: Reader) -> None:
        positions = find_spans(response, self.job.model.reasoning_tags).positions
        task = replace(task, response=response, positions=positions)
        key = self.store.key(self.job.identity(task), task.attention_key(self.layers))
        if self.store.provenance(key) is None:  # Another condition may have said the same.
            row = reader.attention(positions, every_token=False).row()
            row |= {"id": task.id, "prompt_key": task.prompt_key}
            self.store.put(key, row, self.provenance)
