"""Which engine runs."""

import gc
from collections.abc import Collection
from importlib.util import find_spec

import torch

from blink.errors import BlinkError
from blink.generation.draft import Engine
from blink.generation.settings import GenerationSettings
from blink.models.architecture import quantisation
from blink.models.chat import Chat
from blink.models.devices import placement
from blink.models.folders import adapter_in
from blink.models.loading import check_weights
from blink.models.model import Model


def resolve(chat: Chat, settings: GenerationSettings) -> str:
    if chat.settings.boost:
        settings.check_engine_for(chat.settings)
        return "transformers"
    if adapter_in(chat.folder):
        # vLLM leaves out an adapter that it is not told of, and the vision tower's part of any.
        if settings.engine in ("vllm", "server"):
            raise BlinkError(
                f"{chat.settings.checkpoint} has a LoRA adapter, which blink applies only on "
                "transformers. Set `engine: auto`, or merge the adapter into the weights."
            )
        return "transformers"
    installed = find_spec("vllm") is not None
    if settings.engine == "vllm" and not installed:
        raise BlinkError("`engine: vllm` needs vLLM: run `pip install -e '.[vllm]'`.")
    if settings.engine != "auto":
        return settings.engine
    return "vllm" if installed and placement(chat.settings)[0] == "cuda" else "transformers"


def start(
    name: str,
    chat: Chat,
    settings: GenerationSettings,
    most_pictures: int,
    layers: Collection[int] = (),
) -> Engine:
    """`most_pictures` is the most that any one prompt shows. transformers also reads `layers`."""
    if name != "transformers":  # That one checks as it loads.
        _check(chat)
    if name == "vllm":
        from blink.generation.engines.vllm import VllmEngine

        return VllmEngine(chat, settings, most_pictures)
    if name == "server":
        from blink.generation.engines.server import ServerEngine

        return ServerEngine(chat, settings)
    from blink.generation.engines.transformers import TransformersEngine

    return TransformersEngine(Model.load(chat), settings, layers)


def _check(chat: Chat) -> None:
    """Days of generation must not end in responses that cannot be replayed."""
    if chat.family and not quantisation(chat.config):
        check_weights(chat)
    else:
        Model.load(chat)
        gc.collect()
        torch.cuda.empty_cache()
