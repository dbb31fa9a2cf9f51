"""Model types for which blink has no code. `make sweep` finds out which of them it reads."""

import transformers as tf

from tests.tiny import grids
from tests.tiny.parts import TOWER, byte_tokenizer, template

_SQUARE = {"height": 64, "width": 64}
_CROPPED = {"size": {"shortest_edge": 64}, "crop_size": _SQUARE}
_CLIP = TOWER | {"model_type": "clip_vision_model", "image_size": 64, "patch_size": 16}
_SIGLIP = _CLIP | {"model_type": "siglip_vision_model", "patch_size": 8, "vision_use_head": False}
_WINDOWED = {
    "sliding_window": 24,
    "layer_types": 2 * [*3 * ["sliding_attention"], "full_attention"],
}


def _ids(tokenizer, vision, token="<image>", key="image_token_id"):
    ids = {key: tokenizer.convert_tokens_to_ids(token)}
    return {"vision_config": dict(vision), "tie_word_embeddings": False, **ids}


def _llava(kind, images):
    tokenizer = byte_tokenizer(["<image>"])
    processor = kind(
        image_processor=images,
        tokenizer=tokenizer,
        patch_size=16,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=template("<image>\n"),
    )
    return processor, _ids(tokenizer, _CLIP, key="image_token_index")


def llava():
    processor, rest = _llava(tf.LlavaProcessor, tf.CLIPImageProcessor(**_CROPPED))
    return processor, tf.LlavaConfig, {"model_type": "llama"}, rest


def vipllava():
    processor, _, text, rest = llava()
    return processor, tf.VipLlavaConfig, text, rest | {"vision_feature_layers": [-2, -1]}


def llava_next():
    canvases = {"image_grid_pinpoints": [[64, 128], [128, 64], [128, 128]]}
    images = tf.LlavaNextImageProcessor(**_CROPPED, **canvases)
    processor, rest = _llava(tf.LlavaNextProcessor, images)
    text = {"model_type": "mistral", "sliding_window": None}
    return processor, tf.LlavaNextConfig, text, rest | canvases


def qwen2_vl():
    like, _, text, rest = grids.qwen2_5_vl()
    parts = ("image_processor", "tokenizer", "video_processor", "chat_template")
    processor = tf.Qwen2VLProcessor(**{part: getattr(like, part) for part in parts})
    vision = {"depth": 2, "embed_dim": 32, "hidden_size": 64, "num_heads": 2}
    return processor, tf.Qwen2VLConfig, text, rest | {"vision_config": vision}


def glm_ocr():
    processor, _, text, rest = grids.glm4v()
    return processor, tf.GlmOcrConfig, text | {"head_dim": 16}, rest


def mistral3():
    tokenizer = byte_tokenizer(["[IMG]", "[IMG_BREAK]", "[IMG_END]"])
    processor = tf.PixtralProcessor(
        image_processor=tf.PixtralImageProcessor(size={"longest_edge": 128}, patch_size=8),
        tokenizer=tokenizer,
        patch_size=8,
        spatial_merge_size=2,
        chat_template=template("[IMG]"),
    )
    vision = TOWER | {"model_type": "pixtral", "image_size": 128, "patch_size": 8, "head_dim": 16}
    text = {"model_type": "mistral", "sliding_window": None}
    return processor, tf.Mistral3Config, text, _ids(tokenizer, vision, "[IMG]", "image_token_index")


def aya_vision():
    marks = ["<image>", "<|START_OF_IMG|>", "<|END_OF_IMG|>", "<|IMG_PATCH|>", "<|IMG_LINE_BREAK|>"]
    tokenizer = byte_tokenizer([*marks, "TILE", "TILE_GLOBAL"])
    processor = tf.AyaVisionProcessor(
        image_processor=tf.GotOcr2ImageProcessor(size=_SQUARE, max_patches=4),
        tokenizer=tokenizer,
        patch_size=16,
        img_size=64,
        chat_template=template("<image>"),
    )
    rest = _ids(tokenizer, _SIGLIP, "<|IMG_PATCH|>", "image_token_index")
    return processor, tf.AyaVisionConfig, {"model_type": "cohere2", **_WINDOWED}, rest


def cohere2_vision():
    marks = {"boi_token": "<|START_OF_IMG|>", "eoi_token": "<|END_OF_IMG|>"}
    marks |= {"image_token": "<|IMG_PATCH|>", "img_line_break_token": "<|IMG_LINE_BREAK|>"}
    tokenizer = byte_tokenizer([], **marks)
    processor = tf.Cohere2VisionProcessor(
        image_processor=tf.Cohere2VisionImageProcessor(size=_SQUARE, max_patches=4, patch_size=4),
        tokenizer=tokenizer,
        chat_template=template("<|IMG_PATCH|>"),
    )
    rest = _ids(tokenizer, _SIGLIP, "<|IMG_PATCH|>") | {"alignment_intermediate_size": 64}
    return processor, tf.Cohere2VisionConfig, {"model_type": "cohere2", **_WINDOWED}, rest


