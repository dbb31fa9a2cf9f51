"""The `verify` rule."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from blink.attention.attention import Attention
from blink.attention.schema import ATTENTION, VERIFICATION
from blink.errors import BlinkError, ResponsesRefused
from blink.files import digest
from blink.generation.schema import GENERATIONS
from blink.results.store import Store, listed_keys
from blink.tables import Row
from blink.workflow.stages.job import Job
from blink.workflow.stages.replays import part, run_replays
from blink.workflow.stages.tasks import Task, responses

if TYPE_CHECKING:
    from blink.models.chat import Prompt
    from blink.models.model import Model


def verify(job: Job, samples: int, shards: int) -> list[Path]:
    """Check the first `samples` items, the first with several pictures, and the first that each
    job got from a server."""
    generations, attention = job.cell.table("generations"), job.cell.table("attention")
    store = Store(job.cell.study.store, GENERATIONS)
    keys = listed_keys(job.cell, GENERATIONS, shards)
    server_jobs = {key: GENERATIONS.provenance(store.path(key)).get("job") for key in keys}
    chosen: dict[Task, str | None] = {}
    covered: set[Any] = {None, False}
    for task, key in zip(responses(job.cell), keys, strict=True):
        kinds = {server_jobs[key], len(task.pictures) > 1}
        if task.response and (len(chosen) < samples or not kinds <= covered):
            chosen[task] = server_jobs[key]
            covered |= kinds
    ids = {task.id for task in chosen}
    stored = {row["id"]: Attention.of(row) for row in ATTENTION.rows(attention) if row["id"] in ids}
    dtypes = {
        GENERATIONS.provenance(generations)["dtype"],
        ATTENTION.provenance(attention)["dtype"],
    }

    def read(model: Model, prompt: Prompt, task: Task, _: Any) -> Row:
        from blink.attention.verify import compare, judge
        from blink.models.devices import placement

        assert task.response and task.positions is not None
        found = compare(model, prompt, task.response, task.positions, stored[task.id])
        exact = {placement(model.chat.settings)[1], *dtypes} == {"float32"}
        try:
            judge(task.id, found, "float32" if exact else "bfloat16")
        except ResponsesRefused as error:
            if chosen[task] is None:
                raise
            alike = [key for key in keys if server_jobs[key] == chosen[task]]
            raise BlinkError(
                f"{error} The {len(alike)} responses that came with this one have been moved to "
                f"{store.set_aside(alike)}, and the next run asks the server again."
            ) from error
        return {VERIFICATION.name: asdict(found)}

    tasks = {task: [task.response_key(), _numbers(task, stored[task.id])] for task in chosen}
    return run_replays(job, [part(job, VERIFICATION, tasks)], read, [attention])


def _numbers(task: Task, attention: Attention) -> list[str]:
    """Digests of the stored numbers that are checked."""
    assert task.response
    checked = (task.response.logprob, attention.image, attention.position_maps)
    return [digest(array.tobytes()) for array in checked]
