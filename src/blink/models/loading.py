"""Loading a checkpoint's weights into transformers' network."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import torch
from transformers import AutoModelForImageTextToText

from blink.errors import BlinkError
from blink.models.chat import Chat
from blink.models.devices import placement


def load_network(chat: Chat, layers: Sequence[int] | None = None) -> Any:
    """With `layers`, load only what reading them takes: no later layer and no LM head."""
    config = deepcopy(chat.config)
    if layers is not None:
        text = config.text_config
        check_layers(chat, layers)
        text.num_hidden_layers = max(layers) + 1
        if getattr(text, "layer_types", None):
            text.layer_types = text.layer_types[: text.num_hidden_layers]
    device, dtype = placement(chat.settings)
    network, report = AutoModelForImageTextToText.from_pretrained(
        chat.folder,
        config=config,
        dtype=getattr(torch, dtype),
        device_map="balanced" if device == "cuda" and chat.settings.devices > 1 else device,
        attn_implementation="sdpa",
        output_loading_info=True,
    )
    if missing := sorted(report["missing_keys"]):
        raise BlinkError(
            f"{chat.settings.checkpoint} lacks {len(missing)} weights, such as {missing[0]}. "
            "They would be random."
        )
    if layers is not None:
        del network.lm_head
    return network


def check_layers(chat: Chat, layers: Sequence[int]) -> None:
    depth = chat.config.text_config.num_hidden_layers
    if max(layers) >= depth:
        raise BlinkError(
            f"`layers` names layer {max(layers)}, but {chat.settings.checkpoint} has layers 0 to "
            f"{depth - 1}."
        )
