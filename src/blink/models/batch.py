"""Decoding a batch whose rows join and leave at any time.

Each row is prefilled alone, into transformers' own cache. Its keys and values then move into
buffers with room to grow, so that a step copies nothing, and its recurrent states join the others'.
"""

from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map
from transformers import DynamicCache
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from blink.models import kernels
from blink.models.boost import Boosts
from blink.models.kernels import Call, attend_where
from blink.models.mask import Mask
from blink.models.model import Inputs, Model
from blink.models.watch import Watch

_GROWTH = 1.25
_RECURRENT_STATES = ("conv_states", "recurrent_states")


class Batch:
    """Rows in use are always the first ones, so that a step works on a plain slice."""

    def __init__(self, model: Model, capacity: int) -> None:
        self.model, self.capacity = model, capacity
        self.lengths: list[int] = []
        self.slots_to_fill: dict[Any, tuple[Tensor, Tensor]] = {}
        """The rows and slots of a step's new keys, which most layers have in common."""
        self._positions: list[Tensor] = []  # The rotary position of each row's last token.
        self._cache: Any = None
        self._watches: list[Watch | None] = []
        self._boosts = Boosts()

    @torch.inference_mode()
    def add(self, inputs: Inputs, watch: Watch | None = None) -> Tensor:
        """Prefill a new row. Gives its last hidden state, (1, hidden)."""
        own = DynamicCache(config=self.model.network.config)
        states = self.model.run(inputs, watch.prefill if watch else kernels.attend, own)
        self._watches.append(watch)
        if inputs.boost:
            self._boosts.add(inputs.boost)
        self.lengths.append(len(inputs))
        self._positions.append(inputs.tokens["position_ids"][..., -1:])
        layers = list(own.layers)
        if self._cache is None:
            self._cache = own
            own.layers = [self._shared_form(layer) for layer in layers]
        for ours, theirs in zip(self._cache.layers, layers, strict=True):
            if isinstance(ours, _Keys):
                ours.add(theirs.keys[0], theirs.values[0])
            elif ours is not theirs:
                _join_states(ours, theirs)
        return states[:, -1]

    def step(self, tokens: list[int]) -> Tensor:
        """Feed one more token to every row. Gives their hidden states, (rows, hidden)."""
        places = torch.tensor(self.lengths)[:, None, None, None]
        self.lengths = [length + 1 for length in self.lengths]
        self._positions = [position + 1 for position in self._positions]
        masks: dict[tuple[Mask, int, torch.device], Tensor] = {}

        def attend(call: Call) -> Tensor:
            slots = call.k.shape[2]
            if (kind := (call.mask, slots, call.k.device)) not in masks:
                # The place in its row of the key that each slot holds. Negative: none yet.
                held = places - (places - torch.arange(slots)) % slots
                device = call.mask.arguments["device"]
                allowed = call.mask.allows(places.to(device), held.to(device))
                masks[kind] = allowed.to(call.k.device) & (held >= 0).to(call.k.device)
            if self._boosts.rows:
                call = self._boosts.apply(call, masks[kind], self.lengths)
            for row, watch in enumerate(self._watches):
                if watch and call.layer in watch.layers:
                    watch.note(call, row)
            return attend_where(call, masks[kind])

        self.slots_to_fill.clear()
        ids, positions = torch.tensor(tokens)[:, None], torch.cat(self._positions, dim=-2)
        inputs = Inputs({"input_ids": ids, "position_ids": positions})
        return self.model.run(inputs, attend, self._cache)[:, 0]

    @torch.inference_mode()
    def remove(self, row: int) -> None:
        """The last row takes this one's place."""
        order = list(range(len(self.lengths)))
        order[row] = order[-1]
        order.pop()
        for layer in self._cache.layers:
            if isinstance(layer, _Keys):
                layer.move_last_to(row)
            else:
                layer.reorder_cache(torch.tensor(order, dtype=torch.long))
        self.lengths = [self.lengths[index] for index in order]
        self._positions = [self._positions[index] for index in order]
        self._watches = [self._watches[index] for index in order]
        if self._boosts.rows:
            self._boosts.reorder(order)

    def _shared_form(self, layer: Any) -> Any:
        if type(layer) in (DynamicLayer, DynamicSlidingWindowLayer):
            return _Keys(self, getattr(layer, "sliding_window", None))
        if getattr(layer, "keys", None) is not None:
            raise NotImplementedError(f"it caches its keys in a {type(layer).__name__}")
        return layer


class _Keys(DynamicLayer):
    """One layer's keys and values, each (rows, KV heads, slots, head size).

    The token at place p has slot p, or in a sliding layer p modulo the window.
    """

    def __init__(self, batch: Batch, window: int | None) -> None:
        super().__init__()
        self.batch, self.window = batch, window or 1 << 62
        self.buffers: list[Tensor] = []

    def add(self, keys: Tensor, values: Tensor) -> None:
        """The batch's newest row. From a sliding layer come only its last tokens."""
        self._make_room(keys, values)
        length = self.batch.lengths[-1]
        slots = torch.arange(length - keys.shape[1], length, device=keys.device) % self.window
        for buffer, new in zip(self.buffers, (keys, values), strict=True):
            buffer[len(self.batch.lengths) - 1, :, slots] = new

    def update(self, keys: Tensor, values: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        """Called by the model with each row's new token."""
        self._make_room(keys[0], values[0])
        lengths, known = self.batch.lengths, self.batch.slots_to_fill
        if (kind := (self.window, keys.device)) not in known:
            slots = (torch.tensor(lengths) - 1) % self.window
            known[kind] = torch.arange(len(lengths), device=keys.device), slots.to(keys.device)
        rows, slots = known[kind]
        for buffer, new in zip(self.buffers, (keys, values), strict=True):
            buffer[rows, :, slots] = new[:, :, 0]
        keys, values = (buffer[: len(lengths), :, : self._slots_used] for buffer in self.buffers)
        return keys, values

    def move_last_to(self, row: int) -> None:
        lengths = self.batch.lengths
        if row < (last := len(lengths) - 1):
            for buffer in self.buffers:
                buffer[row, :, : lengths[last]] = buffer[last, :, : lengths[last]]

    def get_seq_length(self) -> int:
        return max(self.batch.lengths) - 1

    @property
    def _slots_used(self) -> int:
        return min(max(self.batch.lengths), self.window)

    def _make_room(self, *like: Tensor) -> None:
        rows, slots = len(self.batch.lengths), self._slots_used
        old = self.buffers
        if old and old[0].shape[0] >= rows and old[0].shape[2] >= slots:
            return
        rows = min(self.batch.capacity, 2 * rows)
        slots = min(int(_GROWTH * slots) + 64, self.window)
        self.buffers = [x.new_zeros(rows, x.shape[0], slots, x.shape[2]) for x in like]
        for new, before in zip(self.buffers, old, strict=False):
            kept = before[:rows, :, :slots]
            new[: kept.shape[0], :, : kept.shape[2]] = kept


def _join_states(ours: Any, theirs: Any) -> None:
    def joined(old: Tensor | None, new: Tensor | None) -> Tensor | None:
        return None if old is None or new is None else torch.cat([old, new])

    for name in _RECURRENT_STATES:
        if hasattr(ours, name):
            setattr(ours, name, tree_map(joined, getattr(ours, name), getattr(theirs, name)))
