"""From the attention weights of the grounding layers to an `Attention`.

Response token t has the row that produced it: that of the query just before it. T counts response
tokens, and m visual ones. The mass on a picture that is shown again is added to the first one's.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from blink.attention.attention import Attention, Floats
from blink.attention.schema import HEAD_BINS, RECENT_KEYS, TIME_BINS
from blink.errors import BlinkError
from blink.models.chat import Prompt
from blink.models.tap import Weights


class Reader:
    """Takes one layer after another, and keeps sums over them for every response token."""

    def __init__(self, prompt: Prompt, length: int) -> None:
        self.prompt, self.length = prompt, length
        self.layers: list[int] = []
        self._heads: list[Tensor] = []  # For each layer, (heads, T): the mass on the image.
        self._sums: dict[str, Tensor] = {}
        self.places = torch.from_numpy(prompt.places(length))
        """(T,): where in the sequence each token's row is."""
        self._copies = torch.from_numpy(prompt.copies(length - 1))
        # 1 for the keys that count towards a mass, and 0 for the others.
        keys = int(self.places[-1]) + 1
        self._is_visual = torch.zeros(keys).index_fill(0, self._copies.flatten(), 1)

    def add(self, weights: Weights) -> None:
        """One layer's rows at `places`."""
        device = weights.device
        self._is_visual = self._is_visual.to(device)
        self._visual_index = self._copies[0].to(device)
        shapes: dict[str, tuple[int, ...]] = {"maps": (self.length, len(self._visual_index))}
        shapes |= dict.fromkeys(("first", "text", "recent", "recent_image"), (self.length,))
        sums = self._sums or {name: torch.zeros(shape) for name, shape in shapes.items()}
        self._sums = {name: total.to(device) for name, total in sums.items()}
        self._heads.append(torch.empty(weights.heads, self.length, device=device))
        self.layers.append(weights.layer)

        size = _rows_at_once(weights, len(self.prompt.ids))
        for start in range(0, self.length, size):
            tokens = slice(start, min(start + size, self.length))
            self._add_prompt_keys(weights, tokens)
            self._add_recent_keys(weights, tokens)
            for copy in self._copies[1:]:
                self._add_copy(weights, tokens, copy)

    def _add_prompt_keys(self, weights: Weights, tokens: slice) -> None:
        keys = slice(len(self.prompt.ids))
        is_visual = self._is_visual[keys]
        by_head = weights.block(tokens, keys)
        self._heads[-1][:, tokens] = by_head @ is_visual
        mean = by_head.mean(0)
        self._sums["maps"][tokens] += mean[:, self._visual_index]
        on_text = mean * (1 - is_visual)
        self._sums["first"][tokens] += on_text[:, 0] + weights.on_sinks(tokens).mean(0)
        self._sums["text"][tokens] += on_text[:, 1:].sum(1)

    def _add_copy(self, weights: Weights, tokens: slice, copy: Tensor) -> None:
        first, last = int(copy[0]), int(copy[-1])
        by_head = weights.block(tokens, slice(first, last + 1))[..., copy - first]
        by_head = by_head.where((self.places[tokens, None] > last).to(weights.device), 0)
        self._heads[-1][:, tokens] += by_head.sum(-1)
        self._sums["maps"][tokens] += by_head.mean(0)

    def _add_recent_keys(self, weights: Weights, tokens: slice) -> None:
        places = self.places[tokens]
        keys = slice(max(int(places[0]) - RECENT_KEYS + 1, 1), int(places[-1]) + 1)
        age = (places[:, None] - torch.arange(keys.start, keys.stop)).to(weights.device)
        recent = weights.block(tokens, keys).mean(0).where((age >= 0) & (age < RECENT_KEYS), 0)
        self._sums["recent"][tokens] += recent.sum(1)
        self._sums["recent_image"][tokens] += recent @ self._is_visual[keys]

    def attention(
        self, positions: Sequence[int] | NDArray[np.integer], *, every_token: bool
    ) -> Attention:
        means = {
            name: (total / len(self.layers)).cpu().numpy() for name, total in self._sums.items()
        }
        if not all(np.isfinite(mean).all() for mean in means.values()):
            raise BlinkError("The model's attention is not finite. Its weights may be damaged.")
        maps, heads = means.pop("maps"), np.stack([layer.cpu().numpy() for layer in self._heads])
        image = heads.mean((0, 1), dtype=np.float64).astype(np.float32)

        at = np.asarray(positions)
        position_maps = np.where(at[:, None] >= 0, maps[at], np.float32("nan"))
        bin_edges = _even_edges(self.length, TIME_BINS)
        alone = np.concatenate([at[at >= 0], at[at >= 0] + 1])
        head_edges = np.union1d(_even_edges(self.length, HEAD_BINS), alone).astype(np.int32)
        looked = len(self._copies) > 1
        return Attention(
            layers=tuple(self.layers),
            prompt_length=len(self.prompt.ids),
            visual_index=self.prompt.visual_index,
            rect_picture=self.prompt.rect_picture,
            rects=self.prompt.rects,
            image=image,
            response=np.maximum(1 - means["first"] - image - means["text"], 0),
            **means,
            position_maps=position_maps,
            bin_edges=bin_edges,
            bin_maps=_bin_means(maps, bin_edges, axis=0),
            head_edges=head_edges,
            head_bins=_bin_means(heads, head_edges, axis=2),
            again_index=self._copies[1:].flatten().int().numpy() if looked else None,
            key_counts=(self.places + 1).int().numpy() if looked else None,
            token_maps=maps if every_token else None,
            token_heads=heads if every_token else None,
        )


def _rows_at_once(weights: Weights, keys: int) -> int:
    """A block of weights that a CPU's cache holds, or one that keeps a GPU busy."""
    entries, most = (1 << 20, 128) if weights.device.type == "cpu" else (1 << 25, 1024)
    return min(max(entries // (weights.heads * keys), 32), most)


def _even_edges(length: int, most_bins: int) -> NDArray[np.int32]:
    bins = min(most_bins, length)
    return (np.arange(bins + 1) * length // bins).astype(np.int32)


def _bin_means(values: Floats, edges: NDArray[np.int32], axis: int) -> Floats:
    parts = np.split(values, edges[1:-1], axis=axis)
    return np.stack([part.mean(axis, dtype=np.float64) for part in parts], axis).astype(np.float32)
