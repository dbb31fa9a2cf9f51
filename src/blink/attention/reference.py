"""A response replayed by transformers alone: its processor, positions, masks, cache and eager
attention. Nothing here comes from the reader that it is there to check.

The prompt fills the cache. The response then goes in a few rows at a time, so that one layer's
weights for those rows are all that exists of the T×T matrix.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import pad
from transformers import DynamicCache

from blink.errors import BlinkError
from blink.models.boost import Boost
from blink.models.model import Model
from blink.models.prompt import per_token

ROWS = 64


@dataclass(frozen=True)
class Stretch:
    """Some consecutive tokens of a response."""

    logprobs: NDArray[np.float32]
    """(tokens,)"""
    maps: NDArray[np.float32]
    """(tokens, visual tokens): the mean attention over heads and layers, as each was produced."""


def stretches(
    model: Model,
    inputs: Mapping[str, Any],
    tokens: Sequence[int],
    layers: Collection[int],
    boost: Boost | None = None,
) -> Iterator[Stretch]:
    """`inputs` is the processor's output for the prompt. A stretch is computed on demand.

    The `amounts` of a `boost` are added to the attention mask.
    """
    network = model.stock(_prompt_attention(model))
    known = signature(network.forward).parameters
    cache = DynamicCache(config=network.config)
    caching = {"cache": cache, "use_cache": True}
    ids = inputs["input_ids"][0]
    # The prompt's last token is left for the first stretch, as its row produces the first token.
    prompt = {**inputs, **{name: value[:, :-1] for name, value in per_token(inputs).items()}}
    one_row = {"logits_to_keep": 1} if "logits_to_keep" in known else {}
    with model.running():
        network(**{n: _placed(value, network) for n, value in prompt.items()}, **caching, **one_row)

    network.set_attn_implementation({"text_config": "eager"})
    visual = torch.nonzero(ids == network.config.image_token_id)[:, 0]
    maps: list[Tensor] = []

    def keep(module: nn.Module, arguments: Any, output: tuple[Tensor, ...]) -> None:
        weights = output[1][0]  # (heads, rows, keys)
        maps.append(weights[..., visual.to(weights.device)].float().mean(0).cpu())

    def add(amounts: Tensor, keys: Tensor, _: Any, arguments: Any, options: dict[str, Any]) -> None:
        mask = options["attention_mask"]
        rows, said = mask.shape[2], mask.shape[3] - len(keys)
        bias = amounts[said + 1 - rows : said + 1, None] * pad(keys, (0, said)).to(amounts)
        options["attention_mask"] = mask + bias.to(mask)

    blocks = network.get_decoder().layers
    for layer in layers:
        _attention_of(blocks[layer]).register_forward_hook(keep)
    if boost:
        for layer, amounts in boost.amounts.items():
            adding = partial(add, amounts, boost.keys)
            _attention_of(blocks[layer]).register_forward_pre_hook(adding, with_kwargs=True)
    targets = torch.tensor(tokens)
    fed = torch.cat([ids[-1:], targets[:-1]])
    for rows, wanted in zip(fed.split(ROWS), targets.split(ROWS), strict=True):
        maps.clear()
        with model.running():
            logits = network(input_ids=rows[None].to(network.device), **caching).logits[0]
            logprobs = logits.float().log_softmax(-1).gather(1, wanted[:, None].to(logits.device))
        mean = torch.stack(maps).mean(0) if maps else torch.zeros(len(rows), len(visual))
        yield Stretch(logprobs[:, 0].cpu().numpy(), mean.numpy())


def _prompt_attention(model: Model) -> str:
    """Eager attention over thousands of visual tokens would not fit. sdpa ignores a soft cap."""
    capped = getattr(model.chat.text_config, "attn_logit_softcapping", None)
    return "sdpa" if model.decoder._supports_sdpa and not capped else "eager"


def _attention_of(layer: nn.Module) -> nn.Module:
    for module in layer.modules():
        if type(module).__name__.endswith("Attention"):
            return module
    raise BlinkError(f"A {type(layer).__name__} has no attention module to check against.")


def _placed(value: Any, network: Any) -> Any:
    if not isinstance(value, Tensor):
        return value
    return value.to(network.device, network.dtype if value.is_floating_point() else None)
