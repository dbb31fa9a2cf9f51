"""A second network on the same weights, which can be changed without touching the first."""

from copy import deepcopy
from typing import Any

from torch import Tensor, nn
from transformers import PreTrainedModel

from blink.errors import BlinkError


def unwrap(network: nn.Module) -> Any:
    """The transformers model inside the wrappers of peft, DDP or torch.compile.

    LoRA's layers sit within that model, so they stay in use.
    """
    for module in network.modules() if isinstance(network, nn.Module) else ():
        if getattr(getattr(module, "active_peft_config", None), "is_prompt_learning", False):
            raise BlinkError("This adapter adds virtual tokens to the prompt. blink reads LoRA.")
        if isinstance(module, PreTrainedModel):
            return module
    raise BlinkError(f"A {type(network).__name__} is not a transformers model, and holds none.")


def twin(network: nn.Module, attention: str) -> Any:
    """In evaluation mode, with that attention in its decoder. No tensor is copied."""
    inner = unwrap(network)
    shared: list[Any] = [*inner.parameters(), *inner.buffers()]
    for module in inner.modules():
        for name, value in vars(module).items():
            # A hook may hold anything, such as a logger or offloaded weights.
            if isinstance(value, Tensor) or name == "_hf_hook":
                shared.append(value)
            elif name.endswith("_hooks") and isinstance(value, dict):
                shared += value.values()
    copy = deepcopy(inner, memo={id(value): value for value in shared}).eval()
    copy.set_attn_implementation({"text_config": attention})
    return copy
