"""How a response ended (A.3)."""

import zlib
from collections.abc import Sequence


def unique_4gram_ratio(tokens: Sequence[int]) -> float:
    grams = list(zip(tokens, tokens[1:], tokens[2:], tokens[3:], strict=False))
    return len(set(grams)) / len(grams) if grams else 1.0


def compression_ratio(text: str) -> float:
    data = text.encode()
    return len(zlib.compress(data)) / len(data) if data else 1.0


def classify(token_ids: Sequence[int], text: str, *, stopped: bool) -> str:
    """A loop needs both signs: repeats in the last quarter, and text that compresses well."""
    if stopped:
        return "normal_stop"
    tail = token_ids[len(token_ids) * 3 // 4 :]
    looping = unique_4gram_ratio(tail) < 0.5 and compression_ratio(text) < 0.15
    return "max_tokens_loop" if looping else "max_tokens"
