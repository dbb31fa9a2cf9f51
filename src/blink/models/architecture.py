"""What config.json alone says about whether a model can be read. The probe decides the rest."""

from copy import deepcopy
from pathlib import Path
from typing import Any

import transformers
from transformers import AutoConfig
from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
from transformers.quantizers import AutoHfQuantizer

from blink.errors import BlinkError
from blink.models.folders import read_json


def load_config(folder: Path, name: str) -> Any:
    saved = read_json(folder / "config.json")
    if (kind := saved.get("model_type")) not in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES:
        remedy = (
            "It comes with code of its own, which blink never runs. Look for a version in "
            "transformers' own format, whose name often ends in -hf."
            if "auto_map" in saved
            else "If it is one, upgrade transformers."
        )
        raise BlinkError(
            f"{name} has the architecture {kind!r}, which transformers {transformers.__version__} "
            f"does not know as an image-text model. {remedy}"
        )
    try:
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    except Exception as error:  # Each architecture validates in its own way.
        raise BlinkError(f"The config.json of {name} does not load: {error}") from error
    check_architecture(config, name)
    if settings := quantisation(config):
        _check_library(settings, name)
    return config


def check_architecture(config: Any, name: str) -> None:
    """The picture must be tokens of the decoder's own sequence."""
    start = f"blink cannot read {name} ({config.model_type})"
    if config.is_encoder_decoder or getattr(config.get_text_config(), "cross_attention_layers", 0):
        raise BlinkError(
            f"{start}: it sees pictures through cross-attention, so they have no share of the "
            "attention on the text."
        )
    if not isinstance(getattr(config, "image_token_id", None), int):
        raise BlinkError(f"{start}: it names no `image_token_id`.")


def quantisation(config: Any) -> dict[str, Any] | None:
    found = (getattr(c, "quantization_config", None) for c in (config, config.get_text_config()))
    return next(filter(None, found), None)


def _check_library(settings: dict[str, Any], name: str) -> None:
    """Left to itself, transformers skips a method that it does not know."""
    try:
        quantiser = AutoHfQuantizer.from_config(deepcopy(settings), pre_quantized=True)
        quantiser.validate_environment(device_map=None, weights_only=True)
    except Exception as error:  # ImportError, but also whatever each method raises.
        raise BlinkError(
            f"{name} is quantised ({settings.get('quant_method')}) and cannot run here: {error}\n"
            "Install what that asks for, or use the unquantised weights."
        ) from error
