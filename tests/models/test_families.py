"""The tokens chosen for a box must be those whose pixels hold it."""

import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn.functional import avg_pool2d
from transformers import AutoModelForImageTextToText

import blink
from blink.data.evidence import evidence_mask
from blink.errors import BlinkError
from blink.models.chat import Chat, Picture
from blink.models.families import registry
from blink.models.settings import ModelSettings
from tests.tiny import FAMILIES, NAMED, others

# The types that share a geometry with an earlier one are left to `make sweep`.
EACH_GEOMETRY = [
    pytest.param(kind, marks=[pytest.mark.sweep] * kind.endswith(("_moe", "3_5", "smolvlm")))
    for kind in NAMED
]
OWN_FAMILY = """
import blink

class Square(blink.Family):
    def rects(self, inputs, images, limit):
        return [self.grid({side}, {side}) for image in images]
"""


def chat_on(folder, **settings):
    return Chat.load(folder, ModelSettings(checkpoint=str(folder), **settings))


def painted(chat, size, corners, before=()):
    """A prompt that ends with a white box on black, the box's tokens, and the box in fractions."""
    image = Image.new("RGB", size)
    image.paste("white", corners)
    pictures = [Picture(f"{size} {corners} {i}", shown) for i, shown in enumerate([*before, image])]
    fractions = np.array(corners) / np.tile(size, 2)
    box = dict(zip(("x0", "y0", "x1", "y1"), fractions, strict=True), picture=len(before))
    prompt = chat.prompt([""] * len(pictures) + ["?"], pictures)
    return prompt, evidence_mask(prompt.rects, prompt.rect_picture, [box]), fractions


