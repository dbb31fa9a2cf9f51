"""Exact attention weights without the T×T matrix.

Given a row's log-sum-exp, which the fused kernel computes anyway, any one of its weights is
exp(logit − lse).
"""

from collections.abc import Callable, Collection
from dataclasses import replace

import torch
from torch import Tensor

from blink.models.hook import Attend
from blink.models.kernels import Call, attend, attend_with_lse


class Weights:
    """One layer's attention over one sequence, ready to be evaluated a block at a time."""

    def __init__(self, call: Call, lse: Tensor) -> None:
        self.call, self.lse = replace(call, k=call.k.float()), lse[0]
        self.layer, self.heads, self.device = call.layer, call.q.shape[1], call.q.device

    def block(self, rows: slice, keys: slice) -> Tensor:
        """(heads, rows, keys). Where the mask forbids a key, the entry is meaningless."""
        return self.call.part(rows, keys).logits()[0].sub_(self.lse[:, rows, None]).exp_()

    def at(self, places: Tensor) -> Weights:
        """Those rows alone."""
        return Weights(self.call.part(places, slice(None)), self.lse[None, :, places])

    def on_sinks(self, rows: slice) -> Tensor:
        """(heads, rows): the weight of the learned sinks, which few models have."""
        lse, sinks = self.lse[:, rows], self.call.sinks
        return torch.zeros_like(lse) if sinks is None else (sinks[:, None] - lse).exp()


class Finished(Exception):
    """Ends a forward pass that has given all that was wanted of it."""


def tap(layers: Collection[int], read: Callable[[Weights], None], *, stop: bool) -> Attend:
    """A way to attend that hands `layers` to `read`. With `stop`, the pass ends at the last."""

    def tapped(call: Call) -> Tensor:
        if call.layer not in layers:
            return attend(call)
        output, lse = attend_with_lse(call)
        read(Weights(call, lse))
        if stop and call.layer == max(layers):
            raise Finished
        return output

    return tapped
