"""The attention function that blink registers with transformers.

It receives Q, K and V after the rotary embedding, with the model's own mask, so generating and
reading need none of a model's code.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface

from blink.models.kernels import Call, attend
from blink.models.mask import Mask

NAME = "blink"

Attend = Callable[[Call], Tensor]
"""Gives a call's output, (batch, heads, queries, head size)."""

# Each thread has its own.
_current: ContextVar[Attend] = ContextVar("attend", default=attend)


@contextmanager
def attending(way: Attend) -> Iterator[None]:
    """Make every decoder layer attend in this way."""
    token = _current.set(way)
    try:
        yield
    finally:
        _current.reset(token)


def _dispatch(
    module: Any, q: Tensor, k: Tensor, v: Tensor, attention_mask: Any, **options: Any
) -> tuple[Tensor, None]:
    if not isinstance(attention_mask, Mask):
        raise NotImplementedError("it attends without one of transformers' causal masks")
    if options.get("position_bias") is not None:
        raise NotImplementedError("it adds a position bias to its attention logits")
    scale = options.get("scaling") or q.shape[-1] ** -0.5
    cap, sinks = options.get("softcap"), options.get("s_aux")
    call = Call(module.layer_idx, q, k, v, scale, attention_mask, cap, sinks)
    return _current.get()(call).transpose(1, 2).contiguous(), None


AttentionInterface.register(NAME, _dispatch)
AttentionMaskInterface.register(NAME, Mask.of)
