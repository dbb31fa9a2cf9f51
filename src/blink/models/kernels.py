"""Attention in memory that is linear in the sequence's length, on any device."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from blink.models.mask import Mask

_LSE_ROWS = 64


@dataclass(frozen=True)
class Call:
    """What one layer asks of attention."""

    layer: int
    q: Tensor  # (batch, heads, queries, head size)
    k: Tensor  # (batch, KV heads, keys, head size)
    v: Tensor
    scale: float
    mask: Mask
    cap: float | None = None
    """Logits are squeezed to within ± this."""
    sinks: Tensor | None = None
    """(heads,): a learned logit that takes its share of the softmax, and has no value."""
    row_bias: Tensor | None = None  # (batch, queries)
    key_bias: Tensor | None = None  # (batch, keys)
    """A boost adds the product of these two to every head's logits."""

    @property
    def ordinary(self) -> bool:
        return self.cap is None and self.sinks is None

    def per_head(self) -> Call:
        """K and V for each query head. With shared heads, some kernels fall back to T×T."""
        group = self.q.shape[1] // self.k.shape[1]
        k, v = (x.repeat_interleave(group, dim=1) if group > 1 else x for x in (self.k, self.v))
        return replace(self, k=k, v=v)

    def part(self, rows: slice | Tensor, keys: slice) -> Call:
        part = replace(self, q=self.q[:, :, rows], k=self.k[:, :, keys], v=self.v[:, :, keys])
        if self.row_bias is None or self.key_bias is None:
            return part
        return part.biased(self.row_bias[:, rows], self.key_bias[:, keys])

    def biased(self, rows: Tensor, keys: Tensor) -> Call:
        return replace(self, row_bias=rows, key_bias=keys)

    def bias(self) -> Tensor | None:
        """(batch, 1, queries, keys)"""
        if self.row_bias is None or self.key_bias is None:
            return None
        return self.row_bias[:, None, :, None] * self.key_bias[:, None, None]

    def logits(self) -> Tensor:
        """(batch, heads, queries, keys), unmasked.

        The products are float32 whatever the model's dtype: real logits are large enough for
        bfloat16 to move a weight by a fifth.
        """
        batch, heads, queries, size = self.q.shape
        # The heads that share a KV head act as its queries, so K is never repeated.
        grouped = (self.q.float() * self.scale).reshape(batch, self.k.shape[1], -1, size)
        logits = (grouped @ self.k.float().mT).view(batch, heads, queries, -1)
        if self.cap:
            logits.div_(self.cap).tanh_().mul_(self.cap)
        return logits if (bias := self.bias()) is None else logits.add_(bias)


def attend(call: Call) -> Tensor:
    """One sequence's attention output, under the model's own mask."""
    call = call.per_head()
    if _fits_fused_kernel(call):
        return scaled_dot_product_attention(
            call.q, call.k, call.v, is_causal=True, scale=call.scale
        )
    return torch.cat([attend_where(part, allowed) for part, allowed in _blocks(call)], dim=2)


def attend_where(call: Call, allowed: Tensor) -> Tensor:
    """The output of a few queries. `allowed` broadcasts to (batch, 1, queries, keys)."""
    if not call.ordinary:
        return softmax(call, allowed).to(call.v.dtype) @ call.per_head().v
    if (bias := call.bias()) is not None:
        allowed = bias.masked_fill_(~allowed, -torch.inf).to(call.q.dtype)
    batch, heads, queries, size = call.q.shape
    # While decoding, the heads that share a KV head act as its queries, so the cache is not copied.
    q = call.q.reshape(batch, call.k.shape[1], -1, size) if queries == 1 else call.q
    output = scaled_dot_product_attention(q, call.k, call.v, allowed, scale=call.scale)
    return output.reshape(batch, heads, queries, -1)


def softmax(call: Call, allowed: Tensor) -> Tensor:
    """The weights of a few queries, (batch, heads, queries, keys)."""
    logits = call.logits().masked_fill_(~allowed, -torch.inf)
    return logits.sub_(_log_sum_exp(call, logits)[..., None]).exp_()


def attend_with_lse(call: Call) -> tuple[Tensor, Tensor]:
    """`attend`'s output, and the log-sum-exp of each row of logits, (batch, heads, queries)."""
    if _fits_fused_kernel(call):
        # These kernels are private: a version of PyTorch may lack them, or a card refuse them.
        with suppress(AttributeError, RuntimeError, TypeError):
            return _fused_with_lse(call.per_head())
    sums = [
        _log_sum_exp(part, part.logits().masked_fill_(~allowed, -torch.inf))
        for part, allowed in _blocks(call)
    ]
    return attend(call), torch.cat(sums, dim=2)


def lse_at(call: Call, places: Tensor) -> Tensor:
    """The log-sum-exp of queries at those `places`, each of which sees all keys up to its own."""
    sums = []
    for start in range(0, len(places), _LSE_ROWS):
        rows = slice(start, start + _LSE_ROWS)
        keys = torch.arange(int(places[rows][-1]) + 1)
        later = (keys > places[rows, None]).to(call.q.device)
        part = call.part(rows, slice(len(keys)))
        sums.append(_log_sum_exp(part, part.logits().masked_fill_(later, -torch.inf)))
    return torch.cat(sums, dim=2)


def _fused_with_lse(call: Call) -> tuple[Tensor, Tensor]:
    """The fused kernels compute the log-sum-exp anyway. Only their private calls return it."""
    q, k, v, private = call.q, call.k, call.v, torch.ops.aten
    if q.is_cpu:
        return private._scaled_dot_product_flash_attention_for_cpu(
            q, k, v, is_causal=True, scale=call.scale
        )
    output, lse, *_ = private._scaled_dot_product_efficient_attention(
        q, k, v, None, compute_log_sumexp=True, is_causal=True, scale=call.scale
    )
    return output, lse[:, :, : q.shape[2]]  # CUDA pads it to a multiple of 32 rows.


def _fits_fused_kernel(call: Call) -> bool:
    """Elsewhere, as on Apple's GPUs, PyTorch may build the whole matrix."""
    device, same_size = call.q.device.type, call.q.shape[-1] == call.v.shape[-1]
    plain = call.mask.plain and call.ordinary and call.row_bias is None
    return plain and same_size and device in ("cpu", "cuda")


def _blocks(call: Call) -> Iterator[tuple[Call, Tensor]]:
    for rows, keys, allowed in call.mask.blocks():
        yield call.part(rows, keys), allowed.to(call.q.device)


def _log_sum_exp(call: Call, logits: Tensor) -> Tensor:
    total = logits.logsumexp(-1)
    return total if call.sinks is None else total.logaddexp(call.sinks.float()[:, None])
