"""One turn on vLLM, offline or behind a server: what is asked, and what is accepted."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from blink.errors import BlinkError
from blink.generation.draft import Draft
from blink.generation.settings import GenerationSettings

_BANNED = -100.0  # The strongest bias that the OpenAI protocol allows.


def sampling(draft: Draft, settings: GenerationSettings) -> dict[str, Any]:
    """Every field that vLLM would otherwise take from the checkpoint or the server's options."""
    return {
        "max_tokens": draft.budget,
        "temperature": settings.temperature,
        "top_p": settings.top_p,
        "top_k": settings.top_k,
        "min_p": 0.0,
        "repetition_penalty": 1.0,
        "presence_penalty": 0.0,
        "frequency_penalty": 0.0,
        "seed": draft.seed,
        "watermarking": False,
        # These ids end a response, in place of vLLM's own idea of the EOS.
        "ignore_eos": True,
        "stop_token_ids": draft.chat.eos_ids,
        # A sampled placeholder would be a visual token with no pixels behind it.
        "logit_bias": dict.fromkeys(draft.chat.placeholder_ids, _BANNED),
    }


def accept(
    draft: Draft,
    prompt_ids: Sequence[int],
    token_ids: Sequence[int],
    logprobs: ArrayLike,
    top: ArrayLike,
    remedy: str,
) -> None:
    """Extend the draft, if vLLM continued the right prompt and ran to the end of the turn."""
    expected = draft.prompt.continued(draft.token_ids)["input_ids"][0].tolist()
    if list(prompt_ids) != expected:
        pairs = enumerate(zip(prompt_ids, expected, strict=False))
        shared = min(len(prompt_ids), len(expected))
        first = next((index for index, (theirs, ours) in pairs if theirs != ours), shared)
        raise BlinkError(
            f"Item {draft.name}: vLLM's prompt of {len(prompt_ids)} tokens differs from blink's of "
            f"{len(expected)}, first at token {first}. {remedy}"
        )
    if np.isnan(np.asarray(top)).any():
        raise BlinkError(f"Item {draft.name}: the model's output is NaN. Try another `dtype`.")
    budget = draft.budget
    draft.extend(token_ids, logprobs, top)
    if draft.budget < 0 or (draft.budget and not draft.stopped):
        raise BlinkError(
            f"Item {draft.name}: vLLM ended the response after {len(token_ids)} of {budget} "
            f"tokens, which is neither at an EOS nor at the limit. {remedy}"
        )
