"""A sighted pass, and passes in which the picture is hidden from one row on, which is the cut."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from blink.attention.schema import SIGHTED
from blink.models.kernels import Call, attend
from blink.models.layers import is_recurrent
from blink.models.mask import Mask
from blink.models.model import Inputs, Model

Passes = Iterator[tuple[str, Tensor]]
"""Each condition's name and its last hidden states, (1, tokens, hidden), from the cut on."""

# A pass costs about the same for any number of tokens up to some hundreds, above all on a GPU.
_PASS_TOKENS = 2048


def cut_passes(model: Model, inputs: Inputs, image: Tensor, cuts: Mapping[str, int]) -> Passes:
    """`image` holds the places of the visual tokens, and `cuts` that of each cut's first row."""
    passes = _whole_passes if is_recurrent(model.chat.text_config) else _shared_passes
    return passes(model, inputs, image, cuts)


def _shared_passes(model: Model, inputs: Inputs, image: Tensor, cuts: Mapping[str, int]) -> Passes:
    """Only the tokens from a cut on run again, on the sighted pass's keys and values before it.

    Several cuts share a pass, end to end. In attention each is taken apart from the others.
    """
    sighted: dict[int, tuple[Tensor, Tensor, Mask]] = {}
    visible = inputs.hiding(image).visible
    assert visible is not None

    def keep(call: Call) -> Tensor:
        sighted[call.layer] = call.k, call.v, call.mask
        return attend(call)

    @cache
    def hiding(mask: Mask, cut: int) -> Mask:
        return mask.from_row(cut, visible)

    def attend_apart(starts: list[int], call: Call) -> Tensor:
        keys, values, mask = sighted[call.layer]
        sizes, outputs = [len(inputs) - cut for cut in starts], []
        parts = (x.split(sizes, dim=2) for x in (call.q, call.k, call.v))
        for cut, q, k, v in zip(starts, *parts, strict=True):
            k, v = torch.cat([keys[:, :, :cut], k], dim=2), torch.cat([values[:, :, :cut], v], 2)
            own = replace(call, q=q, k=k, v=v, mask=hiding(mask, cut))
            outputs.append(attend(inputs.boost.resumed(cut).apply(own) if inputs.boost else own))
        return torch.cat(outputs, dim=2)

    yield SIGHTED, model.run(inputs, keep)
    for together in _in_groups(cuts, len(inputs)):
        starts = [cuts[name] for name in together]
        places = [torch.arange(cut, len(inputs)) for cut in starts]
        joined = inputs.text(torch.cat(places))
        sizes = [len(p) if inputs.wanted is None else int(inputs.wanted[p].sum()) for p in places]
        states = model.run(joined, partial(attend_apart, starts))
        yield from zip(together, states.split(sizes, dim=1), strict=True)


def _in_groups(cuts: Mapping[str, int], length: int) -> Iterator[list[str]]:
    """No pass is much longer than the sighted one, which sets the memory that is needed."""
    group: list[str] = []
    for name in cuts:
        if sum(length - cuts[each] for each in [*group, name]) > max(length, _PASS_TOKENS):
            yield group
            group = []
        group.append(name)
    yield group


def _whole_passes(model: Model, inputs: Inputs, image: Tensor, cuts: Mapping[str, int]) -> Passes:
    """For a model with linear layers, whose state at the cut would hold the picture.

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
            boost = inputs.boost and inputs.boost.resumed(cut)
            states = model.run(replace(inputs.hiding(image), boost=boost))
        yield name, states


@contextmanager
def _entering_layers(model: Model, change: Callable[[int, Tensor], Tensor]) -> Iterator[None]:
    """Pass the hidden states that enter each decoder layer through `change`."""

    def hook(layer: int, module: Any, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        return change(layer, arguments[0]), *arguments[1:]

    with ExitStack() as hooks:
        for layer, module in enumerate(model.decoder.layers):
            hooks.enter_context(module.register_forward_pre_hook(partial(hook, layer)))
        yield
