"""Which of a decoder's layers can see the picture at any distance, from its configuration."""

from typing import Any

_WINDOWS = {"sliding_attention": "sliding_window", "chunked_attention": "attention_chunk_size"}


def layer_types(text: Any) -> list[str]:
    """transformers' name for each layer's way of mixing tokens. `text` is the decoder's config."""
    windowed = (kind for kind, size in _WINDOWS.items() if getattr(text, size, None))
    named = getattr(text, "layer_types", None)
    return list(named or [next(windowed, "full_attention")] * text.num_hidden_layers)


def is_recurrent(text: Any) -> bool:
    """Whether some layer carries a state from token to token, as linear attention does."""
    return not set(layer_types(text)) <= {"full_attention", *_WINDOWS}


def left_out(text: Any, context_length: int) -> dict[int, str]:
    """The layers that cannot be grounding layers, each with the reason.

    A sliding layer gives exactly 0 once the picture has left its window, so a mean that took it in
    would show a collapse that is not there.
    """
    reasons = {}
    for layer, kind in enumerate(layer_types(text)):
        if kind in _WINDOWS:
            if (window := getattr(text, _WINDOWS[kind])) < context_length:
                reasons[layer] = f"sees only a window of {window:,} tokens"
        elif kind != "full_attention":
            reasons[layer] = f"has no attention weights ({kind.replace('_', ' ')})"
    return reasons
