"""Three changes to how a loaded network runs. None changes what it computes."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

_MLP_TOKENS = 1024
_FEW_ROWS = 4
_PRODUCTS = {
    *(functional.linear, functional.conv2d, functional.conv3d, torch.matmul, Tensor.matmul),
    functional.scaled_dot_product_attention,
    getattr(torch.ops.aten, "_scaled_dot_product_flash_attention_for_cpu", None),
}


class OneDnnLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(input, self.weight, self.bias, "none", [], "")


def use_onednn(network: nn.Module) -> None:
    """On AMD's CPUs, oneDNN's float32 products are up to twice as fast as the default."""
    wide = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    if wide and hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        for module in network.modules():
            weight = module.weight if type(module) is nn.Linear else None
            if type(weight) is nn.Parameter and weight.is_cpu and weight.dtype == torch.float32:
                module.__class__ = OneDnnLinear


def chunk_mlps(decoder: Any) -> None:
    """An MLP's wide tensors are most of a long pass's memory, and its tokens are independent."""
    for layer in decoder.layers:
        # Mixtures of experts take and return more than the hidden states, so they stay whole.
        if hasattr(getattr(layer, "mlp", None), "down_proj"):
            layer.mlp.forward = partial(_in_chunks, layer.mlp.forward)


def _in_chunks(forward: Callable[[Tensor], Tensor], hidden: Tensor) -> Tensor:
    if hidden.shape[-2] <= _MLP_TOKENS:
        return forward(hidden)
    return torch.cat([forward(part) for part in hidden.split(_MLP_TOKENS, dim=-2)], dim=-2)


def float32_products(network: Any) -> AbstractContextManager[Any]:
    """Run passes within this. It only acts on bfloat16 on a CPU without instructions for it."""
    emulated = network.device.type == "cpu" and network.dtype == torch.bfloat16
    return _Float32Products() if emulated and not _has_bfloat16() else nullcontext()


@cache
def _has_bfloat16() -> bool:
    return torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


class _Float32Products(TorchFunctionMode):
    """Sums in float32 and rounds the result, as bfloat16 kernels do, but several times faster."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function not in _PRODUCTS or not args or args[0].dtype != torch.bfloat16:
            return function(*args, **kwargs)
        # For a few rows, reading the weights is the cost, and widening them would add to it.
        if function is functional.linear and args[0].shape[:-1].numel() <= _FEW_ROWS:
            return function(*args, **kwargs)
        args, kwargs = tree_map_only(Tensor, _widened, (args, kwargs))
        result = function(*args, **kwargs)
        if isinstance(result, tuple):  # An attention output and its log-sum-exp.
            return result[0].bfloat16(), *result[1:]
        return result.bfloat16()


def _widened(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.dtype == torch.bfloat16 else tensor
