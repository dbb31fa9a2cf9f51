"""Continuous batching on a transformers model: a finished row makes way for a new one at once."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from random import Random

import torch
from torch import Tensor

from blink.errors import BlinkError
from blink.generation.draft import Draft
from blink.generation.sampling import sample
from blink.generation.settings import TOP_LOGPROBS, GenerationSettings
from blink.models.batch import Batch
from blink.models.model import Model


@dataclass
class _Row:
    draft: Draft
    fed: int = 0
    """Response tokens in the cache. Forced ones go in a step at a time, like sampled ones."""


class TransformersEngine:
    def __init__(self, model: Model, settings: GenerationSettings) -> None:
        self.model, self.settings = model, settings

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
                if len(rows) == 1 and batch.capacity == 1:
                    raise BlinkError(
                        f"Item {rows[0].draft.name} alone does not fit in the GPU's memory. Lower "
                        "`max_image_tokens` or `max_tokens`, or raise `devices`."
                    ) from error
                # What was sampled is kept, and is read back in when its row returns.
                waiting = [row.draft for row in rows] + waiting
                rows, batch = [], Batch(self.model, max(1, len(rows) // 2))
                print(f"Out of memory: going on in batches of {batch.capacity}.", file=sys.stderr)
                continue
            for index in reversed(range(len(rows))):
                done = rows[index].draft
                if (done.stopped or done.budget == 0) and not done.next_turn():
                    rows[index] = rows[-1]
                    rows.pop()
                    batch.remove(index)
                    # A long response may have been why the batch shrank.
                    batch.capacity = min(batch.capacity + 1, self.settings.batch_size)
                    yield done

    def _prefill(self, row: _Row, batch: Batch) -> None:
        row.fed = len(row.draft.token_ids)
        inputs = self.model.inputs(row.draft.prompt, row.draft.token_ids)
        self._sample([row.draft], batch.add(inputs))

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
