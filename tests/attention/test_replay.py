import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from blink.attention.replay import calibrate, replay
from blink.attention.schema import RECENT_KEYS
from blink.attention.tap import fused
from blink.data.evidence import evidence_mask
from blink.errors import BlinkError
from blink.models import tuning
from blink.models.hook import causal
from blink.signals.item import item_signals
from tests.reference import eager, made_up_response, prompt_for
from tests.simulated_study import simulate_trace
from tests.tiny import FAMILIES

BOX = [{"picture": 0, "x0": 0.1, "y0": 0.2, "x1": 0.45, "y1": 0.5}]


def assert_equals_eager(model, prompt, length, layers):
    generation = made_up_response(prompt, length)
    row = replay(model, prompt, generation, layers)
    size = len(prompt.ids)
    full = eager(model, prompt, generation["token_ids"])[0][layers].mean(0)
    rows = full[size - 1 : -1]
    is_image = np.r_[np.array(prompt.ids) == model.chat.config.image_token_id, [False] * length]
    on_image = rows[:, is_image]
    age = np.arange(size - 1, size - 1 + length)[:, None] - np.arange(size + length)
    recent = rows * ((age >= 0) & (age < RECENT_KEYS) & (np.arange(size + length) > 0))
    edges = row["bin_edges"]
    expected = {
        "first": rows[:, 0],
        "image": on_image.sum(1),
        "text": rows[:, 1:size].sum(1) - on_image.sum(1),
        "response": rows[:, size:].sum(1),
        "recent": recent.sum(1),
        "recent_image": recent[:, is_image].sum(1),
        "position_maps": on_image[generation["positions"]].ravel(),
        "bin_maps": np.ravel([part.mean(0) for part in np.split(on_image, edges[1:-1])]),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(row[name], values, rtol=0, atol=1e-5, err_msg=name)

    simulated, _ = simulate_trace(np.random.default_rng(0), length)
    signals = item_signals(simulated | generation, row, BOX)
    boxed = evidence_mask(row["rects"], row["rect_picture"], BOX)
    names = ("start", "early", "mid", "late", "end_think", "ans_start", "ans_end")
    found = [signals[f"a_bbox_{name}"] for name in names]
    wanted = on_image[generation["positions"]][:, boxed].sum(1)
    np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-5)
    assert wanted.min() > 1e-4


@pytest.mark.parametrize("shown", [["wide"], ["wide", "tall"]], ids=["one", "two"])
@pytest.mark.parametrize("family", FAMILIES)
def test_every_stored_number_equals_eager_attention(load, family, shown, monkeypatch):
    monkeypatch.setattr(tuning, "_MLP_TOKENS", 64)
    model = load(family, layers=[1, 2, 4])
    assert model.depth == 5
    assert_equals_eager(model, prompt_for(model, pictures=shown, question="?"), 150, [1, 2, 4])


@pytest.mark.parametrize(("limit", "tokens"), [(64, 64), (320, 192)], ids=["whole", "tiled"])
def test_smolvlm_equals_eager_attention(load, smolvlm, limit, tokens):
    layers = list(range(20, 26))
    model = load(smolvlm, layers=layers, max_image_tokens=limit)
    prompt = prompt_for(model, pictures=["tall"])
    assert prompt.visual.sum() == tokens
    assert_equals_eager(model, prompt, 40, layers)


@pytest.mark.parametrize("family", FAMILIES)
def test_calibration_is_the_last_prompt_row_of_every_layer(load, family):
    model = load(family)
    prompt = prompt_for(model, pictures=["tall", "wide"])
    expected = eager(model, prompt)[0][:, -1, prompt.visual]
    np.testing.assert_allclose(calibrate(model, prompt)["layer_maps"], expected.ravel(), atol=1e-5)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_fused_kernel_leaves_logits_unchanged(load, family):
    model = load(family)
    prompt = prompt_for(model)
    hidden = model.run(model.inputs(prompt), lambda layer, *qkv: fused(*qkv)[0])
    found = model.log_softmax(hidden).cpu()
    np.testing.assert_allclose(found, eager(model, prompt)[1], atol=1e-4)


@pytest.mark.parametrize("device", ["cpu", *(["cuda"] if torch.cuda.is_available() else [])])
def test_bfloat16_with_large_logits_stays_within_one_percent(device):
    torch.manual_seed(0)
    q, k, v = torch.randn(1, 8, 500, 64), torch.randn(1, 2, 500, 64), torch.randn(1, 2, 500, 64)
    q[..., 0], k[..., 0] = 22, 22  # adds 60 to every logit
    q, k, v = (tensor.bfloat16().to(device) for tensor in (q, k, v))
    logits = q[0, :, 400:].double() @ k[0].double().repeat_interleave(4, 0).mT / 8
    future = torch.ones_like(logits[0], dtype=torch.bool).triu(401)
    exact = logits.masked_fill(future, -torch.inf).softmax(-1).mean(0)[:, :300]
    output, weights = fused(q, k, v, 1 / 8)
    assert logits.mean() > 55
    assert (weights.block(slice(400, 500), slice(300)) / exact - 1).abs().max() < 0.01
    torch.testing.assert_close(output, causal(0, q, k, v, 1 / 8), atol=0.02, rtol=0.02)


def test_the_cuda_kernel_is_called_as_pytorch_declares_it():
    q, k = torch.empty(1, 8, 50, 64, device="meta"), torch.empty(1, 2, 50, 64, device="meta")
    output, weights = fused(q, k, k, 1 / 8)
    assert (output.shape, weights.lse.shape) == (q.shape, (8, 50))


class LargestTensor(TorchDispatchMode):
    size = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        self.size = max(self.size, result.numel() if isinstance(result, torch.Tensor) else 0)
        return result


def test_memory_is_linear_in_the_length_of_the_trace(load):
    model = load("qwen3_vl", layers=[0, 1])
    prompt = prompt_for(model)
    with LargestTensor() as largest:
        replay(model, prompt, made_up_response(prompt, 8192), [0, 1])
    assert 8192 < largest.size < 8192 * 128


def test_a_missing_position_has_no_map(load):
    model = load("glm4v", layers=[0])
    prompt = prompt_for(model)
    generation = made_up_response(prompt, 9)
    generation["positions"][5:] = -1
    maps = replay(model, prompt, generation, [0])["position_maps"].reshape(7, -1)
    assert np.isnan(maps).all(1).tolist() == [False] * 5 + [True] * 2


def test_another_image_size_than_at_generation_names_the_item_and_both_counts(load):
    large = prompt_for(load("qwen3_vl"))
    model = load("qwen3_vl", max_image_tokens=4)
    small = prompt_for(model)
    with pytest.raises(BlinkError, match=f"made-up.* {len(large.ids)} .* {len(small.ids)} "):
        replay(model, small, made_up_response(large, 9), [0])
