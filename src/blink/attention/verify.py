"""Checks stored results against the checkpoint's own processor and forward pass.

The reference shares none of blink's handling of pixels, positions or the log-sum-exp. It is eager
attention, a softmax over every key, evaluated a few rows at a time so that long traces fit.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from blink.attention.reliance import scores_of
from blink.attention.replay import check_prompt
from blink.attention.tolerances import EARLY_WINDOWS, Differences, early_differences, gap, judge
from blink.errors import BlinkError
from blink.models.chat import Prompt
from blink.models.hook import NAME, attending
from blink.models.kernels import Call, attend
from blink.models.model import Model
from blink.tables import Row

Floats = NDArray[np.float32]

_ROWS = 128


__all__ = ["compare", "judge"]


def compare(
    model: Model, prompt: Prompt, generation: Row, attention: Row, layers: Collection[int]
) -> Differences:
    check_prompt(prompt, generation["prompt_token_ids"], generation["id"])
    tokens, stored = generation["token_ids"].tolist(), generation["logprob"]
    positions = generation["positions"]
    images = [picture.image for picture in prompt.pictures]

    def reference(shown: list[Image.Image], length: int | None) -> tuple[Floats, Floats, Floats]:
        """Each sampled token's difference in log-probability, V, and the maps."""
        inputs = _stock_inputs(model, prompt, shown, generation["id"], tokens[:length][:-1])
        logprobs, mass, maps = _forward(model, prompt, inputs, tokens[:length], positions, layers)
        return (logprobs - stored[:length])[~np.isnan(stored[:length])], mass, maps

    early = max(EARLY_WINDOWS)
    control, *_ = reference([Image.new("RGB", image.size, "grey") for image in images], early)
    differences, mass, maps = reference(images, early)
    found = early_differences(differences, control)
    if found.early > found.early_limit:
        return found
    if len(tokens) > early:
        differences, mass, maps = reference(images, None)
    stored_maps = np.nan_to_num(attention["position_maps"].reshape(maps.shape))
    return replace(
        found,
        tokens=len(differences),
        logprob=gap(differences) if np.isfinite(differences).all() else np.nan,
        worst_logprob=float(np.abs(differences).max(initial=0)),
        mass=float(np.abs(mass - attention["image"]).sum() / mass.sum()),
        place=float(np.abs(maps - stored_maps).sum() / 2 / max(float(maps.sum()), 1e-30)),
    )


def _forward(
    model: Model,
    prompt: Prompt,
    inputs: dict[str, Tensor],
    tokens: list[int],
    positions: NDArray[np.int32],
    layers: Collection[int],
) -> tuple[Floats, Floats, Floats]:
    """The tokens' log-probabilities, their V, and the maps at `positions`."""
    visual = torch.from_numpy(np.flatnonzero(prompt.visual))
    mass, maps = torch.zeros(len(tokens)), torch.zeros(len(positions), len(visual))

    def eager(call: Call) -> Tensor:
        q, k, scale = call.q, call.k, call.scale
        if call.layer in layers:
            keys = k[0].float().repeat_interleave(q.shape[1] // k.shape[1], dim=0)
            for begin in range(0, len(tokens), _ROWS):
                first = len(prompt.ids) - 1 + begin
                logits = q[0, :, first : first + _ROWS].float() @ keys.mT * scale
                future = torch.ones_like(logits[0], dtype=torch.bool).triu(first + 1)
                rows = logits.masked_fill_(future, -torch.inf).softmax(-1).mean(0).cpu()[:, visual]
                end = begin + len(rows)
                mass[begin:end] += rows.sum(-1) / len(layers)
                for index in np.flatnonzero((begin <= positions) & (positions < end)):
                    maps[index] += rows[positions[index] - begin] / len(layers)
        return attend(call)

    with attending(eager), model.running():
        stock = model.stock(NAME).model
        hidden = stock(**inputs, use_cache=False).last_hidden_state
        logprobs = scores_of(model, hidden, tokens).logprob
    return logprobs, mass.numpy(), maps.numpy()


def _stock_inputs(
    model: Model, prompt: Prompt, images: list[Image.Image], item: str, response: list[int]
) -> dict[str, Tensor]:
    inputs = model.chat.processor(
        text=[prompt.text],
        images=[images],
        add_special_tokens=False,
        return_tensors="pt",
        **model.chat.size_limit,
    )
    ids = inputs["input_ids"][0].tolist()
    if ids != prompt.ids and not prompt.quotes_control_tokens:
        raise BlinkError(
            f"Item {item}: the checkpoint's processor makes a prompt of {len(ids)} tokens that "
            f"differs from blink's, of {len(prompt.ids)}."
        )
    inputs["input_ids"] = torch.tensor([prompt.ids + response])
    if "mm_token_type_ids" in inputs:
        inputs["mm_token_type_ids"] = torch.tensor(
            [[*map(int, prompt.visual)] + [0] * len(response)]
        )
    del inputs["attention_mask"]
    return dict(inputs.to(model.network.device))
