"""The memory that each GPU rule needs for the shipped study, at its longest context, in bfloat16.

Weights are counted on the real classes. The rest is computed from the largest tensors that are
alive together, so it is an estimate: `make bench ARGS=memory` measures one case.
"""

from pathlib import Path

import torch
import yaml
from transformers import AutoModelForImageTextToText

from benchmarks.shapes import configure
from blink.attention.reference import ROWS
from blink.generation.engines.vllm import batch_limits
from blink.generation.settings import GenerationSettings

CARD = 23.68 * 2**30  # what a card sold as 24 GB shows; an L4 shows 22.03 GiB
CUDA_CONTEXT = 0.6e9
VLLM_SHARE = GenerationSettings().gpu_memory_utilization


def budget(name: str, entry: dict) -> dict[str, float]:
    """Bytes, by rule."""
    config = configure(name)[1]
    config.tie_word_embeddings = name == "qwen3-vl-2b"
    with torch.device("meta"):
        network = AutoModelForImageTextToText.from_config(config)
    text, context = config.text_config, entry["context_length"]
    weights = 2 * sum(weight.numel() for weight in network.parameters())
    layer = 2 * sum(weight.numel() for weight in network.get_decoder().layers[0].parameters())
    unused = layer * (text.num_hidden_layers - 1 - max(entry["layers"]))

    # Per token: eight hidden-wide tensors, two of them in float32, and four MLP-wide ones.
    narrow, wide = 2 * 10 * text.hidden_size, 2 * 4 * text.intermediate_size
    kv = 2 * 2 * text.num_hidden_layers * text.num_key_value_heads * 128
    logits = (2 + 4) * text.vocab_size
    # The embeddings, and DeepStack's three more levels for seven pictures.
    inputs = 2 * text.hidden_size * (context + 4 * 7 * entry["max_image_tokens"])
    forward = inputs + narrow * context + wide * 1024
    # verify takes the prompt whole. Then one layer has a few rows of weights, and K and V per head.
    prompt = context - GenerationSettings().max_tokens
    eager = text.num_attention_heads * context * (ROWS * (2 + 4 + 2) + 2 * 2 * 128) + ROWS * logits
    sequences, batched = batch_limits(VLLM_SHARE * CARD - weights)
    step = (narrow + wide) * batched + 4 * logits * sequences
    needs = {
        "generate (vllm)": weights + step + kv * context,
        "generate (transformers)": weights + forward + 1.25 * kv * context,
        "calibrate": weights + forward,
        "attend": weights - unused + forward + 4 * 2**25,
        "verify": weights + inputs + max((narrow + wide + kv) * prompt, kv * context + eager),
        "blindfold": weights + forward + kv * context + 128 * logits,
    }
    return {"weights": weights} | {rule: need + CUDA_CONTEXT for rule, need in needs.items()}


def least_card(needs: dict[str, float]) -> float:
    """GiB. vLLM takes only its share of the card."""
    return max(*needs.values(), needs["generate (vllm)"] / VLLM_SHARE) / 2**30


def shipped() -> dict[str, dict[str, float]]:
    config = yaml.safe_load((Path(__file__).parents[1] / "config/config.yaml").read_bytes())
    return {name: budget(name, entry) for name, entry in config["models"].items()}


if __name__ == "__main__":
    budgets = shipped()
    print(f"GB, of {CARD / 1e9:.1f}; vLLM takes {VLLM_SHARE * CARD / 1e9:.1f}")
    print(f"{'':<26}" + "".join(f"{name:>16}" for name in budgets))
    for rule in next(iter(budgets.values())):
        print(f"{rule:<26}" + "".join(f"{needs[rule] / 1e9:>16.1f}" for needs in budgets.values()))
    cards = "".join(f"{least_card(needs):>16.1f}" for needs in budgets.values())
    print(f"{'the least card, in GiB':<26}{cards}")
