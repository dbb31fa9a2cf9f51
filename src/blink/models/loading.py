"""Loading a checkpoint's weights, all of them or none."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from transformers import AutoModelForImageTextToText

from blink.errors import BlinkError
from blink.models.architecture import quantisation
from blink.models.chat import Chat
from blink.models.devices import placement
from blink.models.folders import ADAPTER_WEIGHTS, adapter_in, assemble
from blink.models.patches import replace_convolutions

# Types whose first layers compute the same in a stack that is built without the later ones.
_CUT_SHORT = {"glm46v", "glm4v", "glm4v_moe", "idefics3", "smolvlm", "qwen2_5_vl", "qwen3_vl"}
_CUT_SHORT |= {"qwen3_vl_moe", "qwen3_5", "qwen3_5_moe"}


def load_network(chat: Chat, layers: Sequence[int] | None = None) -> Any:
    """With `layers`, the later layers and the LM head may be left unloaded."""
    folder, name = assemble(chat.folder, None), chat.settings.checkpoint
    adapter, quantised = adapter_in(folder), quantisation(chat.config)
    device, dtype = placement(chat.settings)
    if not quantised:
        check_weights(chat)
    config = deepcopy(chat.config)
    cut = layers and config.model_type in _CUT_SHORT and not adapter and not quantised
    if layers and cut:
        text = config.text_config
        text.num_hidden_layers = max(layers) + 1
        if getattr(text, "layer_types", None):
            text.layer_types = text.layer_types[: text.num_hidden_layers]
    network, report = _from_pretrained(
        folder,
        name,
        config=config,
        dtype=getattr(torch, dtype),
        device_map="balanced" if device == "cuda" and chat.settings.devices > 1 else device,
    )
    if cut:
        del network.lm_head
    else:
        _check_report(name, report)
    if adapter:
        _apply(adapter, network, name)
    replace_convolutions(network)
    return network


def check_weights(chat: Chat) -> None:
    """Refuse unquantised files that do not hold exactly the whole network's weights.

    It loads onto the meta device, which takes no memory, so it can precede any engine.
    """
    folder, name = assemble(chat.folder, None), chat.settings.checkpoint
    _, report = _from_pretrained(folder, name, device_map="meta", use_kernels=False)
    _check_report(name, report)


def _from_pretrained(folder: Path, name: str, **options: Any) -> tuple[Any, dict[str, Any]]:
    try:
        network, report = AutoModelForImageTextToText.from_pretrained(
            folder,
            ignore_mismatched_sizes=True,  # The report names them.
            output_loading_info=True,
            trust_remote_code=False,
            **options,
        )
    except SafetensorError as error:
        raise BlinkError(
            f"A .safetensors file of {name} is damaged: {error}. Copy or download it again."
        ) from error
    except RuntimeError as error:
        if "conversion" not in str(error):
            raise
        raise BlinkError(
            f"The weights of {name} are not in the form that its config.json describes. Load it "
            "with transformers' from_pretrained to see which."
        ) from error
    except ImportError as error:
        raise BlinkError(f"{name} needs a package that is not installed: {error}") from error
    return network, report


def _apply(adapter: Path, network: Any, name: str) -> None:
    """Unmerged, as it was trained: merging in bfloat16 would round most of a small change away."""
    try:
        # peft saves DoRA's magnitudes without the ending that transformers looks for.
        weights = {
            key.replace("_magnitude_vector", "_magnitude_vector.weight"): weight
            for key, weight in load_file(adapter / ADAPTER_WEIGHTS).items()
        }
        report = network.load_adapter(
            str(adapter), adapter_state_dict=weights, ignore_mismatched_sizes=True
        )
    except (SafetensorError, ValueError) as error:
        raise BlinkError(f"The adapter of {name} does not load onto its base: {error}") from error
    _check_report(f"The adapter of {name}", report.to_dict())


def _check_report(name: str, report: Mapping[str, Any]) -> None:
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
            f"{name} has {weight} in the shape {tuple(saved)} in its .safetensors files, where "
            f"config.json needs {tuple(needed)}. Save the model again. After sharded training "
            "(ZeRO-3, FSDP), gather its weights first."
        )
