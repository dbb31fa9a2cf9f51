"""Generation on transformers, and `Tracer.trace`."""

from functools import partial

import numpy as np
import torch

from benchmarks import baselines
from benchmarks.attention import agree
from benchmarks.measure import race
from benchmarks.shapes import picture, random_model
from blink.attention.replay import replay
from blink.cli import main
from blink.generation.draft import Draft
from blink.generation.engines.transformers import TransformersEngine
from blink.generation.settings import GenerationSettings
from blink.generation.uncertainty import entropy
from blink.tracer import Tracer
from tests.reference import prompt_for


def _drafts(model, prompts, lengths, layers=()):
    model.encoder.forget()
    drafts = [
        Draft(str(n), prompt, model.chat, GenerationSettings(max_tokens=int(length)))
        for n, (prompt, length) in enumerate(zip(prompts, lengths, strict=True))
    ]
    return list(TransformersEngine(model, GenerationSettings(), layers).run(drafts))


def _sample(model, prompts, lengths):
    return sum(len(draft.response().entropy) for draft in _drafts(model, prompts, lengths))


def _one_by_one(model, prompts, lengths):
    with baselines.stock(model, "sdpa") as network:
        return sum(
            len(entropy(_generate(network, baselines.inputs_for(model, prompt), length)[0]))
            for prompt, length in zip(prompts, lengths, strict=True)
        )


def _batched(model, prompts, lengths):
    """One padded batch. `generate` runs every row until the longest has ended."""
    inputs = model.chat.processor(
        text=[prompt.text for prompt in prompts],
        images=[[picture.image for picture in prompt.pictures] for prompt in prompts],
        **{"padding": True, "padding_side": "left", "return_tensors": "pt"},
        **model.chat.size_limit,
    ).to(model.network.device)
    with baselines.stock(model, "sdpa") as network:
        best = _generate(network, inputs, max(lengths))
    return sum(len(entropy(rows[: int(n)])) for rows, n in zip(best, lengths, strict=True))


def _generate(network, inputs, length):
    """The 20 best log-probabilities, (rows, tokens, 20)."""
    output = network.generate(
        **inputs,
        **{"do_sample": True, "temperature": 0.7, "top_p": 0.8, "top_k": 20},
        **{"min_new_tokens": int(length), "max_new_tokens": int(length)},
        output_logits=True,
        return_dict_in_generate=True,
    )
    return torch.stack([step.log_softmax(-1).topk(20).values for step in output.logits], 1).cpu()


def _same_tokens(runs, expected):
    if {run.result for run in runs.values()} != {expected}:
        raise SystemExit("The contenders generated different numbers of tokens.")


def _work(folder, shape, items, tokens, visual, settings):
    """A model, and prompts whose responses run to lengths that average `tokens`."""
    model = random_model(shape, folder, whole=True, **settings)
    model.chat.eos_ids = []
    prompts = [prompt_for(model, pictures=[picture(model, visual, seed)]) for seed in range(items)]
    lengths = np.random.default_rng(0).permutation(np.geomspace(1, 12, items))
    lengths = np.rint(lengths * tokens / lengths.mean())
    _sample(model, prompts[:2], [2] * len(prompts[:2]))  # warms up
    title = f"{shape}, {items} items of {lengths.min():.0f} to {lengths.max():.0f} tokens"
    return (model, prompts, lengths), title


def generation(folder, shape, items=16, tokens=256, visual=64, singly=True, **settings):
    work, title = _work(folder, shape, items, tokens, visual, settings)
    contenders = {"blink": partial(_sample, *work), "batched generate": partial(_batched, *work)}
    if singly:
        contenders["generate"] = partial(_one_by_one, *work)
    _same_tokens(race(f"generation: {title}", contenders), work[2].sum())


def decoding(folder, shape, items=16, tokens=256, visual=64, rounds=2, **settings):
    """Generation that reads attention as it goes, beside generation alone."""
    work, title = _work(folder, shape, items, tokens, visual, settings)
    model, layers = work[0], work[0].chat.settings.layers

    def reading():
        drafts = _drafts(*work, layers)
        return drafts, [draft.reader.attention([0], every_token=False) for draft in drafts]

    contenders = {"blink": reading, "generation alone": partial(_sample, *work)}
    drafts, read = race(f"reading while decoding: {title}", contenders, rounds)["blink"].result
    replayed = replay(model, drafts[-1].prompt, drafts[-1].token_ids, [0], layers)
    agree(model, read[-1].image, replayed.image)


def trace(folder, shape, tokens=256, visual=64, rounds=2, reliance=True, **settings):
    """A warm `Tracer.trace`. `Monitor.ask` is one without reliance, unless its monitor uses it."""
    model = random_model(shape, folder, whole=True, max_image_tokens=visual, **settings)
    model.network.save_pretrained(folder)
    limits = model.chat.settings.model_dump(include={"layers", "max_image_tokens", "dtype"})
    shown = (picture(model, visual, seed) for seed in range(2 * rounds + 1))
    tracer = Tracer(folder, max_tokens=tokens, reliance=reliance, **limits)
    tracer.chat.eos_ids = []
    tracer.trace(next(shown).image, prompt="What is shown?", response="It warms up.")

    def tracing():
        trace = tracer.trace(next(shown).image, prompt="What is shown?")
        return trace.signals and len(trace.v)

    def alone():
        with tracer.model() as own:
            return _sample(own, [prompt_for(own, pictures=[next(shown)])], [tokens])

    title = f"Tracer.trace: {shape}, {tokens} tokens, {'with' if reliance else 'without'} reliance"
    _same_tokens(race(title, {"blink": tracing, "generation alone": alone}, rounds), tokens)


def doctor(folder, shape, **settings):
    """Not a race: every model step at a real shape, checked against transformers' own."""
    random_model(shape, folder, whole=True, **settings).given.save_pretrained(folder)
    print(f"\nblink doctor: {shape}", flush=True)
    if main(["doctor", str(folder), "--engine", "transformers"]):
        raise SystemExit(1)
