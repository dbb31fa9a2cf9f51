"""The `calibrate`, `attend` and `blindfold` rules, and what they share with `verify`."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from blink.attention.schema import ATTENTION, BLINDFOLD, CALIBRATION, RELIANCE
from blink.data.schema import read_boxes
from blink.errors import BlinkError
from blink.generation.schema import GENERATIONS
from blink.generation.settings import GenerationSettings
from blink.results.store import Store
from blink.tables import Row, Table
from blink.workflow.stages.job import Job, Part, Results, Todo, Work
from blink.workflow.stages.tasks import Task, questions, responses

if TYPE_CHECKING:
    from blink.generation.request import Request
    from blink.models.chat import Chat, Prompt
    from blink.models.model import Model

Read = Callable[["Model", "Prompt", Task, Collection[str]], Mapping[str, Row]]
"""An item's rows of the tables that are named."""


def calibrate(job: Job, system_prompt: str | None) -> list[Path]:
    def read(model: Model, prompt: Prompt, *_: Any) -> Mapping[str, Row]:
        from blink.attention.replay import calibrate

        return {CALIBRATION.name: calibrate(model, prompt)}

    job = replace(job, model=job.model.without_intervention())
    tasks = dict.fromkeys(job.share(questions(job.cell)), system_prompt)
    return _run(job, [part(job, CALIBRATION, tasks)], read, system_prompt)


def attend(job: Job, layers: list[int], reliance_samples: int | Literal["all"]) -> list[Path]:
    """Attention for every item. Reliance, which shares its pass, for the first questions."""

    def read(model: Model, prompt: Prompt, task: Task, tables: Collection[str]) -> Row:
        from blink.attention.reliance import reliance
        from blink.attention.replay import replay, replay_and_score

        assert task.response and task.positions is not None
        tokens, rows = task.response.token_ids, {}
        replayed = (model, prompt, tokens, task.positions, layers)
        sighted = task.response.logprob if exact else None
        if ATTENTION.name in tables and RELIANCE.name in tables and not exact:
            attention, scores = replay_and_score(*replayed)
            rows[ATTENTION.name], sighted = attention.row(), scores.logprob
        elif ATTENTION.name in tables:
            rows[ATTENTION.name] = replay(*replayed).row()
        if RELIANCE.name in tables:
            rows[RELIANCE.name] = {"reliance": reliance(model, prompt, tokens, sighted)}
        return rows

    made = GENERATIONS.provenance(job.cell.table("generations"))
    # Otherwise the stored log-probabilities have a rounding of their own.
    exact = made.get("dtype") == "float32" and made.get("engine") not in ("vllm", "server")
    setup = {"checkpoint": made["checkpoint"], "revision": made["revision"], **made["settings"]}
    provenance = {name: made.get(name) for name in ("engine", "reasoning", "settings")}
    provenance |= {"layers": layers, "setup": setup | {"layers": layers}}
    tasks = list(job.share(responses(job.cell)))
    relied_on = _first_questions(job, reliance_samples)
    attended = {task: task.attention_key(layers) for task in tasks}
    relied = {task: task.response_key() for task in tasks if task.id in relied_on}
    parts = [part(job, ATTENTION, attended, provenance), part(job, RELIANCE, relied)]
    return run_replays(job, parts, read, layers=layers)


def blindfold(job: Job, samples: int) -> list[Path]:
    """Replay the first `samples` items that stopped normally, with reasoning and an answer."""
    boxes = read_boxes(job.cell.dataset.boxes)

    def read(model: Model, prompt: Prompt, task: Task, _: Any) -> Row:
        from blink.attention.blindfold import blindfold

        assert task.response and task.positions is not None
        tokens, evidence = task.response.token_ids, boxes.get(task.id) or []
        return {BLINDFOLD.name: blindfold(model, prompt, tokens, task.positions, evidence, task.id)}

    whole = (
        task
        for task in responses(job.cell)
        if task.termination == "normal_stop" and min(task.spans_key() or [-1]) >= 0
    )
    tasks = {t: [t.response_key(), t.spans_key(), boxes.get(t.id)] for t in islice(whole, samples)}
    return run_replays(job, [part(job, BLINDFOLD, tasks)], read, [job.cell.dataset.boxes])


def _first_questions(job: Job, samples: int | Literal["all"]) -> Collection[str]:
    """The ids of one response to each of them, since an interval needs different questions."""
    ids: dict[str, str] = {}
    for task in questions(job.cell):
        ids.setdefault(task.id if samples == "all" else task.prompt_key, task.id)
    return set(islice(ids.values(), None if samples == "all" else samples))


def part(job: Job, table: Table, tasks: Mapping[Task, Any], provenance: Row | None = None) -> Part:
    """Each task comes with what its result depends on, besides the weights and the prompt."""
    store = Store(job.cell.study.store, table)
    keyed = {store.key(job.identity(task), more): task for task, more in tasks.items()}
    return Part(store, keyed, provenance or {"settings": {"model": job.model.forward_settings()}})


def run_replays(
    job: Job,
    parts: Sequence[Part],
    read: Read,
    inputs: Sequence[Path] = (),
    layers: list[int] | None = None,
) -> list[Path]:
    """Run on the cell's responses, with the system prompt and dtype that they were made with."""
    made = GENERATIONS.provenance(generations := job.cell.table("generations"))
    system_prompt = made["settings"]["generation"]["system_prompt"]
    job = job.in_dtype(made.get("dtype"))
    return _run(job, parts, read, system_prompt, [generations, *inputs], layers)


def _run(
    job: Job,
    parts: Sequence[Part],
    read: Read,
    system_prompt: str | None,
    inputs: Sequence[Path] = (),
    layers: list[int] | None = None,
) -> list[Path]:
    """With `layers`, and only attention to be read, the model is loaded no further than those."""
    settings = GenerationSettings(system_prompt=system_prompt)

    def work(chat: Chat, todo: Todo) -> Work:
        from blink.models.devices import describe
        from blink.models.model import Model

        attention_only = all(list(tables) == [ATTENTION.name] for tables in todo.values())
        model = Model.load(chat, layers if attention_only else None)
        tasks = {task.id: task for task in todo}

        def results(requests: Iterable[Request]) -> Results:
            for request in requests:
                task = tasks[request.id]
                rows = _read_one(model, request, task, todo[task], read, settings)
                yield task.id, {table: rows[table] for table in todo[task]}

        return Work(results, describe(chat.settings) | {"architecture": chat.architecture})

    return job.run(parts, work, inputs)


def _read_one(
    model: Model,
    request: Request,
    task: Task,
    tables: Collection[str],
    read: Read,
    settings: GenerationSettings,
) -> Mapping[str, Row]:
    from blink.attention.replay import check_prompt
    from blink.models.chat import Unusable
    from blink.models.devices import fitting

    if task.skipped:
        return {table: {"skipped": task.skipped} for table in tables}
    response = task.response
    try:
        if response:
            prompt = request.prompt_of(response, model.chat, settings)
        else:  # This is Eq. 2, which reads the prompt's end before any opener.
            prompt = request.prompt(model.chat, settings, lead=False)
    except Unusable as reason:
        if response:
            raise BlinkError(f"Item {task.id} cannot be replayed: {reason}.") from reason
        return {table: {"skipped": str(reason)} for table in tables}
    if response:
        check_prompt(prompt, response.prompt_token_ids, task.id)
    with fitting(f"Item {task.id}"):
        return read(model, prompt, task, tables)
