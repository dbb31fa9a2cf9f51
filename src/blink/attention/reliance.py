"""Teacher-forced scores of given tokens, with the picture and with it hidden."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from blink.attention.attention import Floats
from blink.errors import BlinkError
from blink.generation import uncertainty
from blink.generation.settings import TOP_LOGPROBS
from blink.models.chat import Prompt
from blink.models.model import Model

Integers = Sequence[int] | NDArray[np.integer]

# Logits are as wide as the vocabulary, so only this many rows of them exist at a time.
_LOGIT_ROWS = 128


@dataclass(frozen=True)
class Scores:
    """The fields of `Response` of the same names."""

    entropy: Floats
    logprob: Floats
    margin: Floats


def score(model: Model, prompt: Prompt, token_ids: Integers) -> Scores:
    """What an engine would have recorded, had it sampled these tokens."""
    tokens = model.chat.checked_response(prompt, token_ids)
    return scores_of(model, model.run(model.inputs(prompt, tokens[:-1])), tokens)


def reliance(
    model: Model, prompt: Prompt, token_ids: Integers, sighted: Floats | None = None
) -> Floats:
    """Each token's log-probability with the picture, minus that with it hidden, in nats.

    `sighted`, the log-probabilities with the picture, spares a pass. An engine's own will do only
    in float32: coarser rounding would count as reliance.
    """
    tokens = model.chat.checked_response(prompt, token_ids)
    if sighted is None:
        sighted = score(model, prompt, tokens).logprob
    picture = torch.from_numpy(prompt.copies(len(tokens) - 1)).flatten()
    states = model.run_hiding(model.inputs(prompt, tokens[:-1]), picture)
    return sighted - scores_of(model, states, tokens).logprob


def scores_of(model: Model, states: Tensor, token_ids: Integers) -> Scores:
    """From a pass, (1, tokens, hidden), whose last states are those that predict `token_ids`."""
    targets = torch.as_tensor(np.array(token_ids), dtype=torch.long)[:, None]
    rows = states[0, -len(targets) :]
    chosen, best = [], []
    for part, wanted in zip(rows.split(_LOGIT_ROWS), targets.split(_LOGIT_ROWS), strict=True):
        logprobs = model.log_softmax(part)
        chosen.append(logprobs.gather(1, wanted.to(logprobs.device))[:, 0])
        best.append(logprobs.topk(TOP_LOGPROBS).values)
    logprob, top = torch.cat(chosen).cpu().numpy(), torch.cat(best).cpu().numpy()
    if np.isnan(logprob).any():
        raise BlinkError("The model's output is NaN. Try another `dtype`.")
    entropy, margin = uncertainty.entropy(top), uncertainty.margin(top)
    return Scores(entropy.astype(np.float32), logprob, margin.astype(np.float32))
