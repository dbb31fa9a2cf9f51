"""`blink serve` under concurrent clients, beside its engine alone on the same requests.

python -m benchmarks.service [--model tiny] [--seconds 300] [--clients 16]
"""

import argparse
import asyncio
import json
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import psutil

from blink.generation.engines.transformers import TransformersEngine
from blink.generation.generate import generate
from blink.generation.request import Request
from tests import tiny
from tests.service.serving import as_url, made_up_monitor, messages, picture

# Few, so that both sides soon have them encoded. The service's own work then weighs the most.
PICTURES = [picture(seed) for seed in range(4)]
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
SCRIPT = {"reasoning": "prompted", "reasoning_tokens": 64, "answer_tokens": 16}


def asked(number):
    return PICTURES[number % len(PICTURES)], f"Which, at {number}?"


@contextmanager
def command(monitor, folder, clients):
    """The process of `blink serve`, and its address."""
    monitor.save(path := folder / "monitor.json")
    code = "import sys, blink.cli; sys.exit(blink.cli.main())"
    words = [sys.executable, "-c", code, "serve", path, "--port", "0", "--batch-size", str(clients)]
    with (log := folder / "log").open("w") as file:
        process = psutil.Popen(words, stdout=file, stderr=subprocess.STDOUT)
    try:
        while not (found := re.search(r"Listening on (\S+)\n", log.read_text())):
            assert process.poll() is None, log.read_text()
            time.sleep(0.2)
        yield process, found[1]
    finally:
        process.terminate()
        assert process.wait(60) == 0, log.read_text()


async def text_of(http, number):
    """Every other request is streamed. None if the reply lacks a decision."""
    image, question = asked(number)
    body = {"messages": messages(number, as_url(image), question), "stream": bool(number % 2)}
    reply = await http.post("/v1/chat/completions", json=body)
    if '"blink"' not in reply.text:
        return None
    if not body["stream"]:
        return reply.json()["choices"][0]["message"]["content"]
    chunks = map(json.loads, re.findall(r"^data: ({.*)$", reply.text, re.MULTILINE))
    return "".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks)


async def load(process, url, clients, seconds):
    """Each request's text, the service's memory at each reply, and its CPU and wall time."""
    texts, memory, numbers = {}, [], count()

    async def client():
        while time.monotonic() < start + seconds:
            number = next(numbers)
            texts[number] = await text_of(http, number)
            memory.append(process.memory_info().rss / 1e6)

    async with httpx.AsyncClient(base_url=url, timeout=None, trust_env=False) as http:
        await asyncio.gather(*(text_of(http, number) for number in range(len(PICTURES))))
        start, used = time.monotonic(), sum(process.cpu_times()[:2])
        await asyncio.gather(*(client() for _ in range(clients)))
    return texts, memory, (sum(process.cpu_times()[:2]) - used, time.monotonic() - start)


def engine_alone(monitor, requests, clients):
    """It only samples: no attention, signals or decision. Gives texts, tokens and its times."""
    tracer = monitor.tracer
    settings = tracer.generation.model_copy(update={"batch_size": clients})

    def run(numbers):
        made = {Request.of(tracer.question(*asked(number))): number for number in numbers}
        with tracer.model() as model:
            engine = TransformersEngine(model, settings)
            return {made[r]: found for r, found in generate(tracer.chat, engine, made, settings)}

    run(range(len(PICTURES)))
    start = np.array([time.process_time(), time.monotonic()])
    found = run(range(requests))
    times = [time.process_time(), time.monotonic()] - start
    texts = {number: prompt.opener + said.text for number, (prompt, said, _) in found.items()}
    return texts, sum(len(said.token_ids) for _, said, _ in found.values()), times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=("smolvlm-256m", "tiny"), default="smolvlm-256m")
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--clients", type=int, default=16)
    arguments = parser.parse_args()
    clients = arguments.clients
    with TemporaryDirectory() as folder:
        if arguments.model == "tiny":
            monitor = made_up_monitor(tiny.save(Path(folder, "tiny"), "qwen3_vl"), layers=[1, 4])
        else:
            layers = list(range(20, 26))
            monitor = made_up_monitor(SMOLVLM, layers=layers, max_image_tokens=64, **SCRIPT)
        with command(monitor, Path(folder), clients) as (process, url):
            texts, memory, served = asyncio.run(load(process, url, clients, arguments.seconds))
        expected, tokens, alone = engine_alone(monitor, len(texts), clients)

    odd = [text for number, text in texts.items() if text not in (None, expected[number])]
    print(f"{len(texts)} requests, {tokens} tokens, {len(set(expected.values()))} distinct replies")
    print(f"lost: {list(texts.values()).count(None)}")
    print(f"unlike the engine's own reply: {len(odd)}")
    print(f"of those, another request's: {len(set(odd) & set(expected.values()))}")
    print("MB by fifth of the run:", *(round(part.mean()) for part in np.array_split(memory, 5)))
    for clock, ours, theirs in zip(("CPU", "wall"), served, alone, strict=True):
        rates = f"served {tokens / ours:.1f}, alone {tokens / theirs:.1f}"
        print(f"tokens a second of {clock} time: {rates}, ratio {theirs / ours:.2f}")


if __name__ == "__main__":
    main()
