"""Checks an item's stored results against the checkpoint's own forward pass."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from blink.attention.attention import Attention, Floats
from blink.attention.reference import ROWS, Stretch, stretches
from blink.attention.tolerances import EARLY_WINDOWS, Differences, early_differences, gap, judge
from blink.generation.response import Response
from blink.models.chat import Prompt
from blink.models.model import Model

__all__ = ["compare", "judge"]


def compare(
    model: Model,
    prompt: Prompt,
    response: Response,
    positions: NDArray[np.integer],
    attention: Attention,
) -> Differences:
    """`positions` are the tokens at which `attention` has its position maps."""
    tokens, stored = response.token_ids.tolist(), response.logprob
    early = max(EARLY_WINDOWS)

    blanks = [Image.new("RGB", picture.image.size, "grey") for picture in prompt.pictures]
    blind = stretches(model, model.chat.process(prompt.text, blanks), tokens[:early], ())
    control = _differences([stretch.logprobs for stretch in blind], stored)
    reference = stretches(model, prompt.inputs, tokens, attention.layers)
    opening = list(islice(reference, early // ROWS))
    found = early_differences(_differences([s.logprobs for s in opening], stored), control)
    if found.early > found.early_limit:
        return found

    logprobs, mass, maps = _gathered(chain(opening, reference), positions)
    differences = _differences(logprobs, stored)
    stored_maps = np.nan_to_num(attention.position_maps)
    return replace(
        found,
        tokens=len(differences),
        logprob=gap(differences) if np.isfinite(differences).all() else np.nan,
        worst_logprob=float(np.abs(differences).max(initial=0)),
        mass=float(np.abs(mass - attention.image).sum() / mass.sum()),
        place=float(np.abs(maps - stored_maps).sum() / 2 / max(float(maps.sum()), 1e-30)),
    )


def _differences(parts: list[Floats], stored: Floats) -> Floats:
    """At the sampled tokens among the first ones. Forced tokens have no stored value."""
    logprobs = np.concatenate(parts)
    stored = stored[: len(logprobs)]
    return (logprobs - stored)[~np.isnan(stored)]


def _gathered(
    reference: Iterable[Stretch], positions: NDArray[np.integer]
) -> tuple[list[Floats], Floats, Floats]:
    """The log-probabilities, V at every token, and the map at each position (zeros for -1)."""
    logprobs, mass = [], []
    maps: dict[int, Floats] = {}
    for index, stretch in enumerate(reference):
        logprobs.append(stretch.logprobs)
        mass.append(stretch.maps.sum(-1))
        maps |= {at: stretch.maps[at % ROWS] for at in positions if at // ROWS == index}
    nowhere = np.zeros_like(stretch.maps[0])
    return logprobs, np.concatenate(mass), np.stack([maps.get(at, nowhere) for at in positions])
