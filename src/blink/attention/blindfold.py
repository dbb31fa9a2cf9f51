"""Replays with visual tokens hidden, in every layer, from a given point on."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from random import Random

import numpy as np
import torch
from torch import Tensor

from blink.attention.attention import Floats
from blink.attention.cuts import cut_passes
from blink.attention.reliance import Integers, scores_of
from blink.attention.schema import CUTS
from blink.data.evidence import evidence_mask
from blink.generation.schema import POSITIONS
from blink.models.chat import Prompt
from blink.models.model import Model


def blindfold(
    model: Model,
    prompt: Prompt,
    token_ids: Integers,
    positions: Integers,
    boxes: Sequence[Mapping[str, float]],
    seed: str,
) -> dict[str, Floats]:
    """The answer's log-probabilities under each of CONDITIONS, which are BLINDFOLD's columns.

    The response must have both reasoning and an answer. `seed` draws the control's tokens.
    """
    at = dict(zip(POSITIONS, map(int, positions), strict=True))
    tokens = model.chat.checked_response(prompt, token_ids)[: at["ans_end"] + 1]
    inputs = model.inputs(prompt, tokens[:-1])
    answer = tokens[at["ans_start"] :]
    copies = torch.from_numpy(prompt.copies(len(tokens) - 1))

    # A position's token is produced by the query just before it.
    cuts = {name: int(prompt.places(len(tokens))[at[name]]) for name in CUTS}
    throughout = _hidden_throughout(prompt, copies, boxes, seed)
    passes = chain(
        cut_passes(model, inputs, copies.flatten(), cuts),
        ((name, model.run_hiding(inputs, places)) for name, places in throughout),
    )
    rows = {name: states[:, -len(answer) :].clone() for name, states in passes}
    # For so few rows, the LM head costs what reading its weights does. So it runs once.
    scores = scores_of(model, torch.cat(list(rows.values()), dim=1), answer * len(rows))
    return dict(zip(rows, np.split(scores.logprob, len(rows)), strict=True))


def _hidden_throughout(
    prompt: Prompt, copies: Tensor, boxes: Sequence[Mapping[str, float]], seed: str
) -> Iterator[tuple[str, Tensor]]:
    """The conditions without a cut, each with the places of the tokens that it hides."""
    yield "blind", copies.flatten()
    if prompt.rects is None:
        return
    boxed = torch.from_numpy(evidence_mask(prompt.rects, prompt.rect_picture, boxes))
    # Where the evidence is over half of the image, there is no control of its size.
    if 0 < boxed.sum() <= (~boxed).sum():
        control = Random(seed).sample(torch.nonzero(~boxed)[:, 0].tolist(), int(boxed.sum()))
        yield "evidence", copies[:, boxed].flatten()
        yield "control", copies[:, control].flatten()
