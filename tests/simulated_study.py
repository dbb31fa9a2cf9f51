"""A made-up study in the real formats, for tests and benchmarks. No model is involved.

Planted: wrong answers have higher entropy and less visual attention; the image's weight falls to
`kept` of itself over the reasoning; layer PEAK_LAYER finds the evidence best; hiding the evidence
costs more than hiding other tokens; and direct reads end at the `late` cut.
"""

from io import BytesIO
from types import SimpleNamespace

import numpy as np
from PIL import Image, ImageDraw

from blink.attention.schema import ATTENTION, BLINDFOLD, CALIBRATION, RECENT_KEYS, TIME_BINS
from blink.data.evidence import evidence_mask
from blink.data.schema import BOXES, ITEMS, PROMPTS
from blink.files import digest
from blink.generation.schema import GENERATIONS
from blink.grading.schema import GRADES
from blink.results.layout import StudyFiles
from blink.workflow.stages.features import cell_features, combine
from blink.workflow.stages.layers import select_layers

LAYER_COUNT, PEAK_LAYER = 12, 7
CALIBRATION_SET = "calibration"
PLANTED_DROPS = {
    **{"start": 1.5, "early": 0.8, "mid": 0.4, "late": 0, "end_think": 0, "ans_start": 0},
    **{"blind": 3.0, "evidence": 2.0, "control": 0.2},
}
_WORDS = np.array([f" {word}" for word in ("the", "bar", "is", "taller", "than", "so", "axis")])
_ANSWER = ["</think>", "It", " is", " 7", "<eos>"]


def attention_masses(image_weight, visual_tokens=64, text=(4, 40), recency=20.0, reach=8.0):
    """The per-token ATTENTION columns of a head that ignores content.

    A key at distance d weighs 1 + recency·exp(−d / reach), a visual one `image_weight[t]` times
    that, and the first token is a sink. `text` counts the tokens before and after the image.
    """
    first_visual = 1 + text[0]
    stop_visual = first_visual + visual_tokens
    prompt = stop_visual + text[1]
    keys = prompt + np.arange(len(image_weight))
    running = np.cumsum(np.r_[0, 1 + recency * np.exp(-np.arange(keys[-1]) / reach)])

    def mass(low, high):
        return running[keys - np.minimum(low, high)] - running[keys - high]

    first_recent = np.maximum(keys - RECENT_KEYS, 1)
    near_image = mass(np.maximum(first_recent, first_visual), stop_visual)
    weights = {
        "first": np.full(len(keys), 200.0),
        "image": image_weight * mass(first_visual, stop_visual),
        "text": mass(1, first_visual) + mass(stop_visual, prompt),
        "response": mass(prompt, keys),
    }
    total = sum(weights.values())
    weights["recent"] = mass(first_recent, keys) + (image_weight - 1) * near_image
    weights["recent_image"] = image_weight * near_image
    return {
        "prompt_length": prompt,
        "visual_index": np.arange(first_visual, stop_visual, dtype=np.int32),
        **{name: (weight / total).astype(np.float32) for name, weight in weights.items()},
    }


def grid_tokens(side):
    y, x = np.divmod(np.arange(side * side), side)
    rects = np.stack([x, y, x + 1, y + 1], axis=1) / side
    return {"rects": rects.astype(np.float32).ravel(), "rect_picture": np.zeros(side**2, np.int32)}


