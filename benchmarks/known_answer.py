"""A comparison whose answer is known: `python -m benchmarks.known_answer FOLDER`.

It fine-tunes SmolVLM-256M with LoRA, twice, to write <think>…</think> on the built-in tasks'
figures. `sighted` sees each question's own picture. `shuffled` sees another, so it can only learn
to ignore them. The folder then holds both adapters, and a study that compares them on new figures.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from random import Random

import torch
import yaml
from peft import LoraConfig, get_peft_model
from PIL import Image
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForImageTextToText

from blink.data.tasks.canvas import Canvas
from blink.data.tasks.charts import numbered_bars
from blink.data.tasks.signs import scattered_signs
from blink.models.chat import Chat, Picture
from blink.models.checkpoint import fetch
from blink.models.settings import ModelSettings

BASE = "HuggingFaceTB/SmolVLM-256M-Instruct"
MODEL = {"reasoning": "native", "max_image_tokens": 64, "layers": [20, 21, 22, 23, 24, 25]}
STUDY = {
    "study": {
        "name": "known_answer",
        "models": ["sighted", "shuffled"],
        "baseline": "sighted",
        "datasets": ["find_label"],
        "calibration": "few",
    },
    "models": {name: {"checkpoint": name, **MODEL} for name in ("sighted", "shuffled")},
    "datasets": {"find_label": {"samples": 48}, "few": {"source": "find_label", "samples": 4}},
    "prompts": {"layout": "{question}{choices}"},
    "generation": {"max_tokens": 48, "batch_size": 48},
    "verify": {"samples": 1},
}


@dataclass(frozen=True)
class Example:
    figure: int
    prompt: list[int]
    reply: list[int]


def draw(index: int) -> tuple[Canvas, list[tuple[str, str, str]]]:
    """A figure, with each question that it answers, a thought, and the answer."""
    rng = Random(f"training {index}")
    if index % 3 == 2:
        canvas, values, _ = numbered_bars(rng)
        thought = "I need the bar for {}. The number above it is {}."
        return canvas, [
            (f"What is the value for {name}?", thought.format(name, value), str(value))
            for name, value in values.items()
        ]
    canvas, signs = scattered_signs(rng)
    asked = []
    for colour, word, number, _ in signs:
        for sign, seen in [
            (f"{colour} sign", f"says {word}"),
            (f"sign that says {word}", f"is {colour}"),
        ]:
            thought = f"I need the {sign}. It {seen}, and its number is {number}."
            asked.append((f"What number is on the {sign}?", thought, number))
    return canvas, asked


@torch.no_grad()
def prepare(chat: Chat, network, figures: int) -> tuple[torch.Tensor, list[Example]]:
    """The vision tower is not trained, so each figure is encoded once."""
    features, examples = [], []
    for index in range(figures):
        canvas, asked = draw(index)
        picture = Picture(str(index), Image.open(BytesIO(canvas.png())))
        for question, thought, answer in asked:
            prompt = chat.prompt(["", question], [picture])
            reply = chat.encode(f" <think>{thought}</think>{answer}<end_of_utterance>")
            examples.append(Example(index, prompt.ids, reply))
        pixels = {name: value.to(network.device) for name, value in prompt.pixels.items()}
        features += network.model.get_image_features(**pixels, return_dict=True).pooler_output
    return torch.stack(features), examples


def batches(examples: list[Example], size: int) -> Iterator[list[Example]]:
    rng = Random(0)
    while True:
        order = rng.sample(examples, len(examples))
        yield from (order[at : at + size] for at in range(0, len(order) - size + 1, size))


def loss_of(network, batch: list[Example], features: torch.Tensor) -> torch.Tensor:
    """On the replies alone. The padding follows them, so it needs no mask."""
    ids = pad_sequence([torch.tensor(e.prompt + e.reply) for e in batch], batch_first=True)
    ids, places = ids.to(network.device), torch.arange(ids.shape[1] - 1) + 1
    replying = torch.stack(
        [(places >= len(e.prompt)) & (places < len(e.prompt + e.reply)) for e in batch]
    )
    embedded = network.get_input_embeddings()(ids)
    embedded[ids == network.config.image_token_id] = features.flatten(0, 1)
    output = network.get_decoder()(inputs_embeds=embedded[:, :-1], use_cache=False)
    logits = network.lm_head(output.last_hidden_state[replying])
    return torch.nn.functional.cross_entropy(logits, ids[:, 1:][replying])


def train(network, features, examples, steps: int, shuffled: bool, folder: Path) -> None:
    torch.manual_seed(0)
    lora = LoraConfig(r=8, lora_alpha=16, target_modules=r".*text_model.*\.(q|k|v|o|down)_proj")
    tuned, rng = get_peft_model(network, lora), Random(0)
    optimiser = torch.optim.AdamW([w for w in tuned.parameters() if w.requires_grad], lr=1.5e-3)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.1, steps)
    for step, batch in zip(range(1, steps + 1), batches(examples, 3), strict=False):
        offsets = [rng.randrange(1, len(features)) if shuffled else 0 for _ in batch]
        shown = [(e.figure + by) % len(features) for e, by in zip(batch, offsets, strict=True)]
        loss = loss_of(network, batch, features[shown])
        loss.backward()
        torch.nn.utils.clip_grad_norm_(tuned.parameters(), 1)
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        print(f"{folder.name}: step {step} of {steps}, loss {loss.item():.3f}", flush=True)
    tuned.save_pretrained(folder)
    tuned.unload()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--figures", type=int, default=18)
    parser.add_argument("--steps", type=int, default=42)
    given = parser.parse_args()
    chat = Chat.load(fetch(BASE, None).folder(), ModelSettings(checkpoint=BASE, **MODEL))
    network = AutoModelForImageTextToText.from_pretrained(BASE, dtype=torch.float32)
    network.to("cuda" if torch.cuda.is_available() else "cpu")
    features, examples = prepare(chat, network, given.figures)
    for name in STUDY["models"]:
        train(network, features, examples, given.steps, name == "shuffled", given.folder / name)
    (given.folder / "study.yaml").write_text(yaml.safe_dump(STUDY, sort_keys=False))
    print(f"Now run: cd {given.folder} && blink run study.yaml")


if __name__ == "__main__":
    main()
