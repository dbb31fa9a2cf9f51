"""Each feature through each way of calling it, on small and large input, in CPU seconds.

python -m benchmarks.interfaces [python|commands|http|workflow|adapters…]

The model is tiny, so nearly all of the time is blink's own.
"""

import json
import sys
import time
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np

import blink
from benchmarks.measure import process_cost
from benchmarks.service import command
from tests import tiny
from tests.models.test_adapters import train
from tests.service.serving import as_url, made_up_monitor, messages, picture
from tests.stats.planted import paper_sized
from tests.workflow.harness import new_study

LAYERS = [3, 7]
QUESTIONS, TOKENS, ROWS = (1, 200), (64, 8000), (1, 10)


def say(what, sizes, cost):
    print(f"{what:<44}", *(f"{size:>6}: {cost(size):>6.2f}" for size in sizes), flush=True)


def in_process(work):
    def cost(size):
        began = time.process_time()
        work(size)
        return time.process_time() - began

    return cost


def response(tokens):
    return f"<think>{'x' * tokens}</think>A"


def features(times):
    """That many times the paper's 2,375 rows, as a file."""
    if not (path := Path(f"features-{times}.parquet")).exists():
        paper_sized(np.random.default_rng(0), times).write_parquet(path)
    return path


def python(weights, monitor):
    def traces(tracer, count):
        asked = [{"images": picture(n), "question": f"Which, at {n}?"} for n in range(count)]
        return [trace.signals for trace in tracer.trace_many(asked)]

    def read(tokens):
        return tracer.trace(picture(0), "Which?", response=response(tokens))

    for name, settings in {"boost": {"by": "hold"}, "look_again": {}, "": None}.items():
        tracer = blink.Tracer(weights, layers=LAYERS, **{name: settings} if name else {})
        traces(tracer, 1)
        say(f"trace_many, questions {name}", QUESTIONS, in_process(partial(traces, tracer)))
    say("a given response, tokens", TOKENS, in_process(lambda tokens: read(tokens).signals))
    say("and its page", TOKENS, in_process(lambda tokens: read(tokens).save("page.html")))
    asking = in_process(lambda n: monitor.ask([picture(k) for k in range(n)], ["Which?"] * n))
    asking(1)
    say("Monitor.ask, questions", QUESTIONS, asking)
    list(map(features, ROWS))
    comparing = in_process(lambda times: blink.compare(features(times), baseline="model-0"))
    say("compare, × 2,375 rows", ROWS, comparing)


def commands(weights, monitor):
    def run(*words):
        program = Path(sys.executable).with_name("blink")
        return process_cost([program, *map(str, words)], capture_output=True)[0]

    def check(rows):
        items = ({"id": n, "image": "0.png", "question": f"{n}?", "answer": 1} for n in range(rows))
        Path("items.jsonl").write_text("\n".join(map(json.dumps, items)))
        return run("check", "items.jsonl")

    def trace(tokens):
        given = ["--response", response(tokens), "--page", "page.html", "--layers", *LAYERS]
        return run("trace", weights, "0.png", "Which?", *given)

    Path("0.png").write_bytes(picture(0))
    monitor.save("monitor.json")
    say("blink trace with a page, tokens", TOKENS, trace)
    say("blink ask, questions", [1], lambda _: run("ask", "monitor.json", "0.png", "Which?"))
    say("blink doctor", [1], lambda _: run("doctor", weights))
    say("blink check, rows", (10, 100_000), check)
    analyze = partial(run, "analyze", "--baseline", "model-0", "--out")
    say("blink analyze, × 2,375 rows", ROWS, lambda times: analyze(times, features(times)))


def http(weights, monitor):
    """One request after another, so nothing is batched. The time is the service's."""

    def cost(route, bodies):
        began = sum(process.cpu_times()[:2])
        for body in bodies:
            client.post(route, json=body).raise_for_status()
        return sum(process.cpu_times()[:2]) - began

    def chat(count):
        return cost("/v1/chat/completions", ({"messages": messages(n)} for n in range(count)))

    def trace(tokens):
        body = {"images": [as_url(picture(0))], "question": "Which?", "response": response(tokens)}
        return cost("/v1/traces", [body])

    with command(monitor, Path(), 16) as (process, url):
        client = httpx.Client(base_url=url, timeout=None, trust_env=False)
        say("/v1/chat/completions, questions", QUESTIONS, chat)
        say("/v1/traces, tokens", TOKENS, trace)


def _study(name, weights, items, **conditions):
    study = new_study(Path(name).absolute())
    study.add_model("base", weights, layers=LAYERS, reasoning="prompted", reasoning_tokens=32)
    study.add_dataset("a", items)
    chosen = {"models": ["base", *conditions], "datasets": ["a"]}
    study.configure(
        study=chosen | ({"baseline": "base"} if conditions else {}),
        models={name: {"extends": "base", **own} for name, own in conditions.items()},
    )
    return study


def _run(study):
    words, environment = study.command()
    return process_cost(words, env=environment, capture_output=True)[0]


def workflow(weights, monitor):
    def rollouts(items):
        study = _study(f"rollouts-{items}", weights, items)
        study.configure(models={"base": {"reasoning": "native", "reasoning_tokens": 256}})
        study.configure(generation={"max_tokens": 512})
        file = study.folder / "data/a/items.jsonl"
        rows = (json.loads(row) | {"response": response(64)} for row in file.open())
        file.write_text("\n".join(map(json.dumps, list(rows))))
        return _run(study)

    changed = {"boost": {"boost": {"by": "hold"}}, "again": {"look_again": {}}}
    sizes = (8, 200)
    say("a study, items", sizes, lambda n: _run(_study(f"plain-{n}", weights, n)))
    say("of rollouts", sizes, rollouts)
    say("with two interventions", sizes, lambda n: _run(_study(f"{n}", weights, n, **changed)))


def adapters(weights, monitor):
    """A picture that is encoded again is also written again."""

    def encodings():
        return {(file, file.stat().st_mtime_ns) for file in study.results.glob("store/enc*/*/*")}

    for step in range(5):
        train(weights, Path(f"lora-{step}").absolute(), target_modules=["q_proj"], lora_alpha=step)
    tuned = {f"lora-{n}": {"checkpoint": str(Path(f"lora-{n}").absolute())} for n in range(5)}
    study = _study("adapters", weights, 8, **tuned)
    study.configure(study={"models": ["base"], "baseline": None})
    _run(study)
    first = encodings()
    study.configure(study={"models": ["base", *tuned], "baseline": "base"})
    _run(study)
    print(f"Pictures encoded: {len(first)} by the base, {len(encodings() - first)} by 5 adapters")


def main(*names):
    parts = {part.__name__: part for part in (python, commands, http, workflow, adapters)}
    with TemporaryDirectory() as folder, chdir(folder):
        weights = tiny.save(Path(folder, "weights"), "qwen3_vl")
        monitor = made_up_monitor(weights, layers=LAYERS)
        for name in names or parts:
            parts[name](weights, monitor)


if __name__ == "__main__":
    main(*sys.argv[1:])
