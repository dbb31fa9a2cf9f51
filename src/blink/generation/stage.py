"""The `generate` rule."""

from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from blink.data.schema import PROMPTS
from blink.errors import BlinkError
from blink.generation.schema import GENERATIONS
from blink.generation.settings import GenerationSettings
from blink.results.job import Job, Work
from blink.results.store import Store, one_setup
from blink.tables import Row

if TYPE_CHECKING:
    from blink.models.chat import Chat


def generate(job: Job, settings: GenerationSettings) -> list[Path]:
    store = Store(job.cell.study.store, GENERATIONS)
    used = {"model": job.model.speaking(), "generation": settings.sampling()}
    cell = {store.key(job.identity(i), used): i for i in PROMPTS.rows(job.cell.dataset.prompts)}
    # Keys hold `auto` as it is written. It goes on meaning what it meant for the stored items.
    as_made = one_setup(job.cell, filter(None, map(store.provenance, cell)))

    def work(chat: "Chat", items: list[Row]) -> Work:
        from blink.generation.engines import choice
        from blink.generation.generate import generate
        from blink.models.devices import describe

        name = as_made.get("engine") or choice.resolve(chat, settings)
        if name == "vllm" and find_spec("vllm") is None:
            raise BlinkError(
                f"{job.cell}: its stored responses are vLLM's, which is not installed here. "
                "Install it to go on, or set `generation.engine: transformers` to start anew."
            )
        engine = choice.start(name, chat, settings, max(len(item["pictures"]) for item in items))
        made = {"engine": name, **describe(chat.settings, remote=name == "server")}
        if name == "server":  # It can hold other weights each time, so `verify` checks each job.
            made["job"] = uuid4().hex
        return Work(partial(generate, chat, engine, settings=settings), made)

    provenance = {"reasoning": job.model.reasoning, "settings": used}
    return job.in_dtype(as_made.get("dtype")).run(
        store,
        dict(job.share(cell.items())),
        work,
        provenance,
        needs_device=settings.engine != "server",
    )
