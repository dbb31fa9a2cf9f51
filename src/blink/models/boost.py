"""The boost: a bias on the image's attention logits, in the rows that produce a response."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import exp
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

from blink.models.chat import Chat, Prompt
from blink.models.interventions import LARGEST_BOOST, BoostSettings
from blink.models.kernels import Call, softmax

_ROUNDS = 12
_TINY = 1e-9


@dataclass(frozen=True)
class Boost:
    """The boost of one sequence. Its first row is the prompt's last."""

    settings: BoostSettings
    layers: frozenset[int]
    keys: Tensor
    """(prompt tokens,): 1 for those that are boosted."""
    since: int = 0
    """Rows before this place keep the `masses` of an earlier pass."""
    masses: dict[int, Tensor] = field(default_factory=dict)
    """For `hold`, by layer, (heads, rows): the mass on `keys` before that layer's boost."""
    amounts: dict[int, Tensor] = field(default_factory=dict)
    """By layer, (rows,): what the latest pass added."""

    @classmethod
    def of(cls, prompt: Prompt, chat: Chat) -> Self | None:
        settings = prompt.boost
        if settings is None or settings.by == 0:
            return None
        keys = torch.from_numpy(prompt.visual).float()
        if settings.placebo:
            text = torch.nonzero(keys[1:] == 0)[:, 0] + 1  # The first token is a sink.
            keys = torch.zeros_like(keys).index_fill(0, text[-len(prompt.visual_index) :], 1)
        every = set(range(chat.text_config.num_hidden_layers)) - chat.left_out.keys()
        return cls(settings, frozenset(settings.layers or every), keys)

    def among(self, kept: Tensor) -> Self:
        """For the same sequence with only the tokens that `kept` marks."""
        return replace(self, keys=self.keys[kept[: len(self.keys)]], masses={}, amounts={})

    def resumed(self, place: int) -> Self:
        """For a pass that differs from this one's from that row on."""
        return replace(self, since=place, masses=dict(self.masses), amounts={})

    def apply(self, call: Call) -> Call:
        """The call's queries are the sequence's last, and its keys are all."""
        if call.layer not in self.layers:
            return call
        queries, length, first = call.q.shape[2], call.k.shape[2], len(self.keys) - 1
        keys = pad(self.keys, (0, length - len(self.keys))).to(call.q.device)
        rows = length - max(first, length - queries, self.since)
        if self.settings.by == "hold":
            masses = _masses(call, keys, rows)
            if earlier := length - rows - first:
                masses = torch.cat([self.masses[call.layer][:, :earlier], masses], dim=1)
            self.masses[call.layer] = masses
            windows = self.windows(call.layer)
            early = torch.arange(len(windows)).clamp(max=self.settings.window - 1)
            amounts = enough_to_hold(windows, windows.mean((1, 2))[early])[-rows:]
        else:
            amounts = keys.new_full((rows,), self.settings.by)
        self.amounts[call.layer] = amounts
        return call.biased(pad(amounts, (queries - rows, 0))[None], keys[None])

    def windows(self, layer: int) -> Tensor:
        """(rows, heads, window): each row's `masses`, after those of the rows before it."""
        size = self.settings.window
        return pad(self.masses[layer], (size - 1, 0)).unfold(1, size, 1).transpose(0, 1)


class Boosts:
    """Carries on the boosts of a batch's rows, a token at a time."""

    def __init__(self) -> None:
        self.rows: list[Boost] = []
        self._keys = torch.empty(0)
        self._recent: dict[int, Tensor] = {}  # (rows, heads, window)
        self._early: dict[int, Tensor] = {}  # (rows,)

    def add(self, boost: Boost) -> None:
        """A row that has been prefilled."""
        for layer in boost.masses:
            windows = boost.windows(layer)
            early = windows[: boost.settings.window][-1:].mean((1, 2))
            for state, new in ((self._recent, windows[-1:]), (self._early, early)):
                state[layer] = torch.cat([state[layer], new]) if self.rows else new
        self._take([*self.rows, boost])

    def reorder(self, order: Sequence[int]) -> None:
        for state in (self._recent, self._early):
            state |= {layer: values[list(order)] for layer, values in state.items()}
        self._take([self.rows[index] for index in order])

    def apply(self, call: Call, allowed: Tensor, lengths: Sequence[int]) -> Call:
        """`lengths` count each row's tokens, with the one that is being fed."""
        settings, layer = self.rows[0].settings, call.layer
        if layer not in self.rows[0].layers:
            return call
        self._keys = self._keys.to(call.q.device)
        keys = pad(self._keys, (0, call.k.shape[2] - self._keys.shape[1]))
        if settings.by != "hold":
            return call.biased(keys.new_full((len(keys), 1), settings.by), keys)
        masses = (softmax(call, allowed) * keys[:, None, None]).sum(-1)
        recent = self._recent[layer] = torch.cat([self._recent[layer][..., 1:], masses], dim=-1)
        said = [length - len(row.keys) for length, row in zip(lengths, self.rows, strict=True)]
        still_early = torch.tensor(said, device=keys.device) < settings.window
        self._early[layer] = recent.mean((1, 2)).where(still_early, self._early[layer])
        return call.biased(enough_to_hold(recent, self._early[layer])[:, None], keys)

    def _take(self, rows: list[Boost]) -> None:
        self.rows = rows
        if rows:
            self._keys = pad_sequence([row.keys for row in rows], batch_first=True)


def enough_to_hold(masses: Tensor, levels: Tensor) -> Tensor:
    """The least bias, (n,), that lifts the mean of `masses`, (n, heads, window), to `levels`.

    A bias b multiplies a mass's odds by exp(b). The mean's odds grow more slowly than that, so
    each round falls short of the answer, and the next makes up most of the rest.
    """

    def odds(mass: Tensor) -> Tensor:
        return (mass + _TINY) / ((1 - mass).clamp(min=0) + _TINY)

    wanted, rest, factor = odds(levels), (1 - masses).clamp(min=0), torch.ones_like(levels)
    for _ in range(_ROUNDS):
        raised = masses * factor[:, None, None]
        reached = (raised / (raised + rest)).mean((1, 2))
        factor = (factor * wanted / odds(reached)).clamp(1, exp(LARGEST_BOOST))
    return factor.log()


def _masses(call: Call, keys: Tensor, rows: int) -> Tensor:
    """(heads, rows): the mass on `keys` in the call's last rows."""
    parts = [
        softmax(call.part(some, reach), allowed.to(keys.device))[0] @ keys[reach]
        for some, reach, allowed in call.mask.blocks()
        if some.stop > call.q.shape[2] - rows
    ]
    return torch.cat(parts, dim=1)[:, -rows:]
