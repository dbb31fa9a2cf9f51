"""Faster ways to embed patches. Qwen's and GLM's Conv3d takes seconds a picture with some cuDNNs.

transformers' own `fusion_config` renames the weight, and then neither a quantised checkpoint nor an
adapter on that layer loads.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class PatchEmbedding(nn.Module):
    """The same weights, as one matrix product."""

    def __init__(self, convolution: nn.Conv3d) -> None:
        super().__init__()
        self.weight, self.bias = convolution.weight, convolution.bias

    def forward(self, patches: Tensor) -> Tensor:
        if patches.shape[1:] != self.weight.shape[1:]:  # Not yet cut into patches.
            return functional.conv3d(patches, self.weight, self.bias, self.weight.shape[2:])
        embedded = functional.linear(patches.flatten(1), self.weight.flatten(1), self.bias)
        return embedded[..., None, None, None]


def replace_convolutions(network: nn.Module) -> None:
    for name, module in list(network.named_modules()):
        plain = type(module) is nn.Conv3d and name.endswith("patch_embed.proj")
        if plain and module.stride == module.kernel_size and module.padding == (0, 0, 0):
            network.set_submodule(name, PatchEmbedding(module))
        elif type(module) is nn.Conv2d and name.endswith("patch_embedding"):
            # Otherwise the tokens come out transposed, and each layer of the tower copies them.
            module.register_forward_hook(_channels_last)


def _channels_last(module: nn.Module, arguments: Any, output: Tensor) -> Tensor:
    return output.contiguous(memory_format=torch.channels_last)
