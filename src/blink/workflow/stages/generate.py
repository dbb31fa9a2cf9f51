"""The `generate` rule: sample each item's response, or score the one that is there already."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

import numpy as np

from blink.errors import BlinkError
from blink.generation.response import Response
from blink.generation.schema import GENERATIONS
from blink.generation.settings import GenerationSettings
from blink.results.layout import CellFiles
from blink.results.store import Store, one_setup
from blink.tables import Row
from blink.workflow.stages.attended import Attended
from blink.workflow.stages.job import Job, Part, Results, Todo, Work
from blink.workflow.stages.tasks import Task, questions, responses

if TYPE_CHECKING:
    from blink.generation.request import Request
    from blink.models.chat import Chat
    from blink.models.model import Model

REPLAY = "replay"
"""Stands for the engine of responses that this model did not sample here."""


def generate(
    job: Job, settings: GenerationSettings, words_of: CellFiles | None = None
) -> list[Path]:
    """With `words_of`, the responses are that cell's, as these weights would have scored them."""
    store = Store(job.cell.study.store, GENERATIONS)
    used = {"model": job.model.response_settings(), "generation": settings.sampling()}
    # No sampling setting but the length bears on a response that is there already.
    reading = [REPLAY, used["model"], settings.system_prompt, settings.max_tokens]
    cell: dict[str, Task] = {}
    made: list[Row] = []
    for task in responses(words_of) if words_of else questions(job.cell):
        brought = task.response_key() if words_of else task.given
        determinants = [job.identity(task), used if brought is None else [*reading, brought]]
        key = store.key(*determinants)
        if found := store.provenance(key):
            made.append(found)
        elif earlier := store.earlier(*determinants):
            # An upgrade has changed how the numbers are found. The sampled tokens stay.
            made.append(store.table.provenance(store.path(earlier)))
            if not (row := store.row(earlier))["skipped"]:
                task = replace(task, response=Response.of(row))
        cell[key] = task
    # Keys hold `auto` as it is written. It goes on meaning what it meant for the stored items.
    as_made = one_setup(job.cell, made)
    sampled = not words_of and all(task.given is None for task in cell.values())

    def work(chat: Chat, todo: Todo) -> Work:
        from blink.generation.engines import choice
        from blink.models.devices import describe

        engine = (as_made.get("engine") or choice.resolve(chat, settings)) if sampled else REPLAY
        if engine == "vllm" and find_spec("vllm") is None:
            raise BlinkError(
                f"{job.cell}: its stored responses are vLLM's, which is not installed here. "
                "Install it to go on, or set `generation.engine: transformers` to start anew."
            )
        provenance = {"engine": engine, **describe(chat.settings, remote=engine == "server")}
        if engine == "server":  # It can hold other weights each time, so `verify` checks each job.
            provenance["job"] = uuid4().hex
        tasks = {task.id: task for task in todo}
        attended = Attended(job, chat) if engine == "transformers" else None
        return Work(partial(_results, chat, engine, settings, tasks, attended), provenance)

    provenance = {"reasoning": job.model.reasoning, "settings": used}
    return job.in_dtype(as_made.get("dtype")).run(
        [Part(store, dict(job.share(cell.items())), provenance)],
        work,
        [words_of.table("generations")] if words_of else [],
        needs_device=settings.engine != "server" or not sampled,
    )


def _results(
    chat: Chat,
    engine: str,
    settings: GenerationSettings,
    tasks: Mapping[str, Task],
    attended: Attended | None,
    requests: Iterable[Request],
) -> Results:
    """The requests that have a response come first."""
    from blink.generation.engines import choice
    from blink.generation.generate import generate
    from blink.models.chat import Unusable
    from blink.models.model import Model

    requests = iter(requests)
    to_sample = [t for t in tasks.values() if engine != REPLAY and t.response is None]
    if to_score := len(tasks) - len(to_sample):
        model = Model.load(chat)
        for request in islice(requests, to_score):
            try:
                row = _scored(model, request, tasks[request.id], settings).row()
            except Unusable as reason:
                row = {"skipped": str(reason)}
            yield request.id, {GENERATIONS.name: row}
        del model
    if to_sample:
        most_pictures = max(len(task.pictures) for task in to_sample)
        layers = attended.layers if attended else []
        started = choice.start(engine, chat, settings, most_pictures, layers)
        for request, outcome in generate(chat, started, requests, settings):
            if isinstance(outcome, Unusable):
                row = {"skipped": str(outcome)}
            else:
                _, response, reader = outcome
                row = response.row()
                if attended and reader:
                    attended.put(tasks[request.id], response, reader)
            yield request.id, {GENERATIONS.name: row}


def _scored(model: Model, request: Request, task: Task, settings: GenerationSettings) -> Response:
    from blink.attention.reliance import score
    from blink.generation.given import given_response
    from blink.models.chat import Unusable

    if task.skipped:
        raise Unusable(task.skipped)
    if task.response is None:
        assert task.given is not None
        prompt, response = given_response(model.chat, request, task.given, settings)
    else:
        prompt = request.prompt_of(task.response, model.chat, settings)
        response = replace(task.response, prompt_token_ids=np.array(prompt.ids, dtype=np.int32))
        if model.chat.pieces(response.token_ids.tolist()) != response.pieces:
            raise Unusable("its response was written with another tokenizer")
    return response.scored(**vars(score(model, prompt, response.token_ids)))
