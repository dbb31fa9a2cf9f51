"""Qwen and GLM: one grid of tokens over the whole picture."""

import transformers as tf

from tests.tiny.parts import EXPERTS, byte_tokenizer, template

_QWEN = ["<|vision_start|>", "<|image_pad|>", "<|vision_end|>", "<|video_pad|>"]
_GLM = ["<|begin_of_image|>", "<|image|>", "<|end_of_image|>", "<|video|>"]


def rope(sections, **more):
    return {"rope_type": "default", "rope_theta": 100.0, "mrope_section": sections, **more}


def _qwen(third):
    tokenizer = byte_tokenizer(_QWEN)
    patch = 16 if third else 14
    images = tf.Qwen2VLImageProcessor(
        patch_size=patch, size={"shortest_edge": 4 * patch**2, "longest_edge": 400 * patch**2}
    )
    kind = tf.Qwen3VLProcessor if third else tf.Qwen2_5_VLProcessor
    processor = kind(
        image_processor=images,
        tokenizer=tokenizer,
        video_processor=tf.Qwen3VLVideoProcessor() if third else tf.Qwen2VLVideoProcessor(),
        chat_template=template("".join(_QWEN[:3]), "<think>\n" if third else ""),
    )
    names = ["vision_start_token_id", "image_token_id", "vision_end_token_id", "video_token_id"]
    ids = dict(zip(names, tokenizer.convert_tokens_to_ids(_QWEN), strict=True))
    vision = {"depth": 3, "hidden_size": 32, "intermediate_size": 48, "num_heads": 2}
    vision |= {"out_hidden_size": 64, "patch_size": patch, "initializer_range": 0.08}
    if third:
        vision |= {"deepstack_visual_indexes": [0, 1], "num_position_embeddings": 64}
        text = {"head_dim": 16, "rope_parameters": rope([4, 2, 2], mrope_interleaved=True)}
        return processor, tf.Qwen3VLConfig, text, {"vision_config": vision, **ids}
    vision |= {"fullatt_block_indexes": [1]}
    text = {"rope_parameters": rope([2, 3, 3])}
    return processor, tf.Qwen2_5_VLConfig, text, {"vision_config": vision, **ids}


def glm4v():
    videos = ["<|begin_of_video|>", "<|end_of_video|>"]
    tokenizer = byte_tokenizer([*_GLM, *videos, "<|begin_of_box|>", "<|end_of_box|>"])
    processor = tf.Glm46VProcessor(
        image_processor=tf.Glm46VImageProcessor(
            size={"shortest_edge": 2 * 28**2, "longest_edge": 200 * 28**2}
        ),
        tokenizer=tokenizer,
        video_processor=tf.Glm46VVideoProcessor(),
        chat_template=template("".join(_GLM[:3]), ""),
    )
    names = ["image_start", "image", "image_end", "video", "video_start", "video_end"]
    ids = tokenizer.convert_tokens_to_ids([*_GLM, *videos])
    ids = {f"{name}_token_id": token for name, token in zip(names, ids, strict=True)}
    vision = {"depth": 2, "hidden_size": 32, "intermediate_size": 48, "num_heads": 2}
    vision |= {"out_hidden_size": 64, "image_size": 112, "initializer_range": 0.15}
    text = {"rope_parameters": rope([2, 1, 1], partial_rotary_factor=0.5)}
    return processor, tf.Glm4vConfig, text, {"vision_config": vision, **ids}


def qwen2_5_vl():
    return _qwen(third=False)


def qwen3_vl():
    return _qwen(third=True)


def qwen3_vl_moe():
    processor, _, text, rest = qwen3_vl()
    return processor, tf.Qwen3VLMoeConfig, text | EXPERTS | {"num_experts": 4}, rest


def qwen3_5():
    """Only layers 3 and 7 attend. The others are linear."""
    processor, _, text, rest = qwen3_vl()
    del rest["vision_config"]["deepstack_visual_indexes"]
    text["rope_parameters"] = rope([2, 1, 1], mrope_interleaved=True, partial_rotary_factor=0.5)
    text |= {"linear_key_head_dim": 8, "linear_value_head_dim": 8}
    text |= {"linear_num_key_heads": 2, "linear_num_value_heads": 4}
    return processor, tf.Qwen3_5Config, text, rest


def qwen3_5_moe():
    processor, _, text, rest = qwen3_5()
    text |= EXPERTS | {"num_experts": 4, "shared_expert_intermediate_size": 32}
    return processor, tf.Qwen3_5MoeConfig, text, rest


def glm4v_moe():
    processor, _, text, rest = glm4v()
    return processor, tf.Glm4vMoeConfig, text | EXPERTS | {"n_routed_experts": 4}, rest
