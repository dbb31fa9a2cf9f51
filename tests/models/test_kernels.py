import numpy as np
import pytest
import torch
from transformers.models.gemma2.modeling_gemma2 import eager_attention_forward as capped_eager
from transformers.models.gpt_oss.modeling_gpt_oss import eager_attention_forward as sinks_eager

from blink.models import kernels, mask, tuning
from blink.models.kernels import Call, attend, attend_with_lse
from blink.models.mask import Mask
from blink.models.tap import Weights

DEVICES = {"cpu": True, "cuda": torch.cuda.is_available(), "mps": torch.mps.is_available()}
PRESENT = [name for name, present in DEVICES.items() if present]


def causal_call(q, k, v, **options):
    size = q.shape[2]
    rule = Mask.of(batch_size=1, q_length=size, kv_length=size, device=q.device)
    return Call(0, q, k, v, 1 / 8, rule, **options)


def random_qkv(size=500):
    torch.manual_seed(0)
    return torch.randn(1, 8, size, 64), torch.randn(1, 2, size, 64), torch.randn(1, 2, size, 64)


@pytest.mark.parametrize("private", [True, False], ids=["fused", "public"])
@pytest.mark.parametrize("device", PRESENT)
def test_bfloat16_with_large_logits_stays_within_one_percent(device, private, monkeypatch):
    if not private:
        monkeypatch.setattr(kernels, "_fused_with_lse", lambda call: torch.ops.aten.removed)
    q, k, v = random_qkv()
    q[..., 0], k[..., 0] = 22, 22  # adds 60 to every logit
    q, k, v = (tensor.bfloat16() for tensor in (q, k, v))
    logits = q[0].double() @ k[0].double().repeat_interleave(4, 0).mT / 8
    exact = logits.masked_fill(torch.ones(500, 500).triu(1).bool(), -torch.inf).softmax(-1)
    call = causal_call(*(tensor.to(device) for tensor in (q, k, v)))
    output, lse = attend_with_lse(call)
    found = Weights(call, lse).block(slice(400, 500), slice(300)).cpu()
    assert logits.mean() > 55
    assert (found / exact[:, 400:, :300] - 1).abs().max() < 0.01
    expected = exact @ v[0].double().repeat_interleave(4, 0)
    np.testing.assert_allclose(output[0].float().cpu(), expected, atol=0.03)


@pytest.mark.parametrize("option", ["cap", "sinks", "no fused kernel"])
def test_the_blockwise_kernel_equals_transformers_eager_code(option, monkeypatch):
    monkeypatch.setattr(mask, "_BLOCK_ROWS", 16)
    q, k, v = random_qkv(50)
    layer = torch.nn.Module()
    layer.num_key_value_groups, layer.sinks = 4, torch.linspace(-1, 3, 8)
    options = {"cap": {"cap": 1.5}, "sinks": {"sinks": layer.sinks}}.get(option, {})
    if not options:  # as on Apple's GPUs
        monkeypatch.setattr(kernels, "_fits_fused_kernel", lambda call: False)
    eager, future = sinks_eager if option == "sinks" else capped_eager, torch.full((50, 50), -1e9)
    expected, weights = eager(
        layer, q, k, v, future.triu(1)[None, None], scaling=1 / 8, softcap=options.get("cap")
    )
    call = causal_call(q, k, v, **options)
    output, lse = attend_with_lse(call)
    read = Weights(call, lse)
    np.testing.assert_allclose(output.transpose(1, 2), expected, atol=1e-5)
    np.testing.assert_allclose(read.block(slice(50), slice(50)).tril(), weights[0], atol=1e-5)
    np.testing.assert_allclose(read.on_sinks(slice(50)), 1 - weights[0].sum(-1), atol=1e-5)


def test_the_cuda_kernel_is_called_as_pytorch_declares_it():
    q = torch.empty(1, 8, 50, 64, device="meta")
    output, lse = kernels._fused_with_lse(causal_call(q, q, q))
    assert (output.shape, lse.shape) == (q.shape, (1, 8, 50))


def test_float32_products_round_as_bfloat16_kernels_do():
    q, k, v = (tensor.bfloat16() for tensor in random_qkv(40))
    linear = torch.nn.Linear(64, 64, dtype=torch.bfloat16).requires_grad_(False)
    native = linear(q), attend(causal_call(q, k, v))
    with tuning._Float32Products():
        widened = linear(q), attend(causal_call(q, k, v))
    torch.testing.assert_close(widened, native, atol=0.01, rtol=0.01)
