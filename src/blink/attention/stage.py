"""The `calibrate`, `attend`, `verify` and `blindfold` rules."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from blink.attention.schema import ATTENTION, BLINDFOLD, CALIBRATION, VERIFICATION
from blink.data.schema import BOXES
from blink.errors import BlinkError, ResponsesRefused
from blink.files import digest
from blink.generation.schema import GENERATIONS
from blink.results.job import Job, Work
from blink.results.store import Store, listed_keys
from blink.tables import Row, Table, check_sources

if TYPE_CHECKING:
    from blink.models.chat import Chat, Prompt
    from blink.models.model import Model

Read = Callable[["Model", "Prompt", Row], Row]
_REPLAYED = ["id", "prompt_key", "skipped", "prompt_token_ids", "token_ids", "positions"]


def calibrate(job: Job, system_prompt: str | None) -> list[Path]:
    def read(model: "Model", prompt: "Prompt", item: Row) -> Row:
        from blink.attention.replay import calibrate

        return calibrate(model, prompt)

    # Eq. 2 reads the end of the prompt as the user wrote it, before any opener.
    return _run(job, CALIBRATION, job.items(), read, system_prompt, lead=False)


def attend(job: Job, layers: list[int]) -> list[Path]:
    def read(model: "Model", prompt: "Prompt", item: Row) -> Row:
        from blink.attention.replay import replay

        return replay(model, prompt, item["token_ids"], item["positions"], layers).row()

    items = [item | {"inputs": layers} for item in _responses(job)]
    made = GENERATIONS.provenance(job.cell.table("generations"))
    setup = {"checkpoint": made["checkpoint"], "revision": made["revision"], **made["settings"]}
    provenance = {name: made.get(name) for name in ("engine", "reasoning", "settings")}
    provenance |= {"layers": layers, "setup": setup | {"layers": layers}}
    return _replay(job, ATTENTION, items, read, provenance=provenance, layers=layers)


def verify(job: Job, samples: int, shards: int) -> list[Path]:
    """Check the first `samples` items, the first with several pictures, and the first that each
    job got from a server."""
    generations, attention = job.cell.table("generations"), job.cell.table("attention")
    store = Store(job.cell.study.store, GENERATIONS)
    keys = listed_keys(job.cell, GENERATIONS, shards)
    server_jobs = [GENERATIONS.provenance(store.path(key)).get("job") for key in keys]
    chosen: dict[str, Row] = {}
    covered: set[Any] = {None, False}
    for usable, server_job in zip(_responses(job, "logprob"), server_jobs, strict=True):
        kinds = {server_job, len(usable["pictures"]) > 1}
        if not usable["skipped"] and (len(chosen) < samples or not kinds <= covered):
            chosen[usable["id"]] = usable | {"server_job": server_job}
            covered |= kinds
    layers = ATTENTION.provenance(attention)["layers"]
    for row in ATTENTION.rows(attention, ["id", "visual_index", "image", "position_maps"]):
        if item := chosen.get(row["id"]):
            checked = (item["logprob"], row["image"], row["position_maps"])
            item |= {"attention": row, "inputs": [digest(array.tobytes()) for array in checked]}
    runs = GENERATIONS.provenance(generations)["runs"] + ATTENTION.provenance(attention)["runs"]

    def read(model: "Model", prompt: "Prompt", item: Row) -> Row:
        from blink.attention.verify import compare, judge
        from blink.models.devices import placement

        found = compare(model, prompt, item, item["attention"], layers)
        exact = {placement(model.chat.settings)[1], *(run["dtype"] for run in runs)} == {"float32"}
        try:
            judge(item["id"], found, "float32" if exact else "bfloat16")
        except ResponsesRefused as error:
            if item["server_job"] is None:
                raise
            alike = [k for k, j in zip(keys, server_jobs, strict=True) if j == item["server_job"]]
            raise BlinkError(
                f"{error} The {len(alike)} responses that came with this one have been moved to "
                f"{store.set_aside(alike)}, and the next run asks the server again."
            ) from error
        return asdict(found)

    return _replay(job, VERIFICATION, list(chosen.values()), read, inputs=[attention])


def blindfold(job: Job, samples: int) -> list[Path]:
    """Replay the first `samples` items that stopped normally, with reasoning and an answer."""

    def read(model: "Model", prompt: "Prompt", item: Row) -> Row:
        from blink.attention.blindfold import blindfold

        tokens, positions = item["token_ids"], item["positions"]
        return blindfold(model, prompt, tokens, positions, item["inputs"], item["id"])

    boxes = job.cell.dataset.boxes
    evidence = {row["id"]: row["boxes"] for row in BOXES.rows(boxes)}
    whole = (
        item | {"inputs": evidence.get(item["id"], [])}
        for item in _responses(job, "termination")
        if item["termination"] == "normal_stop" and item["positions"].min() >= 0
    )
    return _replay(job, BLINDFOLD, list(islice(whole, samples)), read, inputs=[boxes])


def _replay(
    job: Job, table: Table, items: list[Row], read: Read, inputs: Sequence[Path] = (), **more: Any
) -> list[Path]:
    """Run on the cell's responses, with the system prompt and dtype that they were made with."""
    made = GENERATIONS.provenance(generations := job.cell.table("generations"))
    system_prompt = made["settings"]["generation"]["system_prompt"]
    job = job.in_dtype(made.get("dtype"))
    return _run(job, table, items, read, system_prompt, inputs=[generations, *inputs], **more)


