"""Generation on transformers, and `Monitor.ask`."""

from functools import partial

import numpy as np
import torch

from benchmarks import baselines
from benchmarks.measure import race
from benchmarks.shapes import picture, random_model
from blink.data.prompts import build_prompt
from blink.generation.draft import Draft
from blink.generation.engines.transformers import TransformersEngine
from blink.generation.settings import GenerationSettings
from blink.generation.uncertainty import entropy
from blink.models.checkpoint import fetch
from tests.reference import prompt_for


def _sample(model, prompts, lengths):
    model.encoder.forget()
    drafts = [
        Draft(str(n), prompt, model.chat, GenerationSettings(max_tokens=int(length)))
        for n, (prompt, length) in enumerate(zip(prompts, lengths, strict=True))
    ]
    engine = TransformersEngine(model, GenerationSettings())
    return sum(len(draft.row()["entropy"]) for draft in engine.run(drafts))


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


def ask(folder, shape, tokens=256, visual=64, rounds=2, **settings):
    """Unlike the rest, this needs the analysis libraries too."""
    import polars as pl

    from blink.monitor.monitor import Monitor

    model = random_model(shape, folder, whole=True, max_image_tokens=visual, **settings)
    model.network.save_pretrained(folder)
    rng = np.random.default_rng(0)
    columns = {name: rng.random(200) for name in ("h_full", "v_thinking_auc")}
    signals = pl.DataFrame(columns | {"correct": rng.random(200) > columns["h_full"]})
    chosen = model.chat.settings
    setup = {"checkpoint": str(folder), "revision": fetch(str(folder), None).revision}
    setup |= {"model": chosen.response_settings(), "layers": chosen.layers}
    setup |= {"generation": GenerationSettings(max_tokens=tokens).sampling()}
    monitor = Monitor(
        Monitor.fit(signals).record.model_copy(update={"setup": setup, "templates": {}})
    )
    shown = iter([picture(model, visual, seed) for seed in range(2 * rounds)])

    def asking():
        reading = monitor.ask(next(shown).image, "What is shown?").reading
        return len(reading.generation["token_ids"])

    def alone():
        prompt = model.chat.prompt(build_prompt("What is shown?", 1).texts, [next(shown)])
        return _sample(model, [prompt], [tokens])

    monitor.ask([], [])  # Loads the model, which both sides then use.
    model = monitor._session.model
    model.chat.eos_ids = []
    contenders = {"blink": asking, "generation alone": alone}
    _same_tokens(race(f"Monitor.ask: {shape}, {tokens} tokens", contenders, rounds), tokens)
