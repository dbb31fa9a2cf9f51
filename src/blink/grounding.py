"""A Tracer's grounding layers, calibrated on a built-in task and remembered."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from platformdirs import user_cache_path

from blink.attention.replay import calibrate
from blink.data.dataset import open_dataset
from blink.data.settings import DatasetSettings, PromptSettings
from blink.errors import BlinkError
from blink.files import digest
from blink.generation.request import Request
from blink.generation.settings import GenerationSettings
from blink.methods import METHODS
from blink.models.chat import Chat, Picture
from blink.models.checkpoint import Checkpoint
from blink.models.model import Model
from blink.progress import progress
from blink.signals.layers import GROUNDING_LAYERS, choose_layers
from blink.signals.schema import LAYERS

TASK = DatasetSettings(source="find_label", samples=20)
IMAGE_TOKENS = (256, 1024, 2048)
"""The size of the task's pictures for a model that has no limit set, which can mean thousands."""

# A model in training keeps its layers from step to step, so that its traces can be compared.
_IN_MEMORY: WeakKeyDictionary[Any, list[int]] = WeakKeyDictionary()


def grounding_layers(
    model: Model,
    weights: Checkpoint | None,
    generation: GenerationSettings,
    prompts: PromptSettings,
) -> list[int]:
    """Remembered in the user's cache folder or, for a model without `weights` on disk, with it."""
    if weights is None:
        if model.given not in _IN_MEMORY:
            _IN_MEMORY[model.given] = _calibrate(model, generation, prompts)["layers"]
        return _IN_MEMORY[model.given]
    untouched = model.chat.settings.without_intervention()
    seen = [untouched.forward_settings(), generation.system_prompt, prompts.model_dump()]
    key = digest([weights.revision, seen, METHODS["calibration"], TASK.model_dump()])
    path = user_cache_path("blink") / "layers" / f"{key}.json"
    with suppress(OSError, BlinkError):
        return LAYERS.read_json(path)["layers"]
    chosen = _calibrate(model, generation, prompts)
    with suppress(OSError):  # A home folder that cannot be written costs only time.
        LAYERS.write_json(path, chosen)
    return chosen["layers"]


def _calibrate(
    model: Model, generation: GenerationSettings, prompts: PromptSettings
) -> dict[str, Any]:
    chat, name = with_small_pictures(model.chat), model.chat.settings.checkpoint
    print(f"Choosing the layers of {name} on {TASK.samples} drawn pictures.", file=sys.stderr)
    maps, boxes = [], {}
    with open_dataset("find_label", TASK) as dataset, progress(name, len(dataset.items)) as count:
        files = {picture.key: Path(picture.path) for picture in dataset.pictures.values()}
        for row in dataset.rows(prompts):
            pictures = [Picture.read(files[key]) for key in row["pictures"]]
            prompt = Request(row["id"], row["texts"], pictures).prompt(chat, generation, lead=False)
            maps.append({"id": row["id"], "skipped": None} | calibrate(model, prompt))
            boxes[row["id"]] = row["boxes"]
            count.done += 1
    return choose_layers(name, maps, boxes, None, GROUNDING_LAYERS)


def with_small_pictures(chat: Chat) -> Chat:
    """The same chat if it has a limit of its own."""
    if chat.settings.max_image_tokens or not chat.family:
        return chat
    for tokens in IMAGE_TOKENS:
        with suppress(BlinkError):  # Its pictures cannot be that small.
            return chat.limited_to(tokens)
    return chat
