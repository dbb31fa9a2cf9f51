"""What all model jobs share: skipping finished items, claiming a device, saving each result."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from blink.data.schema import PROMPTS
from blink.digests import file_digest
from blink.errors import BlinkError
from blink.files import digest
from blink.models.checkpoint import Checkpoint, files_state
from blink.models.settings import ModelSettings
from blink.progress import progress
from blink.results.layout import CellFiles
from blink.results.methods import METHODS
from blink.results.store import MANIFEST, Store, one_setup
from blink.tables import Row, sources

if TYPE_CHECKING:
    from blink.models.chat import Chat

T = TypeVar("T")

_LOCKS = Path(".snakemake/blink-devices")
_LOOK_AHEAD = 2


@dataclass(frozen=True)
class Work:
    """What a stage does with the items that are missing."""

    results: Callable[[Iterable[Row]], Iterator[tuple[Row, Row]]]
    """Takes items as it has room for them, and gives each with its result, in any order."""
    provenance: Mapping[str, Any]


@dataclass(frozen=True)
class Job:
    cell: CellFiles
    model: ModelSettings
    shard: int = 0
    shard_size: int | None = None
    """None for a job that takes the whole cell."""

    @cached_property
    def weights(self) -> Checkpoint:
        return Checkpoint.read(self.cell.model.checkpoint)

    def share(self, rows: Iterable[T]) -> Iterator[T]:
        if self.shard_size is None:
            return iter(rows)
        return islice(rows, self.shard * self.shard_size, (self.shard + 1) * self.shard_size)

    def items(self) -> list[Row]:
        return list(self.share(PROMPTS.rows(self.cell.dataset.prompts)))

    def identity(self, item: Row) -> list[Any]:
        """What every result for this item depends on."""
        return [self.weights.revision, self.model.seeing(), item["id"], item["prompt_key"]]

    def in_dtype(self, dtype: str | None) -> "Job":
        """The same job, with `dtype: auto` settled if `dtype` is known."""
        model = self.model.model_copy(update={"dtype": dtype or self.model.dtype})
        return replace(self, model=model)

    def run(
        self,
        store: Store,
        items: Mapping[str, Row],
        work: Callable[["Chat", list[Row]], Work],
        provenance: Mapping[str, Any],
        inputs: Sequence[Path] = (),
        *,
        needs_device: bool = True,
    ) -> list[Path]:
        """Fill in the `items`, by key, that `store` lacks, and return the files of them all.

        With none missing, torch is not imported. `inputs` are the tables that the items came
        from, besides the prompts.
        """
        made_from = sources(self.cell.model.checkpoint, self.cell.dataset.prompts, *inputs)
        stored = {key: store.provenance(key) for key in items}
        missing = [key for key in items if stored[key] is None]
        print(f"{self.cell}: {len(missing)} of {len(items)} items need the model", flush=True)
        if missing:
            from blink.models.devices import claim, fitting

            job = self.in_dtype(one_setup(self.cell, filter(None, stored.values())).get("dtype"))
            with claim(job.model, _LOCKS) if needs_device else nullcontext():
                # The job that had the device, say one that outlived a killed run, may have helped.
                if todo := {key: items[key] for key in missing if store.provenance(key) is None}:
                    with fitting(self.model.checkpoint):
                        job._fill(store, todo, work)
        source = {"checkpoint": self.weights.name, "revision": self.weights.revision}
        manifest = {
            "keys": {key: file_digest(store.path(key)) for key in items},
            "provenance": {**source, **provenance},
            "made_from": {str(path): found for path, found in made_from.items()},
        }
        MANIFEST.write_json(self.cell.manifest(store.table.name, self.shard), manifest)
        return [store.path(key) for key in items]

    def _fill(
        self, store: Store, todo: Mapping[str, Row], work: Callable[["Chat", list[Row]], Work]
    ) -> None:
        from blink.models.chat import Chat

        keys = {item["id"]: key for key, item in todo.items()}
        study = self.cell.study
        encodings = study.store / "encodings" / digest([self.weights.revision, METHODS])
        chat = Chat.load(self.weights.folder(), self.model, encodings)
        # Items that share a picture go together, so that it is encoded once.
        items = sorted(todo.values(), key=lambda item: item["pictures"])
        doing = work(chat, items)
        if self.weights.local and files_state(self.model) != self.weights.revision:
            raise BlinkError(f"{self.weights.name} has changed during this run. Run it again.")
        with progress(str(self.cell), len(items)) as count:
            shown = preloading(chat, items, study.pictures)
            for item, result in doing.results(count.beginning(shown)):
                names = {"id": item["id"], "prompt_key": item["prompt_key"]}
                store.put(keys[item["id"]], names | result, doing.provenance)
                count.done += 1


def preloading(chat: "Chat", items: Iterable[Row], folder: Path) -> Iterator[Row]:
    """The items with `Picture`s in place of their keys. Beside a GPU, a thread decodes ahead.

    On a CPU there is no core to spare.
    """
    from blink.models.chat import Picture
    from blink.models.devices import usable_gpus

    def preload(item: Row) -> Row:
        return item | {"pictures": [Picture.read(folder / key) for key in item["pictures"]]}

    if not usable_gpus(chat.settings):
        yield from map(preload, items)
        return

    with ThreadPoolExecutor(1) as pool:
        ahead: deque[Future[Row]] = deque()
        for item in items:
            ahead.append(pool.submit(preload, item))
            if len(ahead) > _LOOK_AHEAD:
                yield ahead.popleft().result()
        yield from (future.result() for future in ahead)
