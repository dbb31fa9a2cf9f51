"""Continuous batching on a transformers model: a finished row makes way for a new one at once."""

import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from random import Random

import torch
from torch import Tensor

from blink.attention.reader import Reader
from blink.errors import BlinkError
from blink.generation.draft import Draft
from blink.generation.sampling import sample
from blink.generation.settings import TOP_LOGPROBS, GenerationSettings
from blink.models.batch import Batch
from blink.models.model import Model
from blink.models.watch import Watch


@dataclass
class _Row:
    draft: Draft
    fed: int = 0
    """Response tokens in the cache. Forced ones go in a step at a time, like sampled ones."""
    looks: int = 0
    """How often the cache holds the pictures again."""
    watch: Watch | None = None

    @property
    def looks_due(self) -> int:
        return len(self.draft.prompt.shown_again(len(self.draft.token_ids)))


class TransformersEngine:
    """With `layers`, it also reads their attention, for next to nothing."""

    def __init__(
        self, model: Model, settings: GenerationSettings, layers: Collection[int] = ()
    ) -> None:
        model.chat.check_layers(layers)
        self.model, self.settings, self.layers = model, settings, layers

    def run(self, drafts: Iterable[Draft | None]) -> Iterator[Draft]:
        source = iter(drafts)
        waiting: list[Draft] = []
        rows: list[_Row] = []
        batch = Batch(self.model, self.settings.batch_size)
        while True:
            draft = None
            if len(rows) < batch.capacity:
                draft = waiting.pop(0) if waiting else next(source, None)
            if draft is None and not rows:
                return
            try:
                if draft is not None:
                    rows.append(_Row(draft))
                    self._prefill(rows[-1], batch)
                else:
                    self._step(rows, batch)
            except torch.OutOfMemoryError as error:
                if len(rows) == 1 and batch.capacity == 1 and not self.layers:
                    raise BlinkError(
                        f"Item {rows[0].draft.name} alone does not fit in the GPU's memory. Lower "
                        "`max_image_tokens` or `max_tokens`, or raise `devices`."
                    ) from error
                # What was sampled is kept, and is read back in when its row returns.
                self.layers = ()  # The queries take memory too. A replay can do without them.
                waiting = [row.draft for row in rows] + waiting
                rows, batch = [], Batch(self.model, max(1, len(rows) // 2))
                print(f"Out of memory: going on in batches of {batch.capacity}.", file=sys.stderr)
                continue
            for index in reversed(range(len(rows))):
                draft = (row := rows[index]).draft
                done = (draft.stopped or draft.budget == 0) and not draft.next_turn()
                if not done and row.looks == row.looks_due:
                    continue
                if done:
                    self._read(row)
                rows[index] = rows[-1]
                rows.pop()
                batch.remove(index)
                if done:
                    # A long response may have been why the batch shrank.
                    batch.capacity = min(batch.capacity + 1, self.settings.batch_size)
                    yield draft
                else:  # Only a prefill takes pictures.
                    waiting.append(draft)

    def _prefill(self, row: _Row, batch: Batch) -> None:
        prompt, said = row.draft.prompt, row.draft.token_ids
        row.fed, row.looks = len(said), row.looks_due
        if self.layers:
            row.watch = Watch(self.layers, torch.from_numpy(prompt.places(len(said) + 1)))
        self._sample([row.draft], batch.add(self.model.inputs(prompt, said), row.watch))

    def _read(self, row: _Row) -> None:
        """A response that ends in forced tokens has rows that never ran, and needs a replay."""
        draft = row.draft
        if row.watch and not draft.skipped and row.fed + 1 == len(draft.token_ids):
            reader = Reader(draft.prompt, len(draft.token_ids))
            with self.model.running(), suppress(torch.OutOfMemoryError):
                for weights in row.watch.weights(reader.places):
                    reader.add(weights)
                draft.reader = reader

    def _step(self, rows: list[_Row], batch: Batch) -> None:
        states = batch.step([row.draft.token_ids[row.fed] for row in rows])
        for row in rows:
            row.fed += 1
        ready = [index for index, row in enumerate(rows) if row.fed == len(row.draft.token_ids)]
        if ready:
            self._sample([rows[index].draft for index in ready], states[ready])

    @torch.inference_mode()
    def _sample(self, drafts: list[Draft], states: Tensor) -> None:
        logprobs = self.model.log_softmax(states)
        # A sampled placeholder would be a visual token with no pixels behind it.
        placeholders = self.model.chat.placeholder_ids
        wanted = max(self.settings.top_k or logprobs.shape[1], TOP_LOGPROBS) + len(placeholders)
        raw, ids = (part.cpu() for part in logprobs.topk(min(wanted, logprobs.shape[1])))
        allowed = raw.masked_fill(torch.isin(ids, torch.tensor(placeholders)), -torch.inf)
        allowed, order = allowed.sort(descending=True, stable=True)
        uniforms = [Random(f"{draft.seed} {len(draft.token_ids)}").random() for draft in drafts]
        ranks = sample(allowed, order, uniforms, self.settings).tolist()
        values, tokens = raw.numpy(), ids.numpy()
        for row, (draft, rank) in enumerate(zip(drafts, ranks, strict=True)):
            top = values[row, None, :TOP_LOGPROBS]
            draft.extend([int(tokens[row, rank])], [values[row, rank]], top)
