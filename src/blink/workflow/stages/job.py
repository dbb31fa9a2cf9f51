"""What all model jobs share: skipping finished items, claiming a device, saving each result."""

import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from blink.digests import file_digest
from blink.errors import BlinkError
from blink.files import digest
from blink.methods import METHODS
from blink.models.checkpoint import Checkpoint
from blink.models.settings import ModelSettings
from blink.progress import progress
from blink.results.layout import CellFiles
from blink.results.store import MANIFEST, Store, one_setup
from blink.tables import Row, sources
from blink.workflow.stages.tasks import Task

if TYPE_CHECKING:
    from blink.generation.request import Request
    from blink.models.chat import Chat

Todo = Mapping[Task, Collection[str]]
"""The items that need the model, each with the names of the tables that lack it."""
Results = Iterator[tuple[str, Mapping[str, Row]]]
"""Items' ids, in any order, each with its new rows by their table's name."""

_LOCKS = Path(".snakemake/blink-devices")
_LOOK_AHEAD = 2


@dataclass(frozen=True)
class Part:
    """A job's share of one table."""

    store: Store
    tasks: Mapping[str, Task]
    """By their keys in the store."""
    provenance: Mapping[str, Any]


@dataclass(frozen=True)
class Work:
    """What a stage does with the items that are missing."""

    results: Callable[[Iterable[Request]], Results]
    """It takes requests only as it has room for them."""
    provenance: Mapping[str, Any]


@dataclass(frozen=True)
class Job:
    cell: CellFiles
    model: ModelSettings
    shard: int = 0
    shard_size: int | None = None
    """None for a job that takes the whole cell."""
    is_last: bool = False
    """The last shard takes all that is left, as a data set from the hub is planned unseen."""

    @cached_property
    def weights(self) -> Checkpoint:
        return Checkpoint.read(self.cell.model.checkpoint)

    def share[T](self, items: Iterable[T]) -> Iterator[T]:
        if self.shard_size is None:
            return iter(items)
        start = self.shard * self.shard_size
        return islice(items, start, None if self.is_last else start + self.shard_size)

    def identity(self, task: Task) -> list[Any]:
        """What every result for this item depends on."""
        return [self.weights.revision, self.model.forward_settings(), task.id, task.prompt_key]

    def in_dtype(self, dtype: str | None) -> Job:
        """The same job, with `dtype: auto` settled if `dtype` is known."""
        model = self.model.model_copy(update={"dtype": dtype or self.model.dtype})
        return replace(self, model=model)

    def run(
        self,
        parts: Sequence[Part],
        work: Callable[[Chat, Todo], Work],
        inputs: Sequence[Path] = (),
        *,
        needs_device: bool = True,
    ) -> list[Path]:
        """Fill in what the store lacks, list each part in its manifest, and return all the files.

        With nothing missing, torch is not imported. `inputs` are the tables that the tasks came
        from, besides the prompts.
        """
        made_from = sources(self.cell.model.checkpoint, self.cell.dataset.prompts, *inputs)
        todo, stored = _look_up(parts)
        print(f"{self.cell}: {len(todo)} of {len(parts[0].tasks)} items need the model", flush=True)
        if todo:
            from blink.models.devices import claim, fitting

            job = self.in_dtype(one_setup(self.cell, stored).get("dtype"))
            with claim(job.model, _LOCKS) if needs_device else nullcontext():
                # The job that had the device, say one that outlived a killed run, may have helped.
                if todo := _look_up(parts)[0]:
                    with fitting(self.model.checkpoint):
                        job._fill(parts, todo, work)
        source = {"checkpoint": self.weights.name, "revision": self.weights.revision}
        for part in parts:
            manifest = {
                "keys": {key: file_digest(part.store.path(key)) for key in part.tasks},
                "provenance": {**source, **part.provenance},
                "made_from": {str(path): found for path, found in made_from.items()},
            }
            MANIFEST.write_json(self.cell.manifest(part.store.table.name, self.shard), manifest)
        return [part.store.path(key) for part in parts for key in part.tasks]

    def _fill(self, parts: Sequence[Part], todo: Todo, work: Callable[[Chat, Todo], Work]) -> None:
        from blink.models.chat import Chat
        from blink.models.devices import peak_gigabytes, usable_gpus

        study, began = self.cell.study, time.monotonic()
        encodings = study.store / "encodings" / digest([self.weights.vision_revision(), METHODS])
        probes = study.store / "probes" / digest(self.weights.revision)
        doing = work(Chat.load(self.weights.folder(), self.model, encodings, probes), todo)
        if self.weights.has_changed():
            raise BlinkError(f"{self.weights.name} has changed during this run. Run it again.")
        places = {
            (task.id, part.store.table.name): (part.store, key, task)
            for part in parts
            for key, task in part.tasks.items()
        }
        # Replays go before sampling. Items that share a picture go together, to encode it once.
        tasks = sorted(todo, key=lambda task: (task.response is None, task.pictures))
        requests = preloading(tasks, study.pictures, ahead=bool(usable_gpus(self.model)))
        with progress(str(self.cell), len(tasks)) as count:
            for item, rows in doing.results(count.beginning(requests)):
                for table, row in rows.items():
                    store, key, task = places[item, table]
                    names = {"id": item, "prompt_key": task.prompt_key}
                    store.put(key, names | row, doing.provenance)
                count.done += 1
        took, peak = time.monotonic() - began, peak_gigabytes()
        print(f"{self.cell}: done in {took:.0f} s, with at most {peak:.1f} GB of memory")


def _look_up(parts: Sequence[Part]) -> tuple[Todo, list[Row]]:
    """What is missing, and how the rest was made."""
    todo: dict[Task, list[str]] = {}
    stored = []
    for part in parts:
        for key, task in part.tasks.items():
            if (made := part.store.provenance(key)) is None:
                todo.setdefault(task, []).append(part.store.table.name)
            else:
                stored.append(made)
    return todo, stored


def preloading(tasks: Iterable[Task], pictures: Path, *, ahead: bool) -> Iterator[Request]:
    """`ahead` has a thread decode the next pictures. Beside a model on a CPU, no core is spare."""
    if not ahead:
        yield from (task.request(pictures) for task in tasks)
        return
    with ThreadPoolExecutor(1) as pool:
        coming: deque[Future[Request]] = deque()
        for task in tasks:
            coming.append(pool.submit(task.request, pictures))
            if len(coming) > _LOOK_AHEAD:
                yield coming.popleft().result()
        yield from (future.result() for future in coming)
