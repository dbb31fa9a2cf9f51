"""A study's model steps on two drawn charts, to learn in a minute whether they work here."""

import time
from collections.abc import Iterator
from typing import NamedTuple

import torch

from blink.attention.reliance import reliance
from blink.attention.replay import replay_and_score
from blink.attention.verify import compare, judge
from blink.conditions import Condition
from blink.data.dataset import open_dataset
from blink.data.question import Question
from blink.data.settings import DatasetSettings
from blink.errors import BlinkError
from blink.generation.engines import choice
from blink.generation.engines.transformers import TransformersEngine
from blink.generation.generate import generate
from blink.generation.request import Request
from blink.generation.spans import find_spans
from blink.grounding import with_small_pictures
from blink.models.chat import Chat, Unusable
from blink.models.checkpoint import fetch
from blink.models.devices import describe, fitting, peak_gigabytes
from blink.models.model import Model

_CHARTS = DatasetSettings(source="chart_reading", samples=2)
# A short, sure answer would show neither the speed nor a small error.
_ASKED = "Describe everything that you see, in detail."


class Step(NamedTuple):
    name: str
    found: str


def examine(condition: Condition) -> Iterator[Step]:
    """Each step once it has passed. The first that fails raises BlinkError."""
    settings, generation = condition.model, condition.generation
    place = describe(settings)
    yield Step("device", f"{place['device']}, {place['dtype']}")

    folder = fetch(settings.checkpoint, settings.revision).folder()
    chat = with_small_pictures(Chat.load(folder, settings))
    geometry = "with" if chat.family else "without"
    yield Step("checkpoint", f"{chat.architecture}, {geometry} heat maps")

    with fitting(settings.checkpoint):
        name = choice.resolve(chat, generation)
        engine = choice.start(name, chat, generation, most_pictures=2)
        yield Step("engine", name)

        began, responses = time.perf_counter(), []
        for _, outcome in generate(chat, engine, _requests(), generation):
            if isinstance(outcome, Unusable):
                raise BlinkError(f"A drawn chart cannot be put to this model: {outcome}.")
            responses.append(outcome[:2])
        tokens = sum(len(response.token_ids) for _, response in responses)
        yield Step("generate", f"{_speed(tokens, began)}, with the time to encode three pictures")

        model = engine.model if isinstance(engine, TransformersEngine) else Model.load(chat)
        layers = settings.layers or [n for n in range(model.depth) if n not in chat.left_out]
        began, read = time.perf_counter(), []
        for prompt, response in responses:
            tokens_of, positions = response.token_ids, find_spans(response).positions
            attention, scores = replay_and_score(model, prompt, tokens_of, positions, layers)
            reliance(model, prompt, tokens_of, scores.logprob)
            read.append((prompt, response, positions, attention))
        yield Step("read", _speed(tokens, began))

        differences = [compare(model, *item) for item in read]
    exact = describe(settings, remote=name == "server")["dtype"] == "float32"
    for number, found in enumerate(differences, 1):
        judge(str(number), found, "float32" if exact else "bfloat16")
    mass, nats = max(d.mass for d in differences), max(d.worst_logprob for d in differences)
    yield Step("verify", f"V within {mass:.1e} of eager attention's, tokens within {nats:.1e} nats")

    memory = f"{peak_gigabytes():.1f} GB"
    if model.network.device.type == "cuda":
        on_cards = sum(map(torch.cuda.max_memory_allocated, range(torch.cuda.device_count())))
        memory += f", and {on_cards / 1e9:.1f} GB on the GPU"
    yield Step("memory", memory)


def _requests() -> list[Request]:
    """One picture and then two, since templates and engines often mishandle a second."""
    with open_dataset("charts", _CHARTS) as charts:
        first, second = (item.images for item in charts.items)
        return [Request.of(Question.exact(shown, _ASKED)) for shown in (first, (*second, *first))]


def _speed(tokens: int, began: float) -> str:
    return f"{tokens} tokens, {tokens / (time.perf_counter() - began):.1f} a second"
