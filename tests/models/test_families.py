"""The tokens chosen for a box must be those whose pixels hold it."""

import numpy as np
import pytest
from PIL import Image

from blink.data.evidence import evidence_mask
from blink.models.chat import Chat, Picture
from blink.models.settings import ModelSettings
from tests.tiny import FAMILIES


def chat_on(folder, **settings):
    return Chat.load(folder, ModelSettings(checkpoint=str(folder), **settings))


def painted(chat, size, corners):
    """A black picture with a white box, as the processor makes it, and the box in fractions."""
    image = Image.new("RGB", size)
    image.paste("white", corners)
    name = "-".join(map(str, (*size, *corners)))
    fractions = np.array(corners) / np.tile(size, 2)
    box = dict(zip(("x0", "y0", "x1", "y1"), fractions, strict=True), picture=0)
    picture = chat.prompt(["", "?"], [Picture(name, image)])
    return picture, evidence_mask(picture.rects, np.zeros(len(picture.rects)), [box]), fractions


def whiteness(chat, picture):
    """The share of white in each token's own pixels, in the order that the model merges them."""
    values = picture.pixels["pixel_values"]
    if values.ndim == 5:  # (1, tiles, colours, height, width)
        side = int(chat.processor.image_seq_len**0.5)
        cell = values.shape[-1] // side
        values = values[0].unfold(2, cell, cell).unfold(3, cell, cell).permute(0, 2, 3, 1, 4, 5)
    return (values.reshape(len(picture.rects), -1) > 0).float().mean(1).numpy()


@pytest.mark.parametrize("family", FAMILIES)
def test_a_painted_region_lies_in_the_tokens_chosen_for_its_box(checkpoint, family):
    chat, rng = chat_on(checkpoint(family)), np.random.default_rng(1)
    for _ in range(12):
        size = tuple(rng.integers(90, 420, 2).tolist())
        low = (rng.uniform(0, 0.6, 2) * size).astype(int)
        high = low + (rng.uniform(0.1, 0.4, 2) * size).astype(int)
        picture, chosen, box = painted(chat, size, (*low.tolist(), *high.tolist()))
        rects, white = picture.rects, whiteness(chat, picture)
        overlap = np.minimum(rects[:, 2:], box[2:]) - np.maximum(rects[:, :2], box[:2])
        covered = overlap.clip(0).prod(1) / (rects[:, 2:] - rects[:, :2]).prod(1)
        np.testing.assert_allclose(white, covered, atol=0.1)
        assert white[~chosen].max() == 0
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
