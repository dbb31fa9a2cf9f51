"""Attention weights from decoding itself, with no second pass through the model.

A step only notes its queries. The keys are in the cache anyway, so when a response is done, its
weights are one product of the two.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace

import torch
from torch import Tensor

from blink.models.kernels import Call, attend, lse_at
from blink.models.tap import Weights


class Watch:
    """Follows one row of a batch, in `layers` that see every earlier token."""

    def __init__(self, layers: Collection[int], places: Tensor) -> None:
        """`places` are the rows of the prefill that produce the response's tokens."""
        self.layers, self._prefilled = layers, places
        # By layer: each pass's queries and their boosts, with this row's index among them.
        self._noted: dict[int, list[tuple[Tensor, Tensor | None, int]]] = {}
        self._latest: dict[int, Call] = {}

    def prefill(self, call: Call) -> Tensor:
        """A way to attend."""
        if call.layer in self.layers:
            self.note(call.part(self._prefilled, slice(None)), 0)
        return attend(call)

    def note(self, call: Call, row: int) -> None:
        self._noted.setdefault(call.layer, []).append((call.q, call.row_bias, row))
        self._latest[call.layer] = call

    def weights(self, places: Tensor) -> Iterator[Weights]:
        """Each layer's rows, which were at `places`. Ask before the row leaves its batch."""
        for layer, noted in self._noted.items():
            latest, row, keys = self._latest[layer], noted[-1][2], int(places[-1]) + 1
            queries = torch.cat([q[index] for q, _, index in noted], dim=1)
            call = replace(latest, q=queries[None], k=latest.k[row, None, :, :keys].float())
            if latest.key_bias is not None:
                amounts = torch.cat([bias[index] for _, bias, index in noted if bias is not None])
                call = call.biased(amounts[None], latest.key_bias[row, None, :keys])
            yield Weights(call, lse_at(call, places))