def lfm2_vl():
    marks = ["<|image_start|>", "<|image_end|>", "<|img_thumbnail|>"]
    tokenizer = byte_tokenizer(marks, image_token="<image>")
    processor = tf.Lfm2VlProcessor(
        image_processor=tf.Lfm2VlImageProcessor(
            min_image_tokens=4, max_image_tokens=16, do_image_splitting=False
        ),
        tokenizer=tokenizer,
        chat_template=template("<image>"),
    )
    vision = TOWER | {"model_type": "siglip2_vision_model", "vision_use_head": False}
    text = {"model_type": "lfm2", "layer_types": 2 * [*3 * ["conv"], "full_attention"]}
    return processor, tf.Lfm2VlConfig, text, _ids(tokenizer, vision) | {"projector_hidden_size": 64}


def idefics2():
    tokenizer = byte_tokenizer(["<fake_token_around_image>", "<image>", "<end_of_utterance>"])
    processor = tf.Idefics2Processor(
        image_processor=tf.Idefics2ImageProcessor(size={"shortest_edge": 32, "longest_edge": 64}),
        tokenizer=tokenizer,
        image_seq_len=8,
        chat_template=template("<image>"),
    )
    resampler = {"hidden_size": 64, "resampler_n_latents": 8, "resampler_depth": 1}
    resampler |= {"resampler_n_heads": 4, "resampler_head_dim": 16}
    rest = _ids(tokenizer, TOWER | {"image_size": 64, "patch_size": 8})
    text = {"model_type": "mistral", "sliding_window": None}
    return processor, tf.Idefics2Config, text, rest | {"perceiver_config": resampler}


def deepseek_vl():
    tokenizer = byte_tokenizer([], image_token="<image>")
    processor = tf.DeepseekVLProcessor(
        image_processor=tf.DeepseekVLImageProcessor(size=_SQUARE),
        tokenizer=tokenizer,
        num_image_tokens=64,
        chat_template=template("<image>"),
    )
    return processor, tf.DeepseekVLConfig, {"model_type": "llama"}, _ids(tokenizer, _SIGLIP)


def paddleocr_vl():
    marks = ["<|IMAGE_START|>", "<|IMAGE_END|>", "<video>"]
    tokenizer = byte_tokenizer(marks, image_token="<image>")
    processor = tf.PaddleOCRVLProcessor(
        image_processor=tf.PaddleOCRVLImageProcessor(min_pixels=28**2, max_pixels=100 * 28**2),
        tokenizer=tokenizer,
        chat_template=template("<|IMAGE_START|><image><|IMAGE_END|>"),
    )
    names = ("vision_start_token_id", "vision_end_token_id", "video_token_id")
    rest = _ids(tokenizer, TOWER | {"image_size": 112})
    rest |= dict(zip(names, tokenizer.convert_tokens_to_ids(marks), strict=True))
    text = {"head_dim": 16, "rope_parameters": grids.rope([2, 3, 3])}
    return processor, tf.PaddleOCRVLConfig, text, rest


def llama4():
    marks = ["<|image|>", "<|image_start|>", "<|image_end|>", "<|patch|>"]
    tokenizer = byte_tokenizer([*marks, "<|tile_x_separator|>", "<|tile_y_separator|>"])
    processor = tf.Llama4Processor(
        image_processor=tf.Llama4ImageProcessor(size=_SQUARE, max_patches=4),
        tokenizer=tokenizer,
        patch_size=8,
        chat_template=template("<|image|>"),
    )
    vision = TOWER | {"image_size": 64, "patch_size": 8, "intermediate_size": 128}
    vision |= {"vision_output_dim": 32, "projector_input_dim": 32, "projector_output_dim": 32}
    text = {"head_dim": 16, "intermediate_size_mlp": 96, "num_local_experts": 2}
    text |= {"attention_chunk_size": 48, "floor_scale": 32}
    return (
        processor,
        tf.Llama4Config,
        text,
        _ids(tokenizer, vision, "<|patch|>", "image_token_index"),
    )


def paligemma():
    """With Gemma 2's decoder, which caps its attention logits."""
    tokenizer = byte_tokenizer([], image_token="<image>")
    tokenizer.bos_token = "<|im_start|>"
    images = tf.SiglipImageProcessor(size=_SQUARE)
    images.image_seq_length = 64
    processor = tf.PaliGemmaProcessor(images, tokenizer, chat_template=template("<image>"))
    rest = _ids(tokenizer, _SIGLIP, key="image_token_index") | {"projection_dim": 64}
    text = {"model_type": "gemma2", "head_dim": 16, "attn_logit_softcapping": 2.0, **_WINDOWED}
    return processor, tf.PaliGemmaConfig, text, rest | {"hidden_size": 64}


RECIPES = (
    *(aya_vision, cohere2_vision, deepseek_vl, glm_ocr, idefics2, lfm2_vl, llama4, llava),
    *(llava_next, mistral3, paddleocr_vl, paligemma, qwen2_vl, vipllava),
)
