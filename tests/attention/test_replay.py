from itertools import pairwise

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from blink.attention.attention import Attention
from blink.attention.blindfold import blindfold
from blink.attention.reliance import reliance
from blink.attention.replay import calibrate, check_prompt, replay
from blink.attention.schema import ATTENTION, RECENT_KEYS
from blink.errors import BlinkError
from blink.models import mask, tuning
from tests.reference import EVERY_TYPE, eager, made_up, prompt_for


def assert_equals_eager(model, prompt, length, layers):
    tokens, positions = made_up(length)
    found = replay(model, prompt, tokens, positions, layers, every_token=True)
    size = len(prompt.ids)
    weights = eager(model, prompt, tokens)[0]
    by_head = np.stack([weights[layer][:, size - 1 : -1] for layer in layers])
    rows = by_head.mean((0, 1))
    is_image = np.r_[np.array(prompt.ids) == model.chat.config.image_token_id, [False] * length]
    on_image, heads = rows[:, is_image], by_head[..., is_image].sum(-1)
    age = np.arange(size - 1, size - 1 + length)[:, None] - np.arange(size + length)
    recent = rows * ((age >= 0) & (age < RECENT_KEYS) & (np.arange(size + length) > 0))
    expected = {
        "first": rows[:, 0],
        "image": on_image.sum(1),
        "text": rows[:, 1:size].sum(1) - on_image.sum(1),
        "response": rows[:, size:].sum(1),
        "recent": recent.sum(1),
        "recent_image": recent[:, is_image].sum(1),
        "position_maps": on_image[positions],
        "bin_maps": [on_image[a:b].mean(0) for a, b in pairwise(found.bin_edges)],
        "head_bins": np.dstack([heads[..., a:b].mean(-1) for a, b in pairwise(found.head_edges)]),
        "token_maps": on_image,
        "token_heads": heads,
    }
    for name, values in expected.items():
        np.testing.assert_allclose(getattr(found, name), values, rtol=0, atol=1e-5, err_msg=name)
    assert found.image.min() > 1e-3


@pytest.mark.parametrize("shown", [["wide"], ["wide", "tall"]], ids=["one", "two"])
@pytest.mark.parametrize("family", EVERY_TYPE)
def test_every_number_equals_eager_attention(load, family, shown, monkeypatch):
    monkeypatch.setattr(tuning, "_MLP_TOKENS", 64)
    monkeypatch.setattr(mask, "_BLOCK_ROWS", 20)
    model = load(family)
    assert_equals_eager(model, prompt_for(model, pictures=shown, question="?"), 150, [3, 7])


def test_a_stack_that_is_cut_after_the_last_grounding_layer_reads_the_same(load):
    model = load("qwen3_vl", layers=[1, 2, 4])
    assert model.depth == 5
    assert_equals_eager(model, prompt_for(model), 20, [1, 2, 4])


@pytest.mark.parametrize(
    ("limit", "tokens"), [(64, 64), pytest.param(320, 192, marks=pytest.mark.sweep)]
)
def test_smolvlm_equals_eager_attention(load, smolvlm, limit, tokens):
    layers = list(range(20, 26))
    model = load(smolvlm, layers=layers, max_image_tokens=limit)
    prompt = prompt_for(model, pictures=["tall"])
    assert prompt.visual.sum() == tokens
    assert_equals_eager(model, prompt, 40, layers)


@pytest.mark.parametrize("family", EVERY_TYPE)
def test_calibration_is_the_last_prompt_row_of_each_layer_that_always_sees_the_picture(
    load, family
):
    model = load(family)
    prompt = prompt_for(model, pictures=["tall", "wide"])
    row, weights = calibrate(model, prompt), eager(model, prompt)[0]
    kinds = getattr(model.chat.text_config, "layer_types", None) or ["full_attention"] * 8
    for layer, found in enumerate(row["layer_maps"].reshape(8, -1)):
        if kinds[layer] == "full_attention":
            expected = weights[layer][:, -1, prompt.visual].mean(0)
            np.testing.assert_allclose(found, expected, atol=1e-5)
        assert (
            np.isnan(found).all()
            == bool(row["left_out"][layer])
            == (kinds[layer] != "full_attention")
        )


@pytest.mark.parametrize("length", [9, 130, 3000])
def test_head_bins_stay_small_and_give_exact_means_over_a_span(load, length, tmp_path):
    model = load("qwen3_vl", layers=[0, 1])
    tokens, positions = made_up(length)
    found = replay(model, prompt_for(model), tokens, positions, [0, 1], every_token=True)
    ATTENTION.write(tmp_path / "attention", [found.row()])
    stored = Attention.of(next(ATTENTION.rows(tmp_path / "attention")))
    assert stored.layers == (0, 1)
    assert 6 * 16 * stored.head_bins[0, 0].nbytes < 50_000

    first, after = np.searchsorted(stored.head_edges, [positions[0], positions[4] + 1])
    sizes = np.diff(stored.head_edges)
    mean = np.average(stored.head_bins[..., first:after], -1, sizes[first:after])
    np.testing.assert_allclose(mean, found.token_heads[..., : positions[4] + 1].mean(-1), atol=1e-6)
    alone = stored.head_bins[..., np.searchsorted(stored.head_edges, positions)]
    np.testing.assert_array_equal(alone, found.token_heads[..., positions])


class LargestTensor(TorchDispatchMode):
    size = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        self.size = max(self.size, result.numel() if isinstance(result, torch.Tensor) else 0)
        return result


@pytest.mark.parametrize("family", ["qwen3_vl", "qwen3_5", "gemma4"])
def test_no_tensor_grows_with_the_square_of_the_length(load, family, monkeypatch):
    monkeypatch.setattr(mask, "_BLOCK_ROWS", 128)
    model = load(family)
    prompt, (tokens, positions) = prompt_for(model), made_up(1500)
    with LargestTensor() as largest:
        replay(model, prompt, tokens, positions, [3])
        reliance(model, prompt, tokens)
        if family == "gemma4":
            blindfold(model, prompt, tokens, positions, [], "seed")
    assert 1500 < largest.size < 1500 * 400


def test_a_missing_position_has_no_map(load):
    model = load("glm4v", layers=[0])
    tokens, positions = made_up(9)
    positions[5:] = -1
    maps = replay(model, prompt_for(model), tokens, positions, [0]).position_maps
    assert np.isnan(maps).all(1).tolist() == [False] * 5 + [True] * 2


def test_another_image_size_than_at_generation_names_the_item_and_both_counts(load):
    large = prompt_for(load("qwen3_vl"))
    small = prompt_for(load("qwen3_vl", max_image_tokens=4))
    with pytest.raises(BlinkError, match=f"x7.* {len(large.ids)} .* {len(small.ids)} "):
        check_prompt(small, large.ids, "x7")
