"""Models that cut a picture into tiles."""

import transformers as tf

from tests.tiny.parts import TOWER, byte_tokenizer, template

_UNTIED = {"tie_word_embeddings": False}


def _smol(kind, images, config, **more):
    tiles = [f"<row_{row}_col_{column}>" for row in range(1, 7) for column in range(1, 7)]
    marks = ["<fake_token_around_image>", "<image>", "<end_of_utterance>", "<global-img>"]
    tokenizer = byte_tokenizer([*marks, *tiles])
    processor = kind(
        image_processor=images(size={"longest_edge": 128}, max_image_size={"longest_edge": 64}),
        tokenizer=tokenizer,
        image_seq_len=16,
        chat_template=template("<image>"),
        **more,
    )
    rest = {"vision_config": TOWER | {"image_size": 64, "patch_size": 8}, "scale_factor": 2}
    rest |= {"pad_token_id": tokenizer.pad_token_id}
    rest |= {"image_token_id": tokenizer.convert_tokens_to_ids("<image>")}
    return processor, config, {"model_type": "llama"}, rest


def idefics3():
    return _smol(tf.Idefics3Processor, tf.Idefics3ImageProcessor, tf.Idefics3Config)


def smolvlm():
    videos = tf.SmolVLMVideoProcessor()
    return _smol(
        tf.SmolVLMProcessor, tf.SmolVLMImageProcessor, tf.SmolVLMConfig, video_processor=videos
    )


def internvl():
    tokenizer = byte_tokenizer(
        [],
        start_image_token="<img>",
        end_image_token="</img>",
        context_image_token="<IMG_CONTEXT>",
        video_token="<video>",
    )
    processor = tf.InternVLProcessor(
        image_processor=tf.GotOcr2ImageProcessor(size={"height": 64, "width": 64}, max_patches=4),
        tokenizer=tokenizer,
        video_processor=tf.InternVLVideoProcessor(),
        image_seq_length=16,
        chat_template=template("<IMG_CONTEXT>\n"),
    )
    rest = {"vision_config": TOWER | {"image_size": 64, "patch_size": 8}, "image_seq_length": 16}
    rest |= {"image_token_id": tokenizer.context_image_token_id}
    return processor, tf.InternVLConfig, {"model_type": "qwen2"}, rest | _UNTIED


def llava_onevision():
    tokenizer = byte_tokenizer(["<image>", "<video>"])
    canvases = [[64 * rows, 64 * columns] for rows in (1, 2, 3) for columns in (1, 2, 3)]
    shared = {"vision_feature_select_strategy": "full", "vision_aspect_ratio": "anyres_max_4"}
    processor = tf.LlavaOnevisionProcessor(
        image_processor=tf.LlavaOnevisionImageProcessor(
            size={"height": 64, "width": 64}, image_grid_pinpoints=canvases
        ),
        tokenizer=tokenizer,
        video_processor=tf.LlavaOnevisionVideoProcessor(),
        num_image_tokens=16,
        chat_template=template("<image>\n"),
        **shared,
    )
    vision = {"model_type": "siglip_vision_model", "image_size": 64, "patch_size": 16}
    rest = {"vision_config": TOWER | vision | {"vision_use_head": False}}
    image, video = tokenizer.convert_tokens_to_ids(["<image>", "<video>"])
    rest |= {"image_token_index": image, "video_token_index": video}
    rest |= {"image_grid_pinpoints": canvases, **shared}
    return processor, tf.LlavaOnevisionConfig, {"model_type": "qwen2"}, rest
