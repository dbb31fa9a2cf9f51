"""Which engine runs."""

from importlib.util import find_spec

from blink.errors import BlinkError
from blink.generation.draft import Engine
from blink.generation.settings import GenerationSettings
from blink.models.chat import Chat
from blink.models.devices import placement
from blink.models.loading import check_weights


def resolve(chat: Chat, settings: GenerationSettings) -> str:
    installed = find_spec("vllm") is not None
    if settings.engine == "vllm" and not installed:
        raise BlinkError("`engine: vllm` needs vLLM: run `pip install -e '.[vllm]'`.")
    if settings.engine != "auto":
        return settings.engine
    return "vllm" if installed and placement(chat.settings)[0] == "cuda" else "transformers"


def start(name: str, chat: Chat, settings: GenerationSettings, most_pictures: int) -> Engine:
    """`most_pictures` is the most that any one prompt shows."""
    if name != "transformers":  # That one checks as it loads.
        check_weights(chat)
    if name == "vllm":
        from blink.generation.engines.vllm import VllmEngine

        return VllmEngine(chat, settings, most_pictures)
    if name == "server":
        from blink.generation.engines.server import ServerEngine

        return ServerEngine(chat, settings)
    from blink.generation.engines.transformers import TransformersEngine
    from blink.models.model import Model

    return TransformersEngine(Model.load(chat), settings)
