"""The reader, `calibrate` and a whole `attend` job, beside the baselines."""

from dataclasses import asdict
from functools import partial

import numpy as np

from benchmarks import baselines
from benchmarks.measure import measure, race
from benchmarks.shapes import picture, random_model
from blink.attention import replay
from blink.attention.blindfold import blindfold
from blink.attention.reliance import reliance, score
from blink.attention.schema import ATTENTION, CUTS
from blink.data.schema import PROMPTS
from blink.generation.schema import GENERATIONS
from blink.generation.settings import GenerationSettings
from blink.models.chat import Chat
from blink.models.checkpoint import CHECKPOINT, fetch
from blink.models.model import Model
from blink.results.layout import StudyFiles
from blink.results.store import gather
from blink.workflow.stages.job import Job
from blink.workflow.stages.replays import attend
from tests.reference import item, made_up, made_up_response, prompt_for


def afresh(model, work, shown, *arguments):
    """Every contender pays for resizing and encoding the picture."""
    model.encoder.forget()
    return work(model, prompt_for(model, pictures=[shown]), *arguments)


def agree(model, found, expected):
    gap = np.abs(found - expected).max()
    print(f"largest difference in V from eager attention: {gap:.1e}")
    if not gap < (1e-5 if model.network.dtype.itemsize == 4 else 2e-2):
        raise SystemExit("blink and the baseline disagree.")


def reader(folder, shape, tokens=2048, visual=300, paper=False, peer=True, rounds=2, **settings):
    model = random_model(shape, folder, whole=paper, **settings)
    shown, layers = picture(model, visual), model.chat.settings.layers
    prompt = prompt_for(model, pictures=[shown])
    token_ids, positions = made_up(tokens)
    afresh(model, replay.replay, shown, *made_up(16), layers)  # warms up
    contenders = {
        "blink": partial(afresh, model, replay.replay, shown, *made_up(tokens), layers),
        "floor": partial(baselines.floor, model, prompt, token_ids[:-1], max(layers)),
    }
    if peer:
        contenders["peer"] = partial(baselines.peer, model, prompt, token_ids, layers)
    if paper:
        contenders["paper"] = partial(baselines.paper, model, prompt, token_ids, positions, layers)
    title = f"attention: {shape}, {prompt.visual.sum()} visual tokens, {tokens} generated"
    runs = race(title, contenders, rounds)
    found = runs["blink"].result.image
    if peer:
        agree(model, found, runs["peer"].result)
    if paper:
        agree(model, found[positions], runs["paper"].result)


def calibrate(folder, shape, visual=300, rounds=2, **settings):
    model = random_model(shape, folder, whole=True, **settings)
    prompt = prompt_for(model, pictures=[shown := picture(model, visual)])
    floor = partial(baselines.floor, model, prompt, [], model.depth - 1)
    contenders = {"blink": partial(afresh, model, replay.calibrate, shown)}
    contenders["floor"] = floor
    race(f"calibrate: {shape}, {prompt.visual.sum()} visual tokens, all layers", contenders, rounds)


def blindfolded(folder, shape, tokens=256, visual=64, rounds=2, **settings):
    """The blindfold and reliance, beside one whole bare pass for each of their conditions."""
    model = random_model(shape, folder, whole=True, **settings)
    prompt = prompt_for(model, pictures=[picture(model, visual)])
    token_ids, positions = made_up(tokens)
    sighted = score(model, prompt, token_ids).logprob  # It also encodes the picture, for both.

    def blink():
        blindfold(model, prompt, token_ids, positions, [], "seed")
        reliance(model, prompt, token_ids, sighted)

    def whole_passes():
        for _ in range(len(CUTS) + 2):
            model.run(model.inputs(prompt, token_ids[:-1]))
        score(model, prompt, token_ids)

    title = (
        f"blindfold and reliance: {shape}, {prompt.visual.sum()} visual tokens, {tokens} generated"
    )
    race(title, {"blink": blink, "whole passes": whole_passes}, rounds)


def memory(folder, shape, tokens=8192, visual=1024, **settings):
    model = random_model(shape, folder, whole=False, **settings | {"dtype": "bfloat16"})
    prompt = prompt_for(model, pictures=[picture(model, visual)])
    run = measure(
        partial(replay.replay, model, prompt, *made_up(tokens), model.chat.settings.layers)
    )
    weights = sum(weight.nbytes for weight in model.network.parameters()) / 1e9
    print(
        f"\nmemory: {shape}, bfloat16, {prompt.visual.sum()} visual tokens, {tokens} generated\n"
        f"{weights:.1f} GB of weights + {run.gigabytes:.1f} GB = {weights + run.gigabytes:.1f} GB, "
        f"in {run.seconds:.0f} s"
    )


def job(folder, shape, lengths=(90, 1400, 380, 3100, 700, 160, 2100, 520), **settings):
    """Responses of mixed lengths on four pictures, from Parquet to Parquet."""
    model = random_model(shape, folder, whole=False, max_image_tokens=520, **settings)
    limit = model.chat.size_limit
    shown = [picture(model, visual, seed) for seed, visual in enumerate([64, 192, 300, 520])]
    model.chat.size_limit = limit  # For a tiled model `picture` changes it, and a job has one.
    prompts = [prompt_for(model, pictures=[shown[n % 4]]) for n in range(len(lengths))]
    for each in shown:
        each.image.save(folder / each.key, "PNG")
    items, rows = [], []
    for n, (prompt, length) in enumerate(zip(prompts, lengths, strict=True)):
        names = {"id": str(n), "prompt_key": str(n)}
        response, positions = made_up_response(prompt, length)
        items.append(names | {"texts": item().texts, "pictures": [prompt.pictures[0].key]})
        rows.append(names | response.row() | {"positions": positions})
    chosen, cell = model.chat.settings, StudyFiles(folder / "results").cell("model", "items")
    stored = cell.table("generations")
    used = {"model": chosen.response_settings(), "generation": GenerationSettings().sampling()}
    GENERATIONS.write(stored, rows, {"checkpoint": shape, "revision": "0", "settings": used})
    PROMPTS.write(cell.dataset.prompts, items)
    cell.study.pictures.symlink_to(folder)
    model.network.config.tie_word_embeddings = True  # It has no LM head of its own.
    model.network.save_pretrained(folder)
    CHECKPOINT.write_json(cell.model.checkpoint, asdict(fetch(str(folder), None)))
    del model

    def blink():
        attend(Job(cell, chosen), chosen.layers, reliance_samples=0)
        gather(cell, ATTENTION, shards=1)
        return np.concatenate([row["image"] for row in ATTENTION.rows(cell.table("attention"))])

    def peer():
        model = Model.load(Chat.load(folder, chosen), chosen.layers)
        masses = [
            baselines.peer(model, prompt, row["token_ids"], chosen.layers)
            for prompt, row in zip(prompts, GENERATIONS.rows(stored), strict=True)
        ]
        ATTENTION.write(folder / "theirs", [{"image": mass} for mass in masses])
        return np.concatenate(masses)

    probe = Model.load(Chat.load(folder, chosen), [0])
    contenders = {"blink": blink, "peer": peer}
    title = f"attend job: {shape}, {len(lengths)} items, 4 pictures, {sum(lengths)} tokens"
    runs = race(title, contenders)
    agree(probe, runs["blink"].result, runs["peer"].result)
