"""Generation on transformers, and `Tracer.trace`."""

from functools import partial

import numpy as np
import torch

from benchmarks import baselines
from benchmarks.measure import race
from benchmarks.shapes import picture, random_model
from blink.generation.draft import Draft
from blink.generation.engines.transformers import TransformersEngine
from blink.generation.settings import GenerationSettings
from blink.generation.uncertainty import entropy
from blink.tracer import Tracer
from tests.reference import prompt_for


def _sample(model, prompts, lengths):
    model.encoder.forget()
    drafts = [
        Draft(str(n), prompt, model.chat, GenerationSettings(max_tokens=int(length)))
        for n, (prompt, length) in enumerate(zip(prompts, lengths, strict=True))
    ]
    engine = TransformersEngine(model, GenerationSettings())
    return sum(len(draft.response().entropy) for draft in engine.run(drafts))


def _one_by_one(model, prompts, lengths, onednn=False):
    tokens = 0
    with baselines.stock(model, "sdpa", onednn=onednn) as network:
        for prompt, length in zip(prompts, lengths, strict=True):
            output = network.generate(
                **baselines.inputs_for(model, prompt),
                **{"do_sample": True, "temperature": 0.7, "top_p": 0.8, "top_k": 20},
                **{"min_new_tokens": int(length), "max_new_tokens": int(length)},
                output_scores=True,
                return_dict_in_generate=True,
            )
            tokens += len(entropy(torch.cat(output.scores).topk(20).values.cpu()))
    return tokens


def _same_tokens(runs, expected):
    if {run.result for run in runs.values()} != {expected}:
        raise SystemExit("The contenders generated different numbers of tokens.")


def generation(folder, shape, items=16, tokens=256, visual=64, **settings):
    model = random_model(shape, folder, whole=True, **settings)
    model.chat.eos_ids = []  # Each response runs to its given length.
    prompts = [prompt_for(model, pictures=[picture(model, visual, seed)]) for seed in range(items)]
    lengths = np.random.default_rng(0).permutation(np.geomspace(1, 12, items))
    lengths = np.rint(lengths * tokens / lengths.mean())
    one_by_one = partial(_one_by_one, model, prompts, lengths)
    contenders = {
        "blink": partial(_sample, model, prompts, lengths),
        **baselines.with_and_without_onednn(model, "generate", one_by_one),
    }
    title = (
        f"generation: {shape}, {items} items of {lengths.min():.0f} to {lengths.max():.0f} tokens"
    )
    _same_tokens(race(title, contenders), lengths.sum())


def trace(folder, shape, tokens=256, visual=64, rounds=2, **settings):
    """A warm `Tracer.trace`, with and without reliance."""
    model = random_model(shape, folder, whole=True, max_image_tokens=visual, **settings)
    model.network.save_pretrained(folder)
    limits = model.chat.settings.model_dump(include={"layers", "max_image_tokens", "dtype"})
    shown = (picture(model, visual, seed) for seed in range(3 * rounds))
    tracer = Tracer(folder, max_tokens=tokens, **limits)
    tracer.chat.eos_ids = []

    def tracing(reliance):
        tracer.reliance = reliance
        return len(tracer.trace(next(shown).image, prompt="What is shown?").v)

    def alone():
        with tracer.model() as own:
            return _sample(own, [prompt_for(own, pictures=[next(shown)])], [tokens])

    contenders = {"blink": partial(tracing, True), "without reliance": partial(tracing, False)}
    contenders["generation alone"] = alone
    _same_tokens(race(f"Tracer.trace: {shape}, {tokens} tokens", contenders, rounds), tokens)