def whiteness(chat, prompt):
    """The share of white in each token's own pixels, in the order that the model merges them."""
    kind, pixels = chat.config.model_type, prompt.pixels
    white = (pixels["pixel_values"] > 0.5 * (kind == "gemma4") + 0.1).float()
    if "image_grid_thw" in pixels:  # (patches, values), a token's patches together
        return white.reshape(len(prompt.rects), -1).mean(1).numpy()
    if kind in ("gemma4", "llava_onevision"):
        return _through_the_models_own_packing(chat, white, pixels).numpy()
    tiles = white.reshape(-1, *white.shape[-3:]).mean(1)
    side = round((len(prompt.rects) / len(tiles)) ** 0.5)
    return avg_pool2d(tiles, tiles.shape[-1] // side).ravel().numpy()


def _through_the_models_own_packing(chat, white, pixels):
    with torch.device("meta"):
        model = AutoModelForImageTextToText.from_config(chat.config).model
    if chat.config.model_type == "gemma4":
        pooled, real = model.vision_tower.pooler._avg_pool_by_positions(
            white.mean(-1, keepdim=True), pixels["image_position_ids"], 70
        )
        return pooled[real].ravel()
    patches = [avg_pool2d(tiles.mean(1), 16).flatten(1)[..., None] for tiles in white]
    if len(patches) == 1:
        sizes, ratio = pixels["image_sizes"], chat.config.vision_aspect_ratio
        return model.pack_image_features(patches, sizes, torch.zeros(1), ratio)[0][0].ravel()
    return torch.cat(model.pack_image_features(patches, None, torch.zeros(1))[0]).ravel()


@pytest.mark.parametrize("pictures", [1, 2])
@pytest.mark.parametrize("family", EACH_GEOMETRY)
def test_a_painted_region_lies_in_the_tokens_chosen_for_its_box(checkpoint, family, pictures):
    chat, rng = chat_on(checkpoint(family)), np.random.default_rng(pictures)
    for _ in range(6):
        size = tuple(rng.integers(90, 420, 2).tolist())
        low = (rng.uniform(0, 0.6, 2) * size).astype(int)
        high = low + (rng.uniform(0.1, 0.4, 2) * size).astype(int)
        before = [Image.new("RGB", (200, 70))] * (pictures - 1)
        prompt, chosen, box = painted(chat, size, (*low.tolist(), *high.tolist()), before)
        rects, white = prompt.rects, whiteness(chat, prompt)
        overlap = np.minimum(rects[:, 2:], box[2:]) - np.maximum(rects[:, :2], box[:2])
        areas = (rects[:, 2:] - rects[:, :2]).prod(1)
        covered = overlap.clip(0).prod(1) / areas.clip(1e-9) * (prompt.rect_picture == len(before))
        # A cell at the picture's edge may hold padding too, which is no part of its rectangle.
        inner = ((rects > 0) & (rects < 1)).all(1) | (family != "llava_onevision")
        np.testing.assert_allclose(white[inner], covered[inner], atol=0.13)
        assert white[~chosen].max() < 0.07
        assert white[chosen].max() > 0.1
        assert chosen[covered > 0.001].all()


def test_the_top_right_cell_of_a_four_by_six_grid_is_token_two(checkpoint):
    picture, chosen, _ = painted(chat_on(checkpoint("qwen3_vl")), (96, 64), (64, 0, 96, 32))
    assert picture.pixels["image_grid_thw"].tolist() == [[1, 4, 6]]
    assert chosen.tolist() == [False, False, True, False, False, False]


@pytest.mark.parametrize(("size", "tokens"), [((512, 512), 1088), ((1024, 512), 576)])
def test_smolvlm_marks_a_box_in_its_tile_and_in_the_thumbnail(smolvlm, size, tokens):
    chat = chat_on(smolvlm)
    picture, chosen, _ = painted(chat, size, (size[0] - 14, 2, size[0] - 2, 14))
    assert len(chosen) == tokens
    assert np.flatnonzero(chosen).tolist() == [3 * 64 + 7, tokens - 64 + 7]
    assert ((whiteness(chat, picture) > 0) == chosen).all()


@pytest.mark.parametrize("limit", [16, 40, 80])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_size_limit_is_kept_and_mostly_used(checkpoint, family, limit):
    chat = chat_on(checkpoint(family), max_image_tokens=limit)
    picture, *_ = painted(chat, (900, 800), (0, 0, 9, 9))
    assert limit * 0.4 <= len(picture.rects) <= limit


@pytest.mark.parametrize(
    ("family", "least"),
    [("gemma3", 16), ("gemma4", 70), ("internvl", 16), ("llava_onevision", 36), ("smolvlm", 16)],
)
def test_a_limit_is_kept_or_refused_with_the_least_that_works(checkpoint, family, least):
    for limit in (least, 2 * least + 20):
        chat = chat_on(checkpoint(family), max_image_tokens=limit)
        for size in [(900, 800), (900, 100), (40, 700)]:
            assert 0 < len(painted(chat, size, (0, 0, 9, 9))[0].rects) <= limit
    with pytest.raises(BlinkError, match=f"at least {least}"):
        chat_on(checkpoint(family), max_image_tokens=least - 1)


def test_a_limit_that_the_processor_ignores_is_noticed(checkpoint):
    chat = chat_on(checkpoint("qwen3_vl"), max_image_tokens=16)
    chat.size_limit = {"max_tiles": 1}
    with pytest.raises(BlinkError, match="max_image_tokens: 16"):
        painted(chat, (900, 800), (0, 0, 9, 9))


def test_a_users_family_gives_geometry_to_a_model_without(checkpoint, tmp_path, monkeypatch):
    folder, file = checkpoint(others.llava), tmp_path / "square.py"
    picture = Picture("black", Image.new("RGB", (64, 64)))
    assert chat_on(folder).prompt(["", "?"], [picture]).rects is None

    file.write_text(OWN_FAMILY.format(side=4))
    chat = chat_on(folder, family=str(file))
    prompt, chosen, _ = painted(chat, (64, 64), (48, 0, 64, 16))
    assert np.flatnonzero(chosen).tolist() == [3]
    assert (chosen == (whiteness(chat, prompt) > 0)).all()

    monkeypatch.setattr(registry, "FAMILIES", dict(registry.FAMILIES))
    blink.register_family("llava", type(chat.family))
    assert len(chat_on(folder).prompt(["", "?"], [picture]).rects) == 16

    file.write_text(OWN_FAMILY.format(side=3))
    with pytest.raises(BlinkError, match="made 16 visual tokens, where blink expected 9"):
        chat_on(folder, family=str(file)).prompt(["", "?"], [picture])


@pytest.mark.parametrize(
    ("family", "cause"),
    [("gone.py", "cannot be loaded"), ("qwen9", "neither a .py file")],
)
def test_a_family_that_is_not_there_is_refused(checkpoint, family, cause):
    with pytest.raises(BlinkError, match=cause):
        chat_on(checkpoint("qwen3_vl"), family=family)
