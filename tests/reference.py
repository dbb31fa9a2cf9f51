"""transformers' own processor, forward pass and eager attention, which blink must equal."""

import numpy as np
import pytest
import torch
from PIL import Image
from transformers import AutoModelForImageTextToText

from blink.attention.replay import replay_and_score
from blink.generation.engines.transformers import TransformersEngine
from blink.generation.generate import generate
from blink.generation.request import Request
from blink.generation.response import Response
from blink.generation.settings import GenerationSettings
from blink.generation.spans import find_spans
from blink.models.chat import Picture, Unusable
from tests.tiny import NAMED

# Between them: DeepStack and M-RoPE, tiles, linear layers, and windows with shared keys.
_USUAL = ("qwen3_vl", "idefics3", "qwen3_5", "gemma4")
EVERY_TYPE = [
    kind if kind in _USUAL else pytest.param(kind, marks=pytest.mark.sweep) for kind in NAMED
]


def _pictures():
    rng = np.random.default_rng(0)
    for name, size in {"wide": (170, 100), "tall": (70, 150), "wide-too": (170, 100)}.items():
        blocks = Image.fromarray(rng.integers(0, 256, (5, 5, 3), dtype=np.uint8))
        yield name, Picture(name, blocks.resize(size, Image.Resampling.NEAREST))


PICTURES = dict(_pictures())


def stock_model(model):
    return AutoModelForImageTextToText.from_pretrained(
        model.chat.folder, dtype=torch.float32, attn_implementation={"text_config": "eager"}
    )


def stock_inputs(chat, prompt, response=()):
    images = [picture.image for picture in prompt.pictures]
    inputs = chat.processor(
        text=[prompt.text], images=[images], return_tensors="pt", **chat.size_limit
    )
    tail = torch.tensor([list(response)], dtype=torch.long)
    fills = {"input_ids": tail, "attention_mask": tail * 0 + 1}
    fills |= {"mm_token_type_ids": tail * 0, "token_type_ids": tail * 0}
    for name in fills.keys() & inputs.keys():
        inputs[name] = torch.cat([inputs[name], fills[name]], dim=1)
    return inputs


@torch.inference_mode()
def eager(model, prompt, response=(), network=None):
    """Each layer's weights (heads, tokens, tokens), and log-probabilities (tokens, vocab)."""
    network = network or stock_model(model)
    inputs = stock_inputs(model.chat, prompt, response)
    output = network(**inputs, output_attentions=True, use_cache=False)
    layers = network.get_decoder().layers
    attending = [index for index, layer in enumerate(layers) if hasattr(layer, "self_attn")]
    weights = dict(zip(attending, (matrix[0].numpy() for matrix in output.attentions), strict=True))
    return weights, output.logits[0].log_softmax(-1).numpy()


@torch.inference_mode()
def stock_logprobs(network, chat, prompt, response, hidden=()):
    """Of the response, with zeros in the 2D mask at `hidden` and the original positions."""
    inputs = dict(stock_inputs(chat, prompt, response))
    given = {}
    with network.get_decoder().register_forward_pre_hook(
        lambda _, args, kwargs: given.update(kwargs), with_kwargs=True
    ):
        logits = network(**inputs, use_cache=False).logits
    if len(hidden):
        positions = given.get("position_ids")
        plain = torch.arange(inputs["input_ids"].shape[1])[None]
        inputs["position_ids"] = plain if positions is None else positions
        inputs["attention_mask"][0, list(hidden)] = 0
        logits = network(**inputs, use_cache=False).logits
    rows = logits[0, len(prompt.ids) - 1 : -1].log_softmax(-1)
    return rows[range(len(response)), list(response)].numpy()


def item(name="0", pictures=("wide",), question="What is shown?"):
    """`pictures` are names in PICTURES, or `Picture`s."""
    shown = [PICTURES[picture] if isinstance(picture, str) else picture for picture in pictures]
    return Request(name, [""] * len(shown) + [question], shown)


def prompt_for(model, **options):
    return item(**options).prompt(model.chat, GenerationSettings())


def stored(outcome):
    """What `generate` yields for a request, as a row of GENERATIONS."""
    if isinstance(outcome, Unusable):
        return {"skipped": str(outcome)}
    return outcome[1].row() | find_spans(outcome[1]).row()


def rows_of(results):
    return {request.id: stored(outcome) for request, outcome in results}


def respond(model, items, **settings):
    """Each item's row of GENERATIONS, by id."""
    sampling = GenerationSettings(**{"max_tokens": 48} | settings)
    return rows_of(generate(model.chat, TransformersEngine(model, sampling), items, sampling))


def outcomes(model, items, **settings):
    """In the items' order, with layers 3 and 7 read while decoding."""
    sampling = GenerationSettings(**{"max_tokens": 48} | settings)
    found = dict(generate(model.chat, TransformersEngine(model, sampling, [3, 7]), items, sampling))
    return [found[asked] for asked in items]


def assert_equals_the_replay(model, prompt, response, reader):
    """What decoding gave, against one teacher-forced pass."""
    positions = find_spans(response).positions
    replayed = (model, prompt, response.token_ids, positions, [3, 7])
    attention, scores = replay_and_score(*replayed, every_token=True)
    sampled = ~np.isnan(response.logprob)
    np.testing.assert_allclose(response.logprob[sampled], scores.logprob[sampled], atol=1e-4)
    for name, values in vars(reader.attention(positions, every_token=True)).items():
        if (expected := getattr(attention, name)) is not None:
            np.testing.assert_allclose(values, expected, rtol=0, atol=2e-5, err_msg=name)
    return attention


def made_up(length):
    """Random token ids and their positions. The last three are the answer."""
    last = length - 5
    positions = [0, last * 4 // 10, last * 6 // 10, last * 8 // 10, last, length - 3, length - 1]
    return np.random.default_rng(length).integers(20, 250, length), np.array(positions)


def made_up_response(prompt, length, logprob=None):
    """The same as a `Response`, with its positions."""
    tokens, positions = made_up(length)
    numbers = [np.zeros(length, dtype=np.float32) if logprob is None else logprob] * 3
    return Response(np.array(prompt.ids), tokens, ["x"] * length, *numbers, "limit"), positions
