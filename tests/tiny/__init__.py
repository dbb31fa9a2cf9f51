"""Tiny random checkpoints of the real classes, saved with their real processors."""

import torch
import transformers as tf

from tests.tiny import gemma, grids, tiles

FAMILIES = ("qwen3_vl", "qwen2_5_vl", "glm4v", "idefics3")
"""The types in which every layer attends, and which most tests take."""
RECIPES = {
    recipe.__name__: recipe
    for recipe in (
        *(grids.qwen3_vl, grids.qwen2_5_vl, grids.glm4v, tiles.idefics3),
        *(grids.qwen3_5, grids.qwen3_5_moe, grids.qwen3_vl_moe, grids.glm4v_moe),
        *(gemma.gemma3, gemma.gemma4, tiles.internvl, tiles.llava_onevision, tiles.smolvlm),
    )
}
NAMED = tuple(RECIPES)
"""Every type with geometry. In each, layers 3 and 7 see the picture at any distance."""

_TEXT = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 8,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 16384,
    "initializer_range": 0.08,
}
# The decoder's weights whose rows are added to the residual stream.
_WRITERS = ("o_proj", "out_proj", "down_proj", "per_layer_projection")


def build(family, text=None, vision=None):
    """A processor and a configuration. `text` and `vision` override the tiny shapes.

    `family` is a name, or a recipe.
    """
    processor, kind, own, rest = RECIPES.get(family, family)()
    tokenizer = processor.tokenizer
    ids = {"eos_token_id": tokenizer.eos_token_id, "pad_token_id": tokenizer.pad_token_id}
    shape = _TEXT | own | ids | {"vocab_size": len(tokenizer), "bos_token_id": None} | (text or {})
    rest["vision_config"] |= vision or {}
    return processor, kind(text_config=shape, **rest)


def save(folder, family, seed=0):
    """Random weights, nudged to close the think span and to stop every few dozen tokens."""
    processor, config = build(family)
    torch.manual_seed(seed)
    network = tf.AutoModelForImageTextToText.from_config(config)
    with torch.no_grad():
        head = network.get_output_embeddings().weight
        # A constant that no layer writes to lets one column of the head act as a bias.
        network.get_input_embeddings().weight.normal_(std=0.5)[:, 0] = 4
        for name, weight in network.get_decoder().named_parameters():
            if name.removesuffix(".weight").endswith(_WRITERS):
                weight[..., 0, :] = 0
            elif name.endswith(("q_proj.weight", "k_proj.weight")):
                weight *= 2
        for name, weight in network.named_parameters():
            if name.endswith("mm_input_projection_weight"):  # Gemma 3 starts it at zero.
                weight.normal_(std=0.5)
        head *= 0.25
        head[:, 0] = 0
        likely = [*"ABCD0123456789xyĠ.", "</think>", "<|im_end|>"]
        head[processor.tokenizer.convert_tokens_to_ids(likely), 0] = 2
        head[processor.tokenizer.convert_tokens_to_ids(likely[-2:]), 1:] = 0
        head[processor.tokenizer.convert_tokens_to_ids("</think>"), 0] = 2.06
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder
