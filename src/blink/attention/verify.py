"""Checks an item's stored results against the checkpoint's own forward pass."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np
import torch
from numpy.typing import NDArray

from blink.attention.attention import Attention, Floats
from blink.attention.reference import Stretch, stretches
from blink.attention.tolerances import EARLY_WINDOWS, Differences, early_differences, gap, judge
from blink.generation.response import Response
from blink.models.boost import Boost
from blink.models.model import Model
from blink.models.prompt import Prompt, pixels_of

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

    boost = _boost(model, prompt, tokens)
    blind = _reference(model, _blanked(model, prompt), tokens[:early], (), boost)
    control = _differences([stretch.logprobs for stretch in blind], stored)
    reference, opening = _reference(model, prompt, tokens, attention.layers, boost), []
    for stretch in reference:
        opening.append(stretch)
        if sum(len(part.logprobs) for part in opening) >= early:
            break
    found = early_differences(_differences([s.logprobs for s in opening], stored[:early]), control)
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


def _reference(
    model: Model, prompt: Prompt, tokens: list[int], layers: Collection[int], boost: Boost | None
) -> Iterator[Stretch]:
    """Where pictures come again, all that went before is the prompt of what follows."""
    starts = sorted({0, *(at for at in prompt.looks if at < len(tokens))})
    for start, stop in pairwise([*starts, len(tokens)]):
        inputs = prompt.continued(tokens[:start]) | prompt.all_pixels(start)
        inputs["attention_mask"] = torch.ones_like(inputs["input_ids"])
        for stretch in stretches(model, inputs, tokens[start:stop], layers, boost):
            copies = stretch.maps.reshape(len(stretch.maps), -1, len(prompt.visual_index))
            yield Stretch(stretch.logprobs, copies.sum(1))


def _boost(model: Model, prompt: Prompt, tokens: list[int]) -> Boost | None:
    """With the amounts that a replay adds."""
    if not prompt.boost:
        return None
    model.run(inputs := model.inputs(prompt, tokens[:-1]))
    return inputs.boost


def _blanked(model: Model, prompt: Prompt) -> Prompt:
    inputs = model.chat.process(prompt.text, [picture.blank().image for picture in prompt.pictures])
    again = prompt.again and replace(prompt.again, inputs=prompt.again.inputs | pixels_of(inputs))
    return replace(prompt, inputs=inputs, again=again)


def _differences(parts: list[Floats], stored: Floats) -> Floats:
    """At the sampled tokens among the first ones. Forced tokens have no stored value."""
    logprobs = np.concatenate(parts)[: len(stored)]
    stored = stored[: len(logprobs)]
    return (logprobs - stored)[~np.isnan(stored)]


def _gathered(
    reference: Iterable[Stretch], positions: NDArray[np.integer]
) -> tuple[list[Floats], Floats, Floats]:
    """The log-probabilities, V at every token, and the map at each position (zeros for -1)."""
    logprobs, mass = [], []
    maps: dict[int, Floats] = {}
    start = 0
    for stretch in reference:
        logprobs.append(stretch.logprobs)
        mass.append(stretch.maps.sum(-1))
        here = range(start, start := start + len(stretch.maps))
        maps |= {at: stretch.maps[at - here.start] for at in map(int, positions) if at in here}
    nowhere = np.zeros_like(stretch.maps[0])
    return logprobs, np.concatenate(mass), np.stack([maps.get(at, nowhere) for at in positions])
