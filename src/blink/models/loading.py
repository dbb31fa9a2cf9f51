"""Loading a checkpoint's weights, all of them or none."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoModelForImageTextToText

from blink.errors import BlinkError
from blink.models.chat import Chat
from blink.models.devices import placement


def load_network(chat: Chat, layers: Sequence[int] | None = None) -> Any:
    """With `layers`, load only what reading them takes: no later layer and no LM head."""
    config = deepcopy(chat.config)
    if layers is not None:
        text = config.text_config
        text.num_hidden_layers = max(layers) + 1
        if getattr(text, "layer_types", None):
            text.layer_types = text.layer_types[: text.num_hidden_layers]
    device, dtype = placement(chat.settings)
    check_weights(chat)
    network = AutoModelForImageTextToText.from_pretrained(
        chat.folder,
        config=config,
        dtype=getattr(torch, dtype),
        device_map="balanced" if device == "cuda" and chat.settings.devices > 1 else device,
        attn_implementation="sdpa",
        # A linear layer in place of Conv3d, which takes seconds a picture with some cuDNNs.
        fusion_config={"patch_embeddings": True},
    )
    if layers is not None:
        del network.lm_head
    return network


def check_weights(chat: Chat) -> None:
    """Refuse files that do not hold exactly the whole network's weights.

    It loads onto the meta device, which takes no memory, so it can precede any engine.
    """
    name = chat.settings.checkpoint
    try:
        _, report = AutoModelForImageTextToText.from_pretrained(
            chat.folder,
            device_map="meta",
            use_kernels=False,
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
    except SafetensorError as error:
        raise BlinkError(
            f"A .safetensors file of {name} is damaged: {error}. Copy or download it again."
        ) from error
    if unused := sorted(report["unexpected_keys"]):
        raise BlinkError(
            f"{name} holds {len(unused)} weights that its architecture has no place for, such as "
            f"{unused[0]}. Without them it would be another model. Merge or dequantise them, or "
            "take them out of the .safetensors files if they play no part in generation."
        )
    if missing := sorted(report["missing_keys"]):
        raise BlinkError(
            f"{name} lacks {len(missing)} weights, such as {missing[0]}. They would be random."
        )
    for weight, saved, needed in sorted(report["mismatched_keys"]):
        raise BlinkError(
            f"In the .safetensors files of {name}, {weight} has the shape {tuple(saved)}, where "
            f"config.json needs {tuple(needed)}. Save the model again. After sharded training "
            "(ZeRO-3, FSDP), gather its weights first."
        )
