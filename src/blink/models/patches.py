"""Qwen and GLM embed patches with a Conv3d, which takes seconds a picture with some cuDNNs.

transformers' own `fusion_config` renames the weight, and then neither a quantised checkpoint nor an
adapter on that layer loads.
"""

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
