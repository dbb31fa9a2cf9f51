"""The check at load time: one small item through blink, and through transformers' eager attention.

It decides which architectures are read. The reference is `output_attentions=True` on a network
that has none of blink's attention code. Only the picture's encoding is shared, which is most of the
cost; `verify` does without that too.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy
from pathlib import Path
from typing import Any
from weakref import WeakSet

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from blink import __version__
from blink.errors import BlinkError
from blink.files import digest
from blink.models.batch import Batch
from blink.models.chat import Chat, Picture, Prompt
from blink.models.devices import describe
from blink.models.kernels import Call, attend
from blink.models.model import Inputs, Model
from blink.models.tap import Weights, tap

_RESPONSE = 6  # tokens
# The share of a distribution, over keys or over the vocabulary, that may lie elsewhere.
_TOLERANCE = {4: 1e-3, 2: 0.15}  # by the bytes of a weight

_passed: WeakSet[Any] = WeakSet()


class _Differs(Exception):
    pass


@contextmanager
def refusing(chat: Chat) -> Iterator[None]:
    """An architecture that blink does not fit may fail anywhere, and in any way."""
    try:
        yield
    except BlinkError, MemoryError, torch.OutOfMemoryError:
        raise
    except Exception as error:
        foreseen = isinstance(error, _Differs | NotImplementedError)
        reason = error if foreseen else f"a short trial failed ({type(error).__name__}: {error})"
        raise BlinkError(
            f"blink cannot read {chat.settings.checkpoint} ({chat.config.model_type}): {reason}."
        ) from error


def probe(model: Model, given: Any) -> None:
    """Once for each network `given`: what it checks does not change with training."""
    record = _record(model)
    if given in _passed or (record and record.exists()):
        return
    prompt = _prompt(model.chat)
    tokens = (model.chat.encode("It is a patchwork of colours.") * _RESPONSE)[:_RESPONSE]
    inputs = model.inputs(prompt, tokens)
    stock = model.stock()
    model.encoder.serve(stock)
    with model.running():
        weights, states = _read(model, inputs)
        has_head = hasattr(stock, "lm_head")
        eager = (stock if has_head else stock.base_model)(
            **model.arguments(inputs), output_attentions=True, use_cache=False
        )
        _check_attention(model, weights, eager.attentions)
        if has_head:
            expected = eager.logits[0, -_RESPONSE:].float().softmax(-1)
            _compare(model, "its logits", _predicted(model, states), expected)
            _check_decoding(model, prompt, tokens, expected)
            _check_hiding(model, stock, prompt, inputs)
    _passed.add(given)
    if record:
        with suppress(OSError):  # A folder that cannot be written costs only time.
            record.parent.mkdir(parents=True, exist_ok=True)
            record.touch()


def _record(model: Model) -> Path | None:
    """A file that says that these weights have passed, when they were run in just this way."""
    if model.chat.probes is None:
        return None
    settings = model.chat.settings
    loaded = [model.depth, hasattr(model.network, "lm_head"), model.chat.context_length]
    how = [__version__, describe(settings), settings.devices, settings.family, loaded]
    return model.chat.probes / digest(how)


def _prompt(chat: Chat) -> Prompt:
    """With as few visual tokens as the family allows."""
    chat = copy(chat)
    chat.context_length = chat.longest_context
    chat.settings = chat.settings.without_intervention().model_copy(
        update={"max_image_tokens": None}
    )
    for tokens in (1024, 256, 64) if chat.family else ():
        with suppress(BlinkError):
            chat.size_limit = chat.family.size_limit(tokens)  # type: ignore[union-attr]
    patches = np.random.default_rng(0).integers(0, 256, (3, 4, 3), dtype=np.uint8)
    image = Image.fromarray(patches).resize((128, 96), Image.Resampling.NEAREST)
    return chat.prompt(["", "What is it?"], [Picture("probe", image)])


def _read(model: Model, inputs: Inputs) -> tuple[dict[int, Tensor], Tensor]:
    """The last rows, (heads, rows, keys), of every layer that attends."""
    weights = {}

    def keep(layer: Weights) -> None:
        rows = layer.block(slice(-_RESPONSE, None), slice(None))
        weights[layer.layer] = rows.tril(len(inputs) - _RESPONSE)

    return weights, model.run(inputs, tap(range(model.depth), keep, stop=False))


def _check_attention(model: Model, weights: dict[int, Tensor], eager: Any) -> None:
    # Layers without attention have no entry, so an entry's index is not its layer's number.
    matrices = [matrix for matrix in eager or () if matrix is not None]
    if not weights or len(matrices) != len(weights):
        raise _Differs(
            f"{len(weights)} of its layers go through transformers' attention interface, and "
            f"{len(matrices)} return eager weights"
        )
    expected = dict(zip(weights, matrices, strict=True))
    for layer in range(model.depth):
        if layer in model.chat.left_out:
            continue
        if layer not in weights:
            raise _Differs(f"its layer {layer} has no attention weights to read")
        rows = expected[layer][0, :, -_RESPONSE:].float()
        _compare(model, f"the attention weights of layer {layer}", weights[layer], rows)


def _check_decoding(model: Model, prompt: Prompt, tokens: list[int], expected: Tensor) -> None:
    """Token by token, a model cannot see ahead, and must have cached all that it needs."""
    batch = Batch(model, 1)
    states = [batch.add(model.inputs(prompt, tokens[:-2]))]
    states += [batch.step([token]) for token in tokens[-2:]]
    found = model.log_softmax(torch.cat(states)).exp()
    _compare(model, "its logits while decoding", found, expected[-3:])

    def check_reach(call: Call) -> Tensor:
        places = torch.tensor([model.chat.context_length - 1, 0], device=model.network.device)
        if call.layer not in model.chat.left_out and not call.mask.allows(*places):
            raise _Differs(f"its layer {call.layer} has a window that its configuration omits")
        return attend(call)

    model.run(model.inputs(prompt).text(slice(-1, None)), check_reach)


def _check_hiding(model: Model, stock: Any, prompt: Prompt, inputs: Inputs) -> None:
    """blink hides a picture after scrambling it, and must get what eager gets with it whole."""
    places = torch.from_numpy(prompt.visual_index).long()
    model.encoder.showing = [inputs.pictures_key]
    logits = stock(**model.arguments(inputs.hiding(places)), use_cache=False).logits

    def scramble(decoder: Any, arguments: Any, options: dict[str, Any]) -> None:
        if (embeddings := options["inputs_embeds"]).shape[1] == len(inputs):
            embeddings[:, places] = -embeddings[:, places].flip(-1)

    with model.decoder.register_forward_pre_hook(scramble, with_kwargs=True):
        states = model.run_hiding(inputs, places)
    expected = logits[0, -_RESPONSE:].float().softmax(-1)
    _compare(model, "its logits with the picture hidden", _predicted(model, states), expected)


def _predicted(model: Model, states: Tensor) -> Tensor:
    return model.log_softmax(states[0, -_RESPONSE:]).exp()


def _compare(model: Model, what: str, found: Tensor, expected: Tensor) -> None:
    if not expected.isfinite().all():
        raise _Differs(f"{what} are not finite, so its weights may be damaged or its dtype narrow")
    gap = float((found - expected).abs().sum(-1).mean() / 2)
    if not gap <= (most := _TOLERANCE[min(model.network.dtype.itemsize, 4)]):
        raise _Differs(f"{what} differ from eager attention's by {gap:.2g}, and {most} is allowed")