def simulate_trace(
    rng, tokens, boxes=None, *, correct=True, kept=0.25, side=8, truncated=False, **head
):
    """A GENERATIONS row and its ATTENTION row, without ids. `head` goes to attention_masses."""
    reasoning = tokens if truncated else tokens - len(_ANSWER)
    answer = [-1, -1] if truncated else [reasoning + 1, tokens - 2]
    marks = [(reasoning - 1) * fifths // 5 for fifths in (0, 2, 3, 4, 5)]
    positions = np.array(marks + answer, np.int32)
    weight = kept ** np.minimum(np.arange(tokens) / reasoning, 1)
    weight = weight * rng.lognormal(rng.normal(0 if correct else -0.3, 0.3), 0.3, tokens)
    attention = attention_masses(weight, side**2, **head) | grid_tokens(side)

    mask = evidence_mask(attention["rects"], attention["rect_picture"], boxes or ())

    def maps(masses):
        spread = rng.lognormal(0, 0.5, (len(masses), side**2)) * (1 + 2 * mask)
        return (spread * (masses / spread.sum(axis=1))[:, None]).astype(np.float32).ravel()

    edges = np.linspace(0, tokens, min(TIME_BINS, tokens) + 1).astype(np.int32)
    attention |= {
        "skipped": None,
        "position_maps": maps(np.where(positions >= 0, attention["image"][positions], np.nan)),
        "bin_edges": edges,
        "bin_maps": maps(np.add.reduceat(attention["image"], edges[:-1]) / np.diff(edges)),
    }
    level = rng.lognormal(-1 if correct else -0.7, 0.3)
    entropy = np.minimum(rng.exponential(level, tokens), 4.3).astype(np.float32)
    words = rng.integers(len(_WORDS), size=tokens, dtype=np.int32)
    pieces = _WORDS[words[:reasoning]].tolist()
    generation = {
        "skipped": None,
        "prompt_token_ids": np.zeros(attention["prompt_length"], np.int32),
        "token_ids": words,
        "pieces": pieces + ([] if truncated else _ANSWER),
        "entropy": entropy,
        "logprob": -entropy / 2,
        "margin": np.exp(-entropy),
        "positions": positions,
        "reasoning_text": "".join(pieces),
        "answer_text": "" if truncated else "It is 7",
        "termination": "max_tokens" if truncated else "normal_stop",
        "think_end_found": not truncated,
        "parser_mode": "inline_think_tags",
        "budget_reached": False,
    }
    return generation, attention


def simulate_study(
    results,
    models=("model-a",),
    datasets=("charts", "tables"),
    items=40,
    *,
    tokens=(80, 200),
    kept=0.25,
    side=8,
    unboxed=(),
    blindfold=12,
    text="",
    seed=0,
):
    """Write results/<study>/ up to features.parquet, and return that folder.

    Lengths are log-uniform within `tokens`, and a picture is `side`² tokens. Data sets named in
    `unboxed` have no boxes. The first `blindfold` items of a cell are blindfolded. Item 3 of every
    50 is skipped, and item 5 of every 20 is truncated. `text` is put in every question, response
    and answer.
    """
    rng = np.random.default_rng(seed)
    design = SimpleNamespace(tokens=tokens, kept=kept, side=side, blindfold=blindfold, text=text)
    samples = {
        name: _write_dataset(results, name, items, name not in unboxed, text, rng)
        for name in (*datasets, CALIBRATION_SET)
    }
    for model in models:
        _write_calibration(results, model, samples[CALIBRATION_SET], side, rng)
        for dataset in datasets:
            _write_cell(results, model, dataset, samples[dataset], design, rng)
    files = StudyFiles(results)
    combine([files.cell(m, d) for m in models for d in datasets], files.features)
    return results


def _write_dataset(results, name, count, boxed, text, rng):
    charts = [_write_chart(results / "pictures", rng) for _ in range((count + 1) // 2)]
    rows = []
    for index in range(count):
        picture, box = charts[index // 2]
        question = f"How tall is the red bar? ({index}){text}"
        rows.append(
            {
                "id": f"{name}-{index}",
                "item": f"{name}-{index}",
                "prompt_key": digest([question, picture]),
                "texts": ["", question],
                "pictures": [picture],
                "question": question,
                "answer": f"7{text}",
                "category": "bars",
                "group": f"{name}-figure-{index // 2}",
                "boxes": [box] if boxed else None,
                "labelled_by": "simulation",
            }
        )
    folder = results / "datasets" / name
    PROMPTS.write(folder / "prompts.parquet", rows)
    ITEMS.write(folder / "items.parquet", rows)
    BOXES.write(folder / "boxes.parquet", rows if boxed else [])
    return rows


def _write_chart(folder, rng):
    picture = Image.new("P", (320, 240), "white")
    tops, red = rng.integers(20, 180, 5).tolist(), int(rng.integers(5))
    for bar, top in enumerate(tops):
        corners = (20 + 58 * bar, top, 64 + 58 * bar, 220)
        ImageDraw.Draw(picture).rectangle(corners, "firebrick" if bar == red else "steelblue")
    picture.save(data := BytesIO(), "PNG", compress_level=1)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / (name := digest(data.getvalue()))).write_bytes(data.getvalue())
    box = {"x0": (20 + 58 * red) / 320, "x1": (64 + 58 * red) / 320, "y0": tops[red] / 240}
    return name, {"picture": 0, **box, "y1": 220 / 240}


def _keys(item):
    return {"id": item["id"], "prompt_key": item["prompt_key"]}


def _write_calibration(results, model, sample, side, rng):
    grid = grid_tokens(side)
    focus = 1.5 * np.exp(-0.5 * ((np.arange(LAYER_COUNT) - PEAK_LAYER) / 1.5) ** 2)

    def row(item):
        mask = evidence_mask(grid["rects"], grid["rect_picture"], item["boxes"])
        maps = rng.lognormal(focus[:, None] * mask) / side**2 / 10
        return _keys(item) | grid | {"layer_maps": maps.astype(np.float32).ravel()}

    cell = StudyFiles(results).cell(model, CALIBRATION_SET)
    CALIBRATION.write(cell.table("calibration"), map(row, sample))
    select_layers(cell, None, 6)


def _simulate_item(index, item, design, rng):
    """The item's rows of GENERATIONS, ATTENTION, GRADES and BLINDFOLD."""
    grade = {"id": item["id"], "answer": item["answer"]}
    if index % 50 == 3:
        skipped = _keys(item) | {"skipped": "The picture is too narrow for the model."}
        return skipped, skipped, grade, skipped
    truncated = index % 20 == 5
    correct = bool(rng.random() < 0.7) and not truncated
    length = design.tokens[1] if truncated else round(np.exp(rng.uniform(*np.log(design.tokens))))
    looks = {"correct": correct, "kept": design.kept, "side": design.side, "truncated": truncated}
    generation, attention = simulate_trace(rng, length, item["boxes"], **looks)
    generation["pieces"][1] += design.text
    extracted = None if truncated else f"{7 if correct else 8}{design.text}"
    grade |= {"overruled": False, "parsed": not truncated, "response_key": digest(index)}
    grade |= {"answer_tail": generation["answer_text"] + design.text}
    for rule in ("", "_robust", "_paper"):
        grade |= {f"correct{rule}": correct, f"extracted{rule}": extracted}
    hidden = {"skipped": "The response has no answer."}
    if not truncated:
        hidden = {"seeing": np.full(3, -0.2, np.float32)}
        for condition, drop in PLANTED_DROPS.items():
            if item["boxes"] or condition not in ("evidence", "control"):
                lost = drop * rng.lognormal(-0.08, 0.4) / 3 + rng.normal(0, 0.01, 3)
                hidden[condition] = (hidden["seeing"] - lost).astype(np.float32)
    return _keys(item) | generation, _keys(item) | attention, grade, _keys(item) | hidden


def _write_cell(results, model, dataset, sample, design, rng):
    rows = [_simulate_item(index, item, design, rng) for index, item in enumerate(sample)]
    generations, attention, grades, hidden = zip(*rows, strict=True)
    cell = StudyFiles(results).cell(model, dataset)
    setup = {"checkpoint": f"simulated/{model}", "revision": None, "layers": list(range(4, 10))}
    provenance = setup | {"engine": "simulation", "reasoning": "native", "dtype": "float32"}
    provenance |= {"device": "cpu", "libraries": {}, "settings": {}, "setup": setup}
    GENERATIONS.write(cell.table("generations"), generations, provenance)
    ATTENTION.write(cell.table("attention"), attention, provenance)
    GRADES.write(cell.table("grades"), grades, {"rule": "robust"})
    if design.blindfold:
        BLINDFOLD.write(cell.table("blindfold"), hidden[: design.blindfold])
    cell_features(cell, ["blindfold"] if design.blindfold else [], [])
