"""Replays with visual tokens hidden, in every layer, from a given point on."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from random import Random
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache

from blink.attention.attention import Floats
from blink.attention.reliance import Integers, scores_of
from blink.attention.schema import CUTS, SIGHTED
from blink.data.evidence import evidence_mask
from blink.generation.schema import POSITIONS
from blink.models.chat import Prompt
from blink.models.layers import is_recurrent
from blink.models.model import Inputs, Model


def blindfold(
    model: Model,
    prompt: Prompt,
    token_ids: Integers,
    positions: Integers,
    boxes: Sequence[Mapping[str, float]],
    seed: str,
) -> dict[str, Floats]:
    """The answer's log-probabilities under each of CONDITIONS, which are BLINDFOLD's columns.

    The response must have both reasoning and an answer. `seed` draws the control's tokens.
    """
    at = dict(zip(POSITIONS, map(int, positions), strict=True))
    tokens = model.chat.checked_response(prompt, token_ids)[: at["ans_end"] + 1]
    inputs = model.inputs(prompt, tokens[:-1])
    copies = torch.from_numpy(prompt.copies(len(tokens) - 1))
    image = copies.flatten()

    def answer(states: Tensor) -> Floats:
        return scores_of(model, states, tokens[at["ans_start"] :]).logprob

    # A position's token is produced by the query just before it.
    cuts = {name: int(prompt.places(len(tokens))[at[name]]) for name in CUTS}
    passes = _recurrent_cuts if is_recurrent(model.chat.text_config) else _cached_cuts
    found = {name: answer(states) for name, states in passes(model, inputs, image, cuts)}
    found["blind"] = answer(model.run_hiding(inputs, image))
    if prompt.rects is not None:
        boxed = torch.from_numpy(evidence_mask(prompt.rects, prompt.rect_picture, boxes))
        # Where the evidence is over half of the image, there is no control of its size.
        if 0 < boxed.sum() <= (~boxed).sum():
            others = torch.nonzero(~boxed)[:, 0].tolist()
            control = Random(seed).sample(others, int(boxed.sum()))
            found["evidence"] = answer(model.run_hiding(inputs, copies[:, boxed].flatten()))
            found["control"] = answer(model.run_hiding(inputs, copies[:, control].flatten()))
    return found


def _cached_cuts(
    model: Model, inputs: Inputs, image: Tensor, cuts: Mapping[str, int]
) -> Iterator[tuple[str, Tensor]]:
    """The sighted pass, then each cut's, which runs only the tokens from the cut on."""
    cache = DynamicCache()
    yield SIGHTED, model.run(inputs, cache=cache)
    visible = inputs.hiding(image).visible
    # Latest first, so that what is left of the cache is always the sighted pass's.
    for name in sorted(cuts, key=cuts.__getitem__, reverse=True):
        cache.crop(cuts[name] - len(inputs))
        rest = inputs.text(slice(cuts[name], None), visible)
        yield name, model.run(_resuming(rest, inputs, cuts[name]), cache=cache)


def _recurrent_cuts(
    model: Model, inputs: Inputs, image: Tensor, cuts: Mapping[str, int]
) -> Iterator[tuple[str, Tensor]]:
    """The same for a model with linear layers, whose cached state would hold the picture.

    The whole sequence runs with the picture hidden, which builds that state anew without it. The
    tokens before the cut enter each layer as they did in the sighted pass.
    """
    sighted: dict[int, Tensor] = {}

    def keep(layer: int, states: Tensor) -> Tensor:
        sighted[layer] = states.clone()
        return states

    def restore(cut: int, layer: int, states: Tensor) -> Tensor:
        return torch.cat([sighted[layer][:, :cut], states[:, cut:]], dim=1)

    with _entering_layers(model, keep):
        states = model.run(inputs)
    yield SIGHTED, states
    for name, cut in cuts.items():
        with _entering_layers(model, partial(restore, cut)):
            states = model.run(_resuming(inputs.hiding(image), inputs, cut))
        yield name, states


def _resuming(inputs: Inputs, sighted: Inputs, cut: int) -> Inputs:
    """A boost goes on from where the sighted pass had it at the cut."""
    return replace(inputs, boost=sighted.boost and sighted.boost.resumed(cut))


@contextmanager
def _entering_layers(model: Model, change: Callable[[int, Tensor], Tensor]) -> Iterator[None]:
    """Pass the hidden states that enter each decoder layer through `change`."""

    def hook(layer: int, module: Any, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        return change(layer, arguments[0]), *arguments[1:]

    with ExitStack() as hooks:
        for layer, module in enumerate(model.decoder.layers):
            hooks.enter_context(module.register_forward_pre_hook(partial(hook, layer)))
        yield
