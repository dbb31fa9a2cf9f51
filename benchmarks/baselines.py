"""The other ways to get V, each as a capable user would write it on transformers."""

from contextlib import contextmanager, suppress
from functools import lru_cache

import numpy as np
import torch

from blink.models.tuning import float32_products, use_onednn
from tests.reference import stock_inputs


class _Enough(Exception):
    pass


@contextmanager
def stock(model, attention):
    """The network as transformers ships it, but with blink's matrix products on a CPU."""
    network = _twin(model, attention)
    with torch.inference_mode(), float32_products(network):
        yield network


@lru_cache(maxsize=2)
def _twin(model, attention):
    use_onednn(network := model.stock(attention))
    return network


def inputs_for(model, prompt, tokens=()):
    return stock_inputs(model.chat, prompt, tokens).to(model.network.device)


def paper(model, prompt, tokens, positions, layers):
    """Seven eager passes that return every layer's matrix. V at the seven positions."""
    visual, found = np.flatnonzero(prompt.visual), []
    with stock(model, "eager") as network:
        for position in positions:
            inputs = inputs_for(model, prompt, tokens[:position])
            output = network(**inputs, output_attentions=True)
            rows = torch.stack([output.attentions[layer][0, :, -1] for layer in layers])
            found.append(rows.float().mean((0, 1))[visual].sum().item())
            del output
    return np.array(found)


def _until(network, module, read, inputs):
    handles = [part.register_forward_hook(read) for part in module]
    with suppress(_Enough):
        network.model(**inputs, use_cache=False)
    for handle in handles:
        handle.remove()


def peer(model, prompt, tokens, layers):
    """One eager pass that reduces each layer as it goes, and stops early. V at every token."""
    visual, found = np.flatnonzero(prompt.visual), []

    def read(module, _, output):
        found.append(output[1][0, :, len(prompt.ids) - 1 :, visual].float().mean(0).sum(-1))
        if len(found) == len(layers):
            raise _Enough

    with stock(model, "eager") as network:
        watched = [network.get_decoder().layers[layer].self_attn for layer in layers]
        _until(network, watched, read, inputs_for(model, prompt, tokens[:-1]))
    return torch.stack(found).mean(0).cpu().numpy()


def floor(model, prompt, tokens, last):
    """A bare fused pass through layer `last`, reading nothing."""

    def stop(*_):
        raise _Enough

    with stock(model, "sdpa") as network:
        _until(
            network, [network.get_decoder().layers[last]], stop, inputs_for(model, prompt, tokens)
        )
