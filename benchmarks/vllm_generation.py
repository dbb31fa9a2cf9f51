"""blink's vLLM engine against bare `LLM.generate`, asked for the same log-probabilities.

Both go from picture files to finished responses, in turns on one running vLLM whose caches are
emptied in between. blink also checks, reduces and stores each response.
"""

import argparse
import time
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image

from blink.generation.draft import Draft
from blink.generation.engines.vllm import VllmEngine
from blink.generation.generate import generate
from blink.generation.request import Request
from blink.generation.schema import GENERATIONS
from blink.generation.settings import TOP_LOGPROBS, GenerationSettings
from blink.models.chat import Chat, Picture
from blink.models.checkpoint import fetch
from blink.models.settings import ModelSettings
from blink.results.store import Store

QUESTIONS = ["Describe this picture in great detail.", "Write a story about it.", "What is this?"]


class Lasting(VllmEngine):
    run = VllmEngine.sample  # Without the shutdown, so that it can run again.


def make_items(count: int) -> Iterator[Request]:
    rng = np.random.default_rng(0)
    for n in range(count):
        blocks = Image.fromarray(rng.integers(0, 256, (6, 6, 3), dtype=np.uint8))
        image = blocks.resize(tuple(rng.integers(300, 900, 2).tolist()), Image.Resampling.NEAREST)
        texts = ["", QUESTIONS[n % len(QUESTIONS)]]
        yield Request(str(n), texts, [Picture(str(n), image)])


def with_blink(chat: Chat, engine: VllmEngine, items: list[Request]) -> dict[str, list[int]]:
    store, tokens = Store(Path(), GENERATIONS), {}
    for item, (_, response, _) in generate(chat, engine, items, engine.settings):
        store.put(store.key(item.id), {"id": item.id, "prompt_key": ""} | response.row(), {})
        tokens[item.id] = response.token_ids.tolist()
    return tokens


def bare(chat: Chat, engine: VllmEngine, requests: dict[str, Any]) -> dict[str, list[int]]:
    from vllm import SamplingParams

    table = engine.settings.model_dump(include={"max_tokens", "temperature", "top_p", "top_k"})
    fastest = {"logprobs": TOP_LOGPROBS, "flat_logprobs": True, "detokenize": False}
    prompts = [
        {"prompt_token_ids": ids, "multi_modal_data": {"image": image}}
        for ids, image, _ in requests.values()
    ]
    parameters = [SamplingParams(**table, **fastest, seed=seed) for *_, seed in requests.values()]
    outputs = engine.llm.generate(prompts, parameters, use_tqdm=False)
    return {
        name: list(output.outputs[0].token_ids)
        for name, output in zip(requests, outputs, strict=True)
    }


def compare(chat: Chat, engine: VllmEngine, items: list[Request], rounds: int) -> None:
    requests = {}
    for item in items:
        prompt = chat.prompt(item.texts, item.pictures)
        seed = Draft(item.id, prompt, chat, engine.settings).seed
        requests[item.id] = prompt.compact_ids, prompt.pictures[0].image, seed
    sides = {
        "bare": lambda: bare(chat, engine, requests),
        "blink": lambda: with_blink(chat, engine, items),
    }
    with_blink(chat, engine, items[-1:])  # Warms up.
    ratios = []
    for index in range(rounds):
        speeds, tokens = {}, {}
        for side in sorted(sides, reverse=index % 2 == 1):
            engine.llm.reset_prefix_cache()
            engine.llm.reset_mm_cache()
            engine.llm.llm_engine.reset_encoder_cache()
            wall, cpu = time.perf_counter(), time.process_time()
            tokens[side] = sides[side]()
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            total = sum(map(len, tokens[side].values()))
            speeds[side] = total / wall
            print(f"{side:5} {total} tokens, {speeds[side]:.1f} a second, {cpu:.2f} s of own CPU")
        ratios.append(speeds["blink"] / speeds["bare"])
        same = sum(tokens["blink"][name] == tokens["bare"][name] for name in requests)
        print(f"ratio {ratios[-1]:.3f}; {same} of {len(items)} responses identical", flush=True)
    print(f"blink runs at {median(ratios):.2f}× bare vLLM (median of {rounds} rounds)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoint", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    parser.add_argument("--items", type=int, default=6)
    parser.add_argument("--image-tokens", type=int, default=64)
    parser.add_argument("--tokens", type=int, default=96, help="the longest response")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    model = ModelSettings(
        checkpoint=given.checkpoint,
        max_image_tokens=given.image_tokens,
        context_length=given.image_tokens + given.tokens + 256,
    )
    with TemporaryDirectory() as scratch:
        chat = Chat.load(fetch(given.checkpoint, None).folder().resolve(), model)
        engine = Lasting(chat, GenerationSettings(max_tokens=given.tokens), most_pictures=1)
        try:
            with chdir(scratch):
                compare(chat, engine, list(make_items(given.items)), given.rounds)
        finally:
            engine.close()


if __name__ == "__main__":
    main()
