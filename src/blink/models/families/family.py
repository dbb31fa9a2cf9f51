"""What blink must know about an architecture."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Pixels = Mapping[str, Any]
"""The image processor's output for one picture."""


class Family(ABC):
    def __init__(self, processor: Any) -> None:
        self.processor = processor
        self.images = processor.image_processor

    @abstractmethod
    def size_limit(self, tokens: int) -> dict[str, Any]:
        """Image-processor arguments that keep a picture to `tokens` visual tokens."""

    @abstractmethod
    def rects(self, pixels: Pixels) -> NDArray[np.float32]:
        """(m, 4): x0, y0, x1, y1 of each visual token in turn, as fractions of the picture."""

    @abstractmethod
    def encode(self, network: Any, pixels: Pixels) -> Tensor:
        """(levels, m, hidden). Level 0 replaces the placeholders; more go to `decoder_extras`."""

    def preprocess(self, picture: Any, limit: Mapping[str, Any]) -> Pixels:
        return self.images([picture], return_tensors="pt", **limit)

    def positions(
        self, network: Any, ids: Tensor, visual: Tensor, pixels: Sequence[Pixels]
    ) -> Tensor:
        """Rotary positions of a prompt: (n,), or (axes, n). `visual` marks the placeholders."""
        return torch.arange(len(ids))

    def decoder_extras(self, visual: Tensor, levels: Tensor) -> dict[str, Any]:
        """Decoder arguments that carry the visual features beyond level 0."""
        return {}


def grid(rows: int, columns: int) -> NDArray[np.float32]:
    """The cells of an even grid over the unit square, row by row."""
    y, x = np.divmod(np.arange(rows * columns), columns)
    corners = [x / columns, y / rows, (x + 1) / columns, (y + 1) / rows]
    return np.stack(corners, axis=1).astype(np.float32)


def token_rows(features: Tensor | Sequence[Tensor]) -> Tensor:
    """(m, hidden), whether transformers returns one tensor or one per picture."""
    parts = [features] if isinstance(features, Tensor) else features
    return torch.cat([part.reshape(-1, part.shape[-1]) for part in parts])
