"""Does `verify` refuse a swapped picture at any length, and pass sound items?

    python -m benchmarks.wrong_picture ITEMS.jsonl … [--lengths 64 512 4096]

SmolVLM-256M in bfloat16, at one tile a picture, samples responses that may not end before their
length. A try replays one against another picture of the same file, and counts only if the stored
log-probabilities are refused.
"""

import argparse
import json
import random
from functools import cache
from itertools import cycle, islice, product
from pathlib import Path

import numpy as np
import torch
from transformers.models.idefics3.modeling_idefics3 import Idefics3VisionTransformer

from blink.attention.replay import replay
from blink.attention.verify import compare, judge
from blink.errors import BlinkError, ResponsesRefused
from blink.files import digest
from blink.generation.request import Request
from blink.generation.response import Response
from blink.models import tuning
from blink.models.chat import Chat, Picture
from blink.models.checkpoint import fetch
from blink.models.model import Model
from blink.models.settings import ModelSettings
from tests.reference import respond

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
LAYERS = [20, 21, 22, 23]
TRIES = 20
PICTURES = 30
# Length → how many responses are sampled, and how many of those are checked as they are.
PLAN = {64: (92, 92), 512: (20, 7), 4096: (2, 1)}


def economise():
    """Encode each picture once, and widen each weight once. Neither changes a number."""
    encoded, encode = {}, Idefics3VisionTransformer.forward

    def forward(self, pixel_values, **options):
        key = digest(pixel_values.float().cpu().numpy().tobytes())
        if key not in encoded:
            encoded[key] = encode(self, pixel_values, **options)
        return type(encoded[key])(**encoded[key])

    Idefics3VisionTransformer.forward = forward
    widen, once = tuning._widened, cache(tuning._widened)
    tuning._widened = lambda x: once(x) if isinstance(x, torch.nn.Parameter) else widen(x)


def read_items(file, count, rng):
    """The questions about `count` pictures, each with the others as its wrong ones."""
    rows = [json.loads(line) for line in file.read_text().splitlines()]
    rows = [row for row in rows if len(row["images"]) == 1]
    names = rng.sample(sorted({row["images"][0] for row in rows}), count)
    pictures = {name: Picture.read(file.parent / name) for name in names}
    pictures = {name: Picture(str(file.parent / name), p.image) for name, p in pictures.items()}
    return [
        {
            "texts": ["", row["question"][:300]],
            "pictures": [pictures[name]],
            "wrong": rng.sample([pictures[other] for other in names if other != name], count - 1),
        }
        for row in rng.sample(rows, len(rows))
        if (name := row["images"][0]) in pictures
    ]


def verdict(model, item, row, picture):
    """What `verify` finds, and the error that it raises, if any."""
    prompt = model.chat.prompt(item["texts"], [picture])
    response, positions = Response.of(row), row["positions"]
    # Attention has no say in ResponsesRefused, so a wrong picture needs no more than one layer.
    layers = LAYERS if picture is item["pictures"][0] else [0]
    attention = replay(model, prompt, response.token_ids, positions, layers)
    found = compare(model, prompt, response, positions, attention)
    try:
        judge(item["id"], found, "bfloat16")
    except BlinkError as error:
        return found, error
    return found, None


def run(model, items, length):
    sampled, checked = PLAN[length]
    items = [item | {"id": f"{length}-{i}"} for i, item in enumerate(islice(cycle(items), sampled))]
    rows = respond(
        model,
        [Request(i["id"], i["texts"], i["pictures"]) for i in items],
        max_tokens=length,
        batch_size=48,
    )
    sound = [verdict(model, i, rows[i["id"]], i["pictures"][0]) for i in items[:checked]]
    tries = ((item, item["wrong"][n]) for n, item in product(range(TRIES), items))
    swapped = [verdict(model, i, rows[i["id"]], wrong) for i, wrong in islice(tries, TRIES)]

    passed = sum(error is None for _, error in sound)
    refused = sum(isinstance(error, ResponsesRefused) for _, error in swapped)
    shortest = min(len(row["token_ids"]) for row in rows.values())
    print(
        f"{length} tokens (at least {shortest}): {passed} of {checked} sound items pass; ", end=""
    )
    print(f"{refused} of {TRIES} swaps are refused, on {min(sampled, TRIES)} responses")
    for name, results in {"sound": sound, "swapped": swapped}.items():
        early = [found.early for found, _ in results]
        print(
            f"  early, {name}: {min(early):.3f} to {max(early):.3f}, median {np.median(early):.3f}"
        )
    for name in ("logprob", "mass", "place"):
        print(f"  {name}, sound: at most {max(getattr(f, name) for f, _ in sound):.3f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("items", type=Path, nargs="+")
    parser.add_argument("--lengths", type=int, nargs="+", choices=PLAN, default=list(PLAN))
    given, rng = parser.parse_args(), random.Random(0)
    each = max(PICTURES // len(given.items), TRIES // 2 + 1)
    files = [read_items(file, each, rng) for file in given.items]
    longest = max(map(len, files))
    items = [file[i] for i in range(longest) for file in files if i < len(file)]
    print(f"{len(items)} questions about {each * len(files)} pictures")

    economise()
    script = {"reasoning": "prompted", "reasoning_tokens": max(PLAN), "answer_tokens": 2}
    settings = ModelSettings(checkpoint=MODEL, dtype="bfloat16", max_image_tokens=64, **script)
    model = Model.load(Chat.load(fetch(MODEL, None).folder(), settings))
    model.chat.placeholder_ids += model.chat.eos_ids  # The sampler never draws these.
    for length in given.lengths:
        run(model, items, length)


if __name__ == "__main__":
    main()
