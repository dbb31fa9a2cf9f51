"""Gemma: sliding windows of 24 tokens, a picture that attends both ways, and capped logits."""

import transformers as tf

from tests.tiny.parts import TOWER, byte_tokenizer, template

_TEXT = {
    "head_dim": 16,
    "sliding_window": 24,
    "layer_types": 2 * [*3 * ["sliding_attention"], "full_attention"],
    "tie_word_embeddings": False,
}


def _ids(tokenizer, suffix):
    names = ("image_token", "boi_token", "eoi_token")
    return {name + suffix: getattr(tokenizer, f"{name}_id") for name in names}


def gemma3():
    tokenizer = byte_tokenizer(
        [],
        boi_token="<start_of_image>",
        eoi_token="<end_of_image>",
        image_token="<image_soft_token>",
    )
    processor = tf.Gemma3Processor(
        image_processor=tf.Gemma3ImageProcessor(size={"height": 64, "width": 64}),
        tokenizer=tokenizer,
        image_seq_length=16,
        chat_template=template("<start_of_image>"),
    )
    vision = TOWER | {"image_size": 64, "patch_size": 8, "vision_use_head": False}
    rest = {"vision_config": vision, "mm_tokens_per_image": 16, "tie_word_embeddings": False}
    text = _TEXT | {"query_pre_attn_scalar": 32}
    return processor, tf.Gemma3Config, text, rest | _ids(tokenizer, "_index")


def gemma4():
    """The last two layers reuse earlier keys, and full layers have larger heads."""
    tokenizer = byte_tokenizer(
        ["<|video|>"],
        boi_token="<|image>",
        eoi_token="<image|>",
        image_token="<|image|>",
        boa_token="<|audio>",
        eoa_token="<audio|>",
        audio_token="<|audio|>",
    )
    processor = tf.Gemma4Processor(
        feature_extractor=tf.Gemma4AudioFeatureExtractor(),
        image_processor=tf.Gemma4ImageProcessor(
            patch_size=8, pooling_kernel_size=2, max_soft_tokens=70
        ),
        tokenizer=tokenizer,
        video_processor=tf.Gemma4VideoProcessor(),
        chat_template=template("<|image|>"),
    )
    vision = TOWER | {"num_key_value_heads": 2, "head_dim": 16, "position_embedding_size": 320}
    vision |= {"patch_size": 8, "pooling_kernel_size": 2}
    text = _TEXT | {"global_head_dim": 32, "num_kv_shared_layers": 2}
    text |= {"vocab_size_per_layer_input": len(tokenizer), "hidden_size_per_layer_input": 8}
    text |= {"final_logit_softcapping": 30.0, "use_bidirectional_attention": "vision"}
    rest = {"vision_config": vision, "tie_word_embeddings": False, **_ids(tokenizer, "_id")}
    rest |= {"video_token_id": processor.video_token_id, "audio_token_id": tokenizer.audio_token_id}
    return processor, tf.Gemma4Config, text, rest
