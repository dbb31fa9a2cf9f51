"""Models with random weights at the shapes of real checkpoints. They are for timing only."""

from math import isqrt
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import AutoModelForImageTextToText
from transformers.initialization import no_init_weights

from blink.models.chat import Chat, Picture
from blink.models.devices import placement
from blink.models.model import Model
from blink.models.patches import replace_convolutions
from blink.models.settings import ModelSettings
from tests import tiny


def _text(layers, hidden, mlp, heads, kv_heads, vocabulary, **more):
    sizes = {"num_hidden_layers": layers, "hidden_size": hidden, "intermediate_size": mlp}
    sizes |= {"num_attention_heads": heads, "num_key_value_heads": kv_heads}
    return sizes | {"vocab_size": vocabulary, "max_position_embeddings": 32768} | more


def _tower(depth, width, mlp, heads, out, **more):
    sizes = {"depth": depth, "hidden_size": width, "intermediate_size": mlp, "num_heads": heads}
    return sizes | {"out_hidden_size": out} | more


def _rope(sections, **more):
    rope = {"rope_type": "default", "rope_theta": 1e6, "mrope_section": sections}
    return {"rope_parameters": rope | more}


def _qwen3(layers, hidden, mlp, heads, kv_heads, tower, taps):
    rope = _rope([24, 20, 20], mrope_interleaved=True)
    text = _text(layers, hidden, mlp, heads, kv_heads, 151_936, head_dim=128, **rope)
    vision = _tower(*tower, hidden, deepstack_visual_indexes=taps, num_position_embeddings=2304)
    return "qwen3_vl", text, vision, range(6)


# name → family, decoder, vision tower, grounding layers
SHAPES = {
    "qwen3-vl-2b": _qwen3(28, 2048, 6144, 16, 8, (24, 1024, 4096, 16), [5, 11, 17]),
    "qwen3-vl-8b": _qwen3(36, 4096, 12288, 32, 8, (27, 1152, 4304, 16), [8, 16, 24]),
    # Qwen3-VL-2B at a quarter of its width.
    "narrow": _qwen3(28, 512, 1536, 4, 2, (24, 256, 1024, 4), [5, 11, 17]),
    "glm-4.6v-flash": (
        "glm4v",
        _text(40, 4096, 13696, 32, 2, 151_552, **_rope([8, 12, 12], partial_rotary_factor=0.5)),
        _tower(24, 1536, 13696, 12, 4096, image_size=336),
        range(15, 21),
    ),
    "qwen2.5-vl-3b": (
        "qwen2_5_vl",
        _text(36, 2048, 11008, 16, 2, 151_936, **_rope([16, 24, 24])),
        _tower(32, 1280, 3420, 16, 2048, fullatt_block_indexes=[7, 15, 23, 31]),
        range(6),
    ),
    "qwen3.5-0.8b": (
        "qwen3_5",
        _text(24, 1024, 3584, 8, 2, 248_320, head_dim=256)
        | _rope([11, 11, 10], mrope_interleaved=True, partial_rotary_factor=0.25)
        | {"linear_key_head_dim": 128, "linear_value_head_dim": 128}
        | {"linear_num_key_heads": 16, "linear_num_value_heads": 16},
        _tower(12, 768, 3072, 12, 1024, num_position_embeddings=2304),
        range(3, 24, 4),
    ),
    "gemma-4-e2b": (
        "gemma4",
        _text(35, 1536, 6144, 8, 1, 262_144, head_dim=256, global_head_dim=512)
        | {"layer_types": 7 * [*4 * ["sliding_attention"], "full_attention"], "sliding_window": 512}
        | {"vocab_size_per_layer_input": 262_144, "hidden_size_per_layer_input": 256}
        | {"num_kv_shared_layers": 20, "use_double_wide_mlp": True}
        | {"use_bidirectional_attention": None},
        {"num_hidden_layers": 16, "hidden_size": 768, "intermediate_size": 3072, "head_dim": 64}
        | {"num_attention_heads": 12, "num_key_value_heads": 12},
        range(9, 35, 5),
    ),
    "smolvlm-256m": (
        "idefics3",
        _text(30, 576, 1536, 9, 3, 49_280),
        {"num_hidden_layers": 12, "hidden_size": 768, "intermediate_size": 3072}
        | {"num_attention_heads": 12, "image_size": 512, "patch_size": 16},
        range(20, 26),
    ),
}


def configure(shape: str, depth: int | None = None):
    family, text, vision, _ = SHAPES[shape]
    if depth:
        text = text | {"num_hidden_layers": depth}
        if family == "gemma4":  # Only the layers from 15 on share earlier keys.
            text |= {"layer_types": text["layer_types"][:depth]}
            text |= {"num_kv_shared_layers": max(0, depth - 15)}
    processor, config = tiny.build(family, text, vision)
    images = processor.image_processor
    if family == "idefics3":
        images.size, images.max_image_size = {"longest_edge": 2048}, {"longest_edge": 512}
        processor.image_seq_len, config.scale_factor = 64, 4
    elif family != "gemma4":
        images.size = {"shortest_edge": 4096, "longest_edge": 1 << 25}
    return processor, config


def random_model(shape: str, folder: Path, *, whole: bool, **settings) -> Model:
    """`whole` keeps the LM head and the layers after the last grounding layer."""
    layers = list(settings.pop("layers", SHAPES[shape][3]))
    processor, config = configure(shape, None if whole else max(layers) + 1)
    processor.save_pretrained(folder)
    config.save_pretrained(folder)
    chosen = ModelSettings(checkpoint=str(folder), layers=layers, **settings)
    device, dtype = placement(chosen)
    with torch.device(device), no_init_weights():
        network = AutoModelForImageTextToText.from_config(config, dtype=getattr(torch, dtype))
    if not whole:
        del network.lm_head
    # Drawing billions of normals takes minutes, so a block of prime length is repeated.
    block = (torch.randn(1_000_003, generator=torch.manual_seed(0)) * 0.02).to(device)
    for name, weight in network.named_parameters():
        for part in weight.data.view(-1).split(len(block)):
            part.copy_(block[: len(part)] + (weight.ndim == 1 and name.endswith("weight")))
    replace_convolutions(network)  # The baselines share it.
    return Model(Chat.load(folder, chosen), network)


def picture(model: Model, tokens: int, seed: int = 0) -> Picture:
    """A picture of about that many visual tokens."""
    images = model.chat.processor.image_processor
    if hasattr(images, "merge_size"):
        rows = isqrt(tokens * 3 // 4)
        size = np.array([tokens // rows, rows]) * images.patch_size * images.merge_size
    else:
        size, model.chat.size_limit = (640, 640), model.chat.family.size_limit(tokens)
    blocks = np.random.default_rng(seed).integers(0, 256, (24, 32, 3), dtype=np.uint8)
    return Picture(
        f"picture-{tokens}-{seed}", Image.fromarray(blocks).resize(tuple(map(int, size)))
    )