def _run(
    job: Job,
    table: Table,
    items: list[Row],
    read: Read,
    system_prompt: str | None,
    *,
    provenance: dict[str, Any] | None = None,
    inputs: Sequence[Path] = (),
    layers: list[int] | None = None,
    lead: bool = True,
) -> list[Path]:
    """An item's key covers its response, if it has one, and whatever else is in its `inputs`."""

    def results(model: "Model", todo: Iterable[Row]) -> Iterator[tuple[Row, Row]]:
        from blink.attention.replay import check_prompt
        from blink.models.chat import Unusable
        from blink.models.devices import fitting

        for item in todo:
            if reason := item.get("skipped"):
                yield item, {"skipped": reason}
                continue
            try:
                prompt = model.chat.prompt(
                    item["texts"], item["pictures"], system_prompt, lead=lead
                )
            except Unusable as error:
                if "token_ids" in item:
                    raise BlinkError(f"Item {item['id']} cannot be replayed: {error}.") from error
                yield item, {"skipped": str(error)}
            else:
                if "token_ids" in item:
                    check_prompt(prompt, item["prompt_token_ids"], item["id"])
                with fitting(f"Item {item['id']}"):
                    result = read(model, prompt, item)
                yield item, result

    def work(chat: "Chat", todo: list[Row]) -> Work:
        from blink.models.devices import describe
        from blink.models.model import Model

        return Work(partial(results, Model.load(chat, layers)), describe(chat.settings))

    store = Store(job.cell.study.store, table)
    keyed = {
        store.key(job.identity(item), system_prompt, item.get("response"), item.get("inputs")): item
        for item in items
    }
    settings = {"settings": {"model": job.model.seeing()}}
    return job.run(store, keyed, work, settings | (provenance or {}), inputs)


def _responses(job: Job, *columns: str) -> Iterator[Row]:
    """The job's items, each with its stored response and a digest of that as `response`."""
    check_sources(generations := job.cell.table("generations"))
    rows = job.share(GENERATIONS.rows(generations, [*_REPLAYED, *columns]))
    for item, row in zip(job.items(), rows, strict=True):
        arrays = [] if row["skipped"] else [row[name].tolist() for name in _REPLAYED[3:]]
        yield item | row | {"response": digest([row["skipped"], arrays])}
