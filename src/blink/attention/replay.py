"""Everything that blink keeps of a response's attention, from one teacher-forced pass."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray

from blink.attention.attention import Attention
from blink.attention.reader import Reader
from blink.attention.reliance import Scores, scores_of
from blink.errors import BlinkError
from blink.models.chat import Prompt
from blink.models.model import Model
from blink.models.tap import Weights, tap
from blink.tables import Row

Integers = Sequence[int] | NDArray[np.integer]


def replay(
    model: Model,
    prompt: Prompt,
    token_ids: Integers,
    positions: Integers,
    layers: Collection[int],
    *,
    every_token: bool = False,
) -> Attention:
    """Eq. 4 at every token, and the maps that Eq. 5 sums. The pass ends at the last of `layers`.

    `positions` are the token indices of POSITIONS, -1 where one does not exist. `every_token`
    also keeps the map and each head's mass at every token.
    """
    reader, _ = _read(model, prompt, token_ids, layers, stop=True)
    return reader.attention(positions, every_token=every_token)


def replay_and_score(
    model: Model,
    prompt: Prompt,
    token_ids: Integers,
    positions: Integers,
    layers: Collection[int],
    *,
    every_token: bool = False,
) -> tuple[Attention, Scores]:
    """`replay` and `score` from one pass through the whole model."""
    reader, states = _read(model, prompt, token_ids, layers, stop=False)
    return reader.attention(positions, every_token=every_token), scores_of(model, states, token_ids)


def _read(
    model: Model, prompt: Prompt, token_ids: Integers, layers: Collection[int], *, stop: bool
) -> tuple[Reader, torch.Tensor]:
    model.chat.check_layers(layers)
    tokens = model.chat.checked_response(prompt, token_ids)
    reader = Reader(prompt, len(tokens))
    # The last token is only ever predicted, so it is not fed.
    reading = tap(layers, lambda weights: reader.add(weights.at(reader.places)), stop=stop)
    states = model.run(model.inputs(prompt, tokens[:-1]), reading)
    if reader.layers != sorted(set(layers)):
        raise ValueError(f"Of the layers {sorted(layers)}, this model was loaded with fewer.")
    return reader, states


def calibrate(model: Model, prompt: Prompt) -> Row:
    """A row of CALIBRATION: in every layer, the last prompt token's attention to the image."""
    maps = np.full((model.depth, len(prompt.visual_index)), np.nan, dtype=np.float32)
    reasons = [model.chat.left_out.get(layer, "") for layer in range(model.depth)]

    def read(weights: Weights) -> None:
        last_row = weights.block(slice(-1, None), slice(None))[:, 0]
        maps[weights.layer] = last_row.mean(0).cpu().numpy()[prompt.visual_index]

    layers = [layer for layer, reason in enumerate(reasons) if not reason]
    model.run(model.inputs(replace(prompt, boost=None)), tap(layers, read, stop=True))
    return {
        "visual_index": prompt.visual_index,
        "rects": None if prompt.rects is None else prompt.rects.ravel(),
        "rect_picture": prompt.rect_picture,
        "layer_maps": maps.ravel(),
        "left_out": reasons,
    }


def check_prompt(prompt: Prompt, stored_ids: Integers, item: str) -> None:
    """Refuse to replay a stored response after any prompt but the one that it answered."""
    stored = list(map(int, stored_ids))
    if stored != prompt.ids:
        pairs = enumerate(zip(stored, prompt.ids, strict=False))
        at = next((i for i, (a, b) in pairs if a != b), min(len(stored), len(prompt.ids)))
        raise BlinkError(
            f"Item {item}: the prompt had {len(stored)} tokens at generation and has "
            f"{len(prompt.ids)} in the replay, first differing at token {at}. The two must share "
            "a chat template and an image-size limit."
        )
